#include "cgleash/launch.hpp"

#include <ini.h>

#include "cgleash/files.hpp"

namespace cgleash {
namespace {

constexpr std::size_t largest_file = std::size_t{1} << 20;
constexpr std::size_t longest_line = 190;  // inih's buffer has 200 bytes.

using Pair = std::optional<std::pair<std::string, std::string>>;

// Nothing for a comment, a title in brackets or an empty line.
Pair parse_line(std::string_view line) {
  if (line.starts_with('#') || line.starts_with(';')) return std::nullopt;
  if (line.size() > longest_line) throw Failure("it is longer than {} bytes. Shorten it.", longest_line);
  const auto keep = [](void* pair, const char* /*section*/, const char* key, const char* value) {
    static_cast<Pair*>(pair)->emplace(key, value != nullptr ? value : "");
    return 1;
  };
  Pair pair;
  if (ini_parse_string(std::string(line).c_str(), keep, &pair) == 0) return pair;
  throw Failure("{} is not \"key = value\". Start a comment or a title with #.", in_quotes(line));
}

std::string bare_value(std::string_view value) {
  if (value.starts_with('"') || value.starts_with('\'')) {
    const auto end = value.find(value.front(), 1);
    if (end == std::string_view::npos) {
      throw Failure("the quote in {} is not closed. A blank and a semicolon start a comment, even in quotes.",
                    in_quotes(value));
    }
    const auto rest = trim(value.substr(end + 1));
    if (rest.empty() || rest.starts_with('#')) return std::string(value.substr(1, end - 1));
  }
  return std::string(trim(value.substr(0, std::min(value.find(" #"), value.find("\t#")))));
}

std::string key_name(std::string_view written) {
  std::string name = lowercase(written);
  std::replace(name.begin(), name.end(), '_', '-');
  return name.erase(0, name.find_first_not_of('-'));
}

// Returns the key that the line has set, if any.
const Key* store(std::string_view line, const std::string& place, Settings& settings) {
  const Pair pair = parse_line(line);
  if (!pair) return nullptr;
  const std::string name = key_name(pair->first);
  const Key* key = find_key(known_keys(), name);
  if (key == nullptr || key->scope == Scope::command_line) {
    throw Failure("there is no key {}.{} See cgleash(1).", in_quotes(pair->first),
                  suggest_key(known_keys(), name, ""));
  }
  settings[name].take(*key, bare_value(pair->second), fmt::format("{} in {}", name, place));
  return key;
}

// A line that names no key may be the rest of a list that was broken over two lines.
std::string meant_key(std::string_view line, const Key* above) {
  const Key* key = nearest_key(known_keys(), key_name(line.substr(0, line.find_first_of("=: \t"))));
  const bool names_key = key != nullptr && line.find('=') != std::string_view::npos;
  if (!names_key && above != nullptr && above->scope == Scope::site_list) key = above;
  return std::string(key != nullptr ? key->name : "");
}

}  // namespace

std::vector<ConfigFault> parse_config(std::string_view text, const std::string& file, Settings& settings,
                                      LineCheck check) {
  try {
    text = plain_text(text);
  } catch (const Failure& failure) {
    return {{fmt::format("{}: {}", file, failure.what())}};
  }
  std::vector<ConfigFault> faults;
  const Key* above = nullptr;
  for (int number = 1; !text.empty(); ++number) {
    const auto line = trim(take_line(text));
    if (line.empty()) continue;
    std::string place = fmt::format("{}, line {}", file, number);
    try {
      Settings with_line = settings;
      above = store(line, place, with_line);
      place.clear();  // A fault in a value names its own place.
      if (above != nullptr && check != nullptr) check(with_line);
      settings = std::move(with_line);
    } catch (const Failure& failure) {
      faults.push_back({(place.empty() ? "" : place + ": ") + failure.what(), meant_key(line, above)});
    }
  }
  return faults;
}

Config read_config(const std::string& file, Config config, LineCheck check) {
  const OwnRights rights;
  if (const auto text = read_file(AT_FDCWD, file, largest_file)) {
    const auto faults = parse_config(*text, file, config.settings, check);
    config.faults.insert(config.faults.end(), faults.begin(), faults.end());
  } else {
    const char* why = errno == EFBIG ? "it is larger than 1 MiB" : reason();
    config.faults.push_back({fmt::format(
        "cannot read the config file {}: {}. Check its path and permissions.", in_quotes(file), why)});
  }
  return config;
}

Config read_site_config(LineCheck check, const std::string& folder) {
  Config config;
  const auto read = [&](const std::string& file) { config = read_config(file, std::move(config), check); };
  if (exists(AT_FDCWD, folder + "/cgleash.conf") || errno != ENOENT) read(folder + "/cgleash.conf");
  auto names = list_directory(AT_FDCWD, folder + "/conf.d");
  if (names.empty() && errno != 0 && errno != ENOENT) {
    config.faults.push_back({fmt::format(
        "cannot read the config folder {}/conf.d: {}. Check its permissions.", folder, reason())});
  }
  std::ranges::sort(names);
  for (const auto& name : names) {
    if (name.ends_with(".conf") && !name.starts_with('.')) read(fmt::format("{}/conf.d/{}", folder, name));
  }
  return config;
}

}  // namespace cgleash
