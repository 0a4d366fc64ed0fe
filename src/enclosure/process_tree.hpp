// Which processes a polled job has, and which of them have run. One that has not run has neither grown nor
// forked, so an idle process costs one system call a look.
#pragma once

#include <map>

#include "sys/proc.hpp"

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
  explicit ProcessTree(std::vector<int> other_processes) : other_processes_(std::move(other_processes)) {}

  void update();
  [[nodiscard]] const Members& members() const { return members_; }
  [[nodiscard]] std::vector<int> pids() const;

  // The slow and sure way, which uses nothing that is remembered.
  [[nodiscard]] std::vector<int> walk() const;

 private:
  bool read(int pid, Member& member);
  void add(int pid, bool by_walk = false);
  bool add_from_new_pids(std::int64_t most);

  std::vector<int> other_processes_;
  Members members_;
  std::vector<int> have_run_;
  std::array<std::int64_t, 2> last_pids_{};  // The kernel's, at the last two times that we asked.
  Seconds next_walk_{};
  int readings_ = 0;
};

}  // namespace cgleash
