// What one memory hold does and does not say.
#pragma once

#include <optional>
#include <string>

#include "report/why/explanation.hpp"
#include "report/why/holds.hpp"

namespace cgleash::report {

Explanation explain_hold(const MemoryHold& hold);

// The same for holds that have the same causes and get the same advice.
std::string likeness(const MemoryHold& hold);

// How the message's usage stands to its limit.
enum class Usage { not_given, near_request, far_below, near_limit, same_as_limit, above_limit };
Usage usage_of(const MemoryHold& hold);

// The request to try if the job filled its slot, where the hold gives grounds for one.
std::optional<Megabytes> advised_request(const MemoryHold& hold);

}  // namespace cgleash::report
