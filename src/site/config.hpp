// The site's config as a scheduler's wrapper reads it. One bad line must not stop every job on a node.
#pragma once

#include "cgleash/launch.hpp"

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

Config parse_site_config(std::string_view text, const std::string& file, LineCheck check);

// Texts by their paths in conf.d, to be read in the place of whatever is there.
using Replacements = std::map<std::string, std::string>;
Config read_site_config(LineCheck check, const std::string& folder = CGLEASH_CONFIG_DIR,
                        const Replacements& replaced = {});

}  // namespace cgleash
