// The cgroup under which ours is made, which other runs and the calling shell may share.
#pragma once

#include "launcher/enclosure/enclosure.hpp"

namespace cgleash {

// A run's cgroup is "cgleash-PID", or "cgleash-PID-N" if another PID namespace took that.
bool is_a_runs(std::string_view leaf);

// Cgroup v2 gives a controller only to the children of a cgroup that holds no process. So while any run is
// live, the parent is split: the processes that share it wait in this child.
constexpr const char* callers_leaf = "cgleash.callers";

class Parent {
 public:
  // Both throw an Obstacle. The second makes the job's cgroup, and writes its address before it exists.
  Parent(Hierarchy hierarchy, const std::string& name);
  std::unique_ptr<Cgroup> make_child(CgroupAddress& address, bool needs_pids = false);

  // Whether that child has cgroup v2's pids controller.
  [[nodiscard]] bool gives_pids() const { return gives_pids_; }

  // False if processes remain in it for this long.
  bool remove_child(Cgroup& child, Seconds patience, Survivors survivors);

  // Removes the cgroups of runs that died without cleaning up.
  void sweep(std::string_view own_leaf);

  [[nodiscard]] bool is_split() const { return exists(cgroup_->dir(), callers_leaf); }

  // Gives the parent back as it was found, unless another run still uses it.
  void merge();

 private:
  Fd lock();
  [[nodiscard]] bool holds_caller() const;
  void give_back(const Cgroup& child);
  std::vector<std::string> a_few_children();
  void enable_controllers(bool shared, bool needs_pids);
  bool move_processes(const std::string& from, const std::string& to);

  Hierarchy hierarchy_;
  std::unique_ptr<Cgroup> cgroup_;
  bool gives_pids_ = false;
};

}  // namespace cgleash
