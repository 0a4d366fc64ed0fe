// What replay prints.
#pragma once

#include <string>

#include "report/replay/replay.hpp"
#include "report/text/layout.hpp"

namespace cgleash::report {

// What the policy would have reserved and retried, beside what was requested, in all and for each label.
std::string replay_table(const Replay& replay, Policy policy, const Palette& palette);

// A line for each job, with its requests in bytes.
std::string replay_attempts(const Replay& replay);

}  // namespace cgleash::report
