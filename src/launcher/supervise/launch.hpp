// One run, from a plan to the launcher's end.
#pragma once

#include "launcher/supervise/outputs.hpp"

namespace cgleash {

// With a refusal, no job starts: that is said and reported as `not-started`, and the status is 125.
// Throws a Failure only before anything is made.
[[noreturn]] void launch(const Plan& plan, Listener& listener, std::optional<std::string> refusal = {});

}  // namespace cgleash
