// How large a job's input is.
#pragma once

#include <string_view>
#include <vector>

#include "base/units.hpp"

namespace cgleash {

// The lengths of these files, and of all those in these folders. Links are followed, as workflow engines
// stage their inputs by links, and a file counts once. Throws a Failure if some of it cannot be measured.
Bytes input_size(const std::vector<std::string_view>& paths);

}  // namespace cgleash
