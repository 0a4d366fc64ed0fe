// Which holds can share one explanation.
#pragma once

#include <vector>

#include "inspect/why/holds.hpp"

namespace cgleash::inspect {

// Never empty. Its holds have the same causes and get the same advice.
using HoldGroup = std::vector<const MemoryHold*>;

// In the order of their first holds.
std::vector<HoldGroup> group_alike(const std::vector<MemoryHold>& holds);

}  // namespace cgleash::inspect
