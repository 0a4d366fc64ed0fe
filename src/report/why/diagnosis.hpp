// What one memory hold does and does not say.
#pragma once

#include "report/why/explanation.hpp"
#include "report/why/holds.hpp"

namespace cgleash::report {

Explanation explain_hold(const MemoryHold& hold);

// The request to try, where the hold tells the limit and the job does not ask for that much already.
std::optional<Megabytes> advised_request(const MemoryHold& hold);

// For a hold or removal whose wording is a policy's.
void explain_policy(const MemoryHold& hold, Explanation& out);

}  // namespace cgleash::report
