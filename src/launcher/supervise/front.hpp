// The process that the caller started. It stands for the job: it takes its signals, stops when it stops, and
// ends as it ends. All else is left to the supervisor, which outlives a SIGKILL to this process or its group.
#pragma once

#include "launcher/supervise/run.hpp"

namespace cgleash {

// Returns when the supervisor has ended.
void stand_for_job(const Run& run, pid_t supervisor, int to_supervisor);

}  // namespace cgleash
