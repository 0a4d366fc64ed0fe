// The kernel's pids controller, which counts a job's tasks and refuses those above a limit.
// On cgroup v2 it is part of the job's cgroup. On v1 it has a hierarchy of its own, with a second cgroup.
#pragma once

#include "launcher/enclosure/parent.hpp"

namespace cgleash {

class Pids {
 public:
  Pids(Hierarchy hierarchy, Cgroup& job) : hierarchy_(std::move(hierarchy)), cgroup_(&job) {}

  // Makes the second cgroup, if it can under the same name as `parent`. Null if there is no way.
  static std::unique_ptr<Pids> make_on_v1(const std::string& parent, int owner);

  void set_limit(int tasks);
  [[nodiscard]] bool is_limited() const { return limited_; }
  bool admit(int pid);  // Once it is in the job's cgroup.
  void forbid_more();   // Before the job is killed.

  // For an empty cgroup, only what the kernel has kept is read.
  std::optional<Tasks> count(bool is_empty);

  // Newer kernels do not raise it on v1. The next look then finds the refusal.
  pollfd alarm() { return {limited_ ? cgroup_->descriptor(events_) : -1, POLLPRI, 0}; }

  void remove(Seconds patience, Survivors survivors);

 private:
  void count_refusals(Tasks& tasks);

  Hierarchy hierarchy_;
  Cgroup* cgroup_;
  std::optional<Parent> second_parent_;
  std::unique_ptr<Cgroup> second_;
  bool limited_ = false;
  std::string events_;
};

}  // namespace cgleash
