// What is amiss with a set-up that is already there.
#pragma once

#include "htcondor/setup/clashes.hpp"

namespace cgleash::htcondor {

// What an upgrade, or a change in the site's config, has left out of date.
std::vector<Finding> find_outdated(const Host& host);

// What an undo that gives this config leaves of cgleash.
std::vector<Finding> find_remains(const Host& host, const CondorConfig& after);

}  // namespace cgleash::htcondor
