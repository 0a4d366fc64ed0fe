// One run, from a plan to the launcher's end.
#pragma once

#include "supervise/outputs.hpp"

namespace cgleash {

// Throws a Failure only before anything is made.
[[noreturn]] void launch(const Plan& plan, Listener& listener);

// Says why no job starts, reports it as `not-started` if the plan names a report, and ends with status 125.
[[noreturn]] void refuse(const Plan& plan, Listener& listener, std::string why);

}  // namespace cgleash
