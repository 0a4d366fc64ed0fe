// What the steps of a Slurm job held together on its worst node, and what their rows leave open.
#pragma once

#include <vector>

#include "report/history/rows.hpp"

namespace cgleash::report {

// One that srun started. Several may run at once.
struct SlurmStep {
  std::int64_t number = 0;
  Bytes largest;  // MaxRSS, the peak of its largest task.
  std::optional<Bytes> average;
  std::optional<double> tasks;
  double nodes = 1;
  std::optional<Moment> start;
  std::optional<Seconds> elapsed;
};

struct SlurmSteps {
  std::vector<SlurmStep> by_srun;
  std::optional<Bytes> script;  // MaxRSS of the batch step.
  Bytes adopted;                // Of the extern step, which holds what came in by ssh.
  Bytes merged;                 // Of the job's own row, in an export that has merged the steps into it.
  Seconds cpu{};
  bool is_named_as_job = false;  // Step 0 is, as when srun itself made the job.
};

Reading reading_of(const SlurmSteps& steps, int nodes);

// For JobRun::gap. Empty if the steps cover the whole of this job, which has ended.
std::string gap_in(const SlurmSteps& steps, const JobRun& job, Bytes need);

}  // namespace cgleash::report
