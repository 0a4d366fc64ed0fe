// Config files.
#pragma once

#include "cgleash/settings.hpp"

namespace cgleash {

struct ConfigFault {
  std::string text;
  // The key that a bad line seems meant for, or empty. There is none for a whole file, which may hold any.
  std::optional<std::string> key;
};

struct Config {
  Settings settings;
  std::vector<ConfigFault> faults;  // One for each line, file or folder that is left out of the settings.
};

// Throws a Failure to leave out the line that has just been added.
using LineCheck = void (*)(const Settings&);

// A later key replaces an earlier one.
std::vector<ConfigFault> parse_config(std::string_view text, const std::string& file, Settings& settings,
                                      LineCheck check = nullptr);
Config read_config(const std::string& file, Config config = {}, LineCheck check = nullptr);

// Those that exist of cgleash.conf and then conf.d/*.conf.
Config read_site_config(LineCheck check = nullptr, const std::string& folder = CGLEASH_CONFIG_DIR);

}  // namespace cgleash
