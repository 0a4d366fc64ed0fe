// Config files.
#pragma once

#include "request/settings.hpp"

namespace cgleash {

// A later key replaces an earlier one. Both throw a Failure that names the file.
void parse_config(std::string_view text, const std::string& file, Settings& settings);
Settings read_config(const std::string& file, Settings settings = {});

struct SiteConfig {
  Settings settings;
  std::vector<std::string> faults;  // One for each file or folder that is left out of the settings.
};

// Those that exist of cgleash.conf and then conf.d/*.conf.
SiteConfig read_site_config(const std::string& folder = CGLEASH_CONFIG_DIR);

}  // namespace cgleash
