// Which processes a polled job has, and which of them have run. One that has not run has neither grown nor
// forked, so an idle process costs one system call a look.
#pragma once

#include <map>

#include "launcher/enclosure/cpu_budget.hpp"
#include "launcher/sys/proc.hpp"

namespace cgleash {

struct Member {
  std::optional<ProcessStat> stat;  // Nothing if /proc hides the process.
  std::optional<Seconds> cpu;
  int readings = 0;  // It rises whenever `stat` is read again.
};

using Members = std::map<int, Member>;

class ProcessTree {
 public:
  // The descendants of this process, less `other_processes` and theirs.
  // Where the job is ended for having more than `process_limit`, not many more than that are followed.
  explicit ProcessTree(std::vector<int> other_processes, std::optional<int> process_limit = {});

  void update();
  [[nodiscard]] const Members& members() const { return members_; }
  [[nodiscard]] std::vector<int> pids() const;
  [[nodiscard]] bool is_overrun() const { return members_.size() >= most_members_; }

  // The slow and sure way, which uses nothing that is remembered.
  [[nodiscard]] std::vector<int> walk(const VisitProcess& visit) const;

 private:
  bool read(int pid, Member& member);
  void add(int pid, bool by_walk = false);
  bool add_from_new_pids(std::int64_t most);

  std::vector<int> other_processes_;
  std::size_t most_members_;
  Members members_;
  std::vector<int> have_run_;
  NewPids new_pids_{0};
  CpuBudget walks_{0.0002};
  int readings_ = 0;
};

}  // namespace cgleash
