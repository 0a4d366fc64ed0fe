#include "request/config.hpp"

#include <ini.h>
#include <unistd.h>

#include "sys/files.hpp"

namespace cgleash {
namespace {

constexpr std::size_t largest_file = std::size_t{1} << 20;
constexpr std::size_t longest_line = 190;  // inih's buffer has 200 bytes.

// What inih reads from and writes to.
struct Reader {
  struct Pair {
    int line;
    std::string key;
    std::string value;
  };
  std::string_view rest;
  int line = 0;
  bool too_long = false;
  std::vector<Pair> pairs;
};

// Lines are trimmed, or an indented key would be taken for more of the last value.
char* give_line(char* buffer, int /*size*/, void* data) {
  auto& reader = *static_cast<Reader*>(data);
  if (reader.rest.empty()) return nullptr;
  const auto line = trim(take_line(reader.rest));
  ++reader.line;
  reader.too_long = line.size() > longest_line && !line.starts_with('#') && !line.starts_with(';');
  buffer[line.copy(buffer, longest_line)] = '\0';
  return reader.too_long ? nullptr : buffer;
}

int keep_pair(void* data, const char* /*section*/, const char* key, const char* value) {
  auto& reader = *static_cast<Reader*>(data);
  reader.pairs.push_back({reader.line, key, value != nullptr ? value : ""});
  return 1;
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

void store(const Reader::Pair& pair, const std::string& place, Settings& settings) {
  std::string name = lowercase(pair.key);
  std::replace(name.begin(), name.end(), '_', '-');
  name.erase(0, name.find_first_not_of('-'));
  const Key* key = find_key(name);
  if (key == nullptr || key->scope == Scope::command_line) {
    throw Failure("there is no key {}.{} See cgleash(1).", in_quotes(pair.key), suggest_key(name, ""));
  }
  Setting& setting = settings[name];
  setting.take(*key, bare_value(pair.value));
  setting.origin = fmt::format("{} in {}", name, place);
}

}  // namespace

void parse_config(std::string_view text, const std::string& file, Settings& settings) {
  std::string place = file;
  const auto move_to = [&](int line) { place = fmt::format("{}, line {}", file, line); };
  try {
    text = plain_text(text);
    Reader reader{text};
    if (const int bad = ini_parse_stream(give_line, &reader, keep_pair, &reader); bad != 0) {
      move_to(bad);
      for (int line = 1; line < bad; ++line) take_line(text);
      throw Failure("{} is not \"key = value\". Start a comment or a title with #.",
                    in_quotes(trim(take_line(text))));
    }
    move_to(reader.line);
    if (reader.too_long) throw Failure("it is longer than {} bytes. Shorten it.", longest_line);
    for (const auto& pair : reader.pairs) {
      move_to(pair.line);
      store(pair, place, settings);
    }
  } catch (const Failure& failure) {
    throw Failure("{}: {}", place, failure.what());
  }
}

Settings read_config(const std::string& file, Settings settings) {
  const OwnRights rights;
  const auto text = read_file(AT_FDCWD, file, largest_file);
  if (!text) {
    throw Failure("cannot read the config file {}: {}. Check its path and permissions.", in_quotes(file),
                  errno == EFBIG ? "it is larger than 1 MiB" : reason());
  }
  parse_config(*text, file, settings);
  return settings;
}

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
  auto names = list_directory(AT_FDCWD, folder + "/conf.d");
  if (names.empty() && errno != 0 && errno != ENOENT) {
    config.faults.push_back(
        fmt::format("cannot read the config folder {}/conf.d: {}. Check its permissions.", folder, reason()));
  }
  std::ranges::sort(names);
  for (const auto& name : names) {
    if (name.ends_with(".conf") && !name.starts_with('.')) read(fmt::format("{}/conf.d/{}", folder, name));
  }
  return config;
}

}  // namespace cgleash
