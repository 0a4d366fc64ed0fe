// What the job ad tells of the job's earlier runs, and whether they forbid another.
#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "cgleash/report.hpp"
#include "htcondor/job.hpp"

namespace cgleash::htcondor {

struct Refusal {
  Verdict verdict;  // The one that the earlier runs earned.
  std::string reason;
};

struct History {
  std::int64_t starts = 1;  // This one included.
  std::int64_t holds = 0;
  std::int64_t reruns_allowed = 0;
  std::int64_t outside_kills = 0;  // How many runs in a row memory outside the job has ended.
  bool last_run_vanished = false;  // It was one of those, and the kill took the wrapper along.
  std::optional<Refusal> refusal;  // Why the job is not started again.
};

History read_history(const Job& job, const Plan& plan);

}  // namespace cgleash::htcondor
