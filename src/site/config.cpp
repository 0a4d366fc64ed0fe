#include "site/config.hpp"

#include <set>

namespace cgleash {
namespace {

// A line that names no key may be the rest of a list that was broken over two lines.
std::string meant_key(std::string_view line, const Key* above) {
  const Key* key = nearest_key(known_keys(), key_name(line.substr(0, line.find_first_of("=: \t"))));
  const bool names_key = key != nullptr && line.find('=') != std::string_view::npos;
  if (!names_key && above != nullptr && above->scope == Scope::site_list) key = above;
  return std::string(key != nullptr ? key->name : "");
}

// `read` hands over the lines of one file, or throws a Failure.
void add_file(Config& config, LineCheck check, const std::function<void(const TakeLine&)>& read) try {
  const Key* above = nullptr;
  read([&](std::string_view line, const std::string& place) {
    try {
      Settings with_line = config.settings;
      above = store_line(line, place, with_line);
      if (above != nullptr) check(with_line);
      config.settings = std::move(with_line);
    } catch (const Failure& failure) {
      config.faults.push_back({failure.what(), meant_key(line, above)});
    }
  });
} catch (const Failure& failure) {
  config.faults.push_back({failure.what()});
}

}  // namespace

Config parse_site_config(std::string_view text, const std::string& file, LineCheck check) {
  Config config;
  add_file(config, check, [&](const TakeLine& take) { parse_config(text, file, take); });
  return config;
}

Config read_site_config(LineCheck check, const std::string& folder, const Replacements& replaced) {
  std::set<std::string> files;  // Their paths sort as they are read, since "cgleash.conf" is before "conf.d".
  std::optional<std::string> folders_fault;
  try {
    for_each_site_file(folder, [&files](const std::string& file) { files.insert(file); });
  } catch (const Failure& failure) {
    folders_fault = failure.what();
  }
  for (const auto& [file, text] : replaced) files.insert(file);
  Config config;
  for (const std::string& file : files) {
    const auto other = replaced.find(file);
    add_file(config, check, [&](const TakeLine& take) {
      other != replaced.end() ? parse_config(other->second, file, take) : read_config(file, take);
    });
  }
  if (folders_fault) config.faults.push_back({*folders_fault});
  return config;
}

}  // namespace cgleash
