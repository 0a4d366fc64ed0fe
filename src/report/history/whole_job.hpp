// The reports of a job's script, steps, ranks and nodes, merged into one run.
#pragma once

#include <unordered_map>
#include <vector>

#include "report/history/job_run.hpp"

namespace cgleash::report {

inline bool has_succeeded(const JobRun& run) { return run.verdict == Verdict::exited && !run.failed; }

// Every one of the runs has a `part`. Sizes are those of the worst node.
JobRun merge_parts(const std::vector<JobRun>& runs);

// The one whose ending says most of the job's: the first victim of a kill, if there was any.
const JobRun& most_telling(const std::vector<JobRun>& runs);

// How many nodes have a figure.
int nodes_measured(const std::vector<JobRun>& runs);

// Holds parts back until all have been read.
class JobParts {
 public:
  void add(JobRun run);
  [[nodiscard]] std::size_t jobs() const { return jobs_.size(); }

  // In the order in which the jobs were first met.
  void hand_over(const std::function<void(const JobRun&)>& take);

 private:
  std::unordered_map<std::string, std::size_t> places_;
  std::vector<std::vector<JobRun>> jobs_;
};

}  // namespace cgleash::report
