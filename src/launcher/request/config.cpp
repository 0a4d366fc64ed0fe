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

}  // namespace

std::string key_name(std::string_view written) {
  std::string name = lowercase(written);
  std::replace(name.begin(), name.end(), '_', '-');
  return name.erase(0, name.find_first_not_of('-'));
}

const Key* store_line(std::string_view line, const std::string& place, Settings& settings) try {
  const Pair pair = parse_line(line);
  if (!pair) return nullptr;
  const std::string name = key_name(pair->first);
  const Key* key = find_key(known_keys(), name);
  if (key == nullptr || key->scope == Scope::command_line) {
    throw Failure("there is no key {}.{} See cgleash(1).", in_quotes(pair->first),
                  suggest_key(known_keys(), name, ""));
  }
  const std::string value = bare_value(pair->second);
  settings[name].take(*key, value, fmt::format("{} in {}", name, place));
  return key;
} catch (const Failure& failure) {
  throw Failure("{}: {}", place, failure.what());
}

void parse_config(std::string_view text, const std::string& file, const TakeLine& take) {
  try {
    text = plain_text(text);
  } catch (const Failure& failure) {
    throw Failure("{}: {}", file, failure.what());
  }
  for (int number = 1; !text.empty(); ++number) {
    const auto line = trim(take_line(text));
    if (!line.empty()) take(line, fmt::format("{}, line {}", file, number));
  }
}

void read_config(const std::string& file, const TakeLine& take) {
  const OwnRights rights;
  if (const auto text = read_file(AT_FDCWD, file, largest_file)) return parse_config(*text, file, take);
  const char* why = errno == EFBIG ? "it is larger than 1 MiB" : reason();
  throw Failure("cannot read the config file {}: {}. Check its path and permissions.", in_quotes(file), why);
}

void for_each_site_file(const std::string& folder, const std::function<void(const std::string&)>& read) {
  if (exists(AT_FDCWD, folder + "/cgleash.conf") || errno != ENOENT) read(folder + "/cgleash.conf");
  auto names = list_directory(AT_FDCWD, folder + "/conf.d");
  if (names.empty() && errno != 0 && errno != ENOENT) {
    throw Failure("cannot read the config folder {}/conf.d: {}. Check its permissions.", folder, reason());
  }
  std::ranges::sort(names);
  for (const auto& name : names) {
    if (name.ends_with(".conf") && !name.starts_with('.')) read(fmt::format("{}/conf.d/{}", folder, name));
  }
}

}  // namespace cgleash
