// What the launcher's processes share, so that either can finish the run if the other is killed.
#pragma once

#include <sys/types.h>

#include <atomic>
#include <optional>

#include "cgleash/enclosure/enclosure.hpp"
#include "cgleash/judge/attribution.hpp"
#include "cgleash/judge/need.hpp"
#include "cgleash/supervise/ending.hpp"

namespace cgleash {

// Written by the job's process, if it fails before it becomes the job.
struct Misfire {
  enum class Step { none, privileges, exec };
  Step step = Step::none;
  int error = 0;
};

struct Ledger {
  Footprint footprint;
  Attribution attribution;
  NeedEstimate need;
  Misfire misfire;
  Seconds started{};
  std::atomic<bool> front_ready{false};
  std::atomic<pid_t> job{0};  // While it is 0, none of the job has run.
  std::atomic<bool> job_stopped{false};
  std::atomic<bool> job_over{false};
  std::atomic<int> stop_to_mirror{0};  // The signal, until the front takes it.
  std::optional<int> job_status;
  std::optional<Blow> blow;
  bool oom_killed = false;
  std::optional<Ending> ending;  // Set last, when nothing is left to do.
};

// In memory that stays shared across fork, for the life of the process. Throws a Failure.
Ledger& make_ledger();

}  // namespace cgleash
