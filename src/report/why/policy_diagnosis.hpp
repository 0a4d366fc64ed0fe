// What a hold or removal by a policy does and does not say.
#pragma once

#include "report/why/explanation.hpp"
#include "report/why/holds.hpp"

namespace cgleash::report {

// For a hold whose wording is a policy's.
void explain_policy(const MemoryHold& hold, Diagnosis& out);

}  // namespace cgleash::report
