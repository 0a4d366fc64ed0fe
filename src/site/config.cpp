#include "site/config.hpp"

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

Config read_site_config(LineCheck check, const std::string& folder) {
  Config config;
  try {
    for_each_site_file(folder, [&](const std::string& file) {
      add_file(config, check, [&](const TakeLine& take) { read_config(file, take); });
    });
  } catch (const Failure& failure) {
    config.faults.push_back({failure.what()});
  }
  return config;
}

}  // namespace cgleash
