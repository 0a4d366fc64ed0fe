// What an HTCondor job ad tells of the job's last run.
#pragma once

#include "htcondor/ad.hpp"
#include "report/history/job_run.hpp"

namespace cgleash::report {

enum JobStatus { idle = 1, running = 2, removed = 3, completed = 4, held = 5 };
constexpr std::int64_t parallel_universe = 11;

// Throws a Failure, which gives the cause, for an ad that does not tell what became of the job.
JobRun run_of(const Ad& ad);

}  // namespace cgleash::report
