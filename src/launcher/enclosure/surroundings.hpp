// What the counters of the enclosing cgroup, or else of the machine, tell of a polled job. They show memory
// that no process maps. Others move them too, so they give only upper bounds, and only as far as the job can
// have had a hand in it.
#pragma once

#include "cgleash/plan.hpp"
#include "launcher/enclosure/ancestry.hpp"
#include "launcher/enclosure/cpu_budget.hpp"
#include "launcher/enclosure/process_table.hpp"
#include "launcher/sys/machine.hpp"

namespace cgleash {

class Surroundings {
 public:
  Surroundings(const Plan& plan, Ancestry& ancestry);  // Before the job starts.
  void add_to(Sample& sample, const ProcessTable& table);
  Sample read();

 private:
  void weigh(Sample& sample, const ProcessTable& table);

  Ancestry& ancestry_;
  std::optional<std::size_t> jobs_level_;  // A scheduler's cgroup, which holds only this job.
  Sample at_start_;
  Sample latest_;
  Bytes highest_need_;
  std::int64_t readings_ = -1;
  Seconds started_ = now();
  CpuBudget reads_{0.001, Seconds(0.005)};
};

}  // namespace cgleash
