// Ends a fork bomb where the kernel does not limit the job's processes.
//
// The supervisor cannot: it gets no more of the processor than each process of the bomb, and reading or
// killing them one by one is slower than making them. So the job joins the process group of a small helper,
// which counts that group with one cheap call for each task, and kills all of it with one more.
#pragma once

#include "launcher/supervise/run.hpp"
#include "launcher/sys/helper.hpp"

namespace cgleash {

// Before `job` runs, and while we are still in its session. If it fails, only the supervisor counts.
Helper start_bomb_guard(const Run& run, pid_t job);
void stop_bomb_guard(const Run& run, Helper& guard);

}  // namespace cgleash
