#include "cgleash/request/config.hpp"

#include <ini.h>
#include <unistd.h>

#include <algorithm>

#include "cgleash/sys/fd.hpp"

namespace cgleash {
namespace {

constexpr std::size_t largest_file = std::size_t{1} << 20;
constexpr std::size_t longest_line = 190;  // inih silently cuts lines near 200 bytes.

struct Pair {
  std::string key;
  std::string value;
};

// Each line goes to inih alone and trimmed, or it would take an indented key for more of the last value.
std::optional<Pair> parse_line(std::string_view line) {
  if (line.empty() || line.starts_with('#') || line.starts_with(';')) return std::nullopt;
  if (line.size() > longest_line) throw Failure("it is longer than {} bytes. Shorten it.", longest_line);
  std::optional<Pair> pair;
  const auto keep = [](void* result, const char* /*section*/, const char* key, const char* value) {
    *static_cast<std::optional<Pair>*>(result) = Pair{key, value != nullptr ? value : ""};
    return 1;
  };
  if (ini_parse_string(std::string(line).c_str(), keep, &pair) != 0) {
    throw Failure("{} is not \"key = value\". Start a comment or a title with #.", in_quotes(line));
  }
  return pair;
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

void store(const Pair& pair, const std::string& place, Settings& settings) {
  std::string name = lowercase(pair.key);
  std::replace(name.begin(), name.end(), '_', '-');
  name.erase(0, name.find_first_not_of('-'));
  const Key* key = find_key(name);
  if (key == nullptr || key->scope == Scope::command_line) {
    throw Failure("there is no key {}.{} See cgleash(1).", in_quotes(pair.key), suggest_key(name, ""));
  }
  Setting& setting = settings[name];
  if (key->scope != Scope::site_list) setting.value.clear();
  setting.value.append(setting.value.empty() ? "" : ", ").append(bare_value(pair.value));
  setting.origin = fmt::format("{} in {}", name, place);
}

}  // namespace

void parse_config(std::string_view text, const std::string& file, Settings& settings) {
  try {
    text = plain_text(text);
  } catch (const Failure& failure) {
    throw Failure("{}: {}", file, failure.what());
  }
  for (int number = 1; !text.empty(); ++number) {
    try {
      if (const auto pair = parse_line(trim(take_line(text)))) {
        store(*pair, fmt::format("{}, line {}", file, number), settings);
      }
    } catch (const Failure& failure) {
      throw Failure("{}, line {}: {}", file, number, failure.what());
    }
  }
}

Settings read_config(const std::string& file, Settings settings) {
  // Capabilities lent to the launcher are not for reading files, which our errors quote.
  const auto text = caller_may(AT_FDCWD, file, R_OK) ? read_file(AT_FDCWD, file, largest_file) : std::nullopt;
  if (!text) {
    throw Failure("cannot read the config file {}: {}. Check its path and permissions.", in_quotes(file),
                  errno == EFBIG ? "it is larger than 1 MiB" : reason());
  }
  parse_config(*text, file, settings);
  return settings;
}

std::string site_config_folder() { return CGLEASH_CONFIG_DIR; }

SiteConfig read_site_config(const std::string& folder) {
  SiteConfig config;
  const auto present = [](const std::string& path) { return exists(AT_FDCWD, path) || errno != ENOENT; };
  if (!present(folder)) return config;
  const auto read = [&config](const std::string& file) {
    try {
      config.settings = read_config(file, config.settings);
    } catch (const Failure& failure) {
      config.faults.emplace_back(failure.what());
    }
  };
  if (present(folder + "/cgleash.conf")) read(folder + "/cgleash.conf");
  const auto listed = read_directory(AT_FDCWD, folder + "/conf.d");
  if (!listed && errno != ENOENT) {
    config.faults.push_back(
        fmt::format("cannot read the config folder {}/conf.d: {}. Check its permissions.", folder, reason()));
  }
  auto names = listed.value_or(std::vector<std::string>{});
  std::sort(names.begin(), names.end());
  for (const auto& name : names) {
    if (name.ends_with(".conf") && !name.starts_with('.')) read(fmt::format("{}/conf.d/{}", folder, name));
  }
  return config;
}

}  // namespace cgleash
