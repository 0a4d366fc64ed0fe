// The kernel's pids controller, which counts a job's tasks and refuses those above a limit.
// On cgroup v2 it is part of the job's cgroup. On v1 it has a hierarchy of its own, with a second cgroup.
#pragma once

#include "launcher/cgroup/parent.hpp"

namespace cgleash {

class Pids {
 public:
  bool is_limited = false;

  Pids(Hierarchy hierarchy, Cgroup& job) : hierarchy_(std::move(hierarchy)), cgroup_(&job) {}

  // Makes the second cgroup, if it can under the same name as `parent`. Throws an Obstacle.
  Pids(const std::string& parent, int owner) : hierarchy_(find_hierarchy("pids")) {
    if (!hierarchy_.is_v1()) throw Obstacle("the pids controller is not delegated", "");
    const bool has_twin = is_within(parent, hierarchy_.own) && exists(AT_FDCWD, hierarchy_.path_of(parent));
    CgroupAddress address{owner};
    second_ =
        second_parent_.emplace(hierarchy_, has_twin ? parent : hierarchy_.own).make_child(address, false);
    cgroup_ = second_.get();
  }

  void set_limit(int tasks) {
    events_ = cgroup_->read(local_events) ? local_events : "pids.events";
    is_limited = cgroup_->read(events_) && cgroup_->write("pids.max", std::to_string(tasks));
  }

  bool admit(int pid) { return !second_ || write_file(second_->dir(), "cgroup.procs", std::to_string(pid)); }
  void forbid_more() {
    if (is_limited) cgroup_->write("pids.max", "0");
  }

  // Newer kernels do not raise it on v1. The next look then finds the refusal.
  pollfd alarm() { return {is_limited ? cgroup_->descriptor(events_) : -1, POLLPRI, 0}; }

  std::optional<Tasks> count() {
    const auto now = number_in(cgroup_->read("pids.current"));
    if (!now) return std::nullopt;
    Tasks tasks{.now = *now, .limited_by_kernel = is_limited};
    if (is_limited) count_refusals(tasks);
    tasks.peak = number_in(cgroup_->read("pids.peak"));  // Last, so that it is no older than a refusal.
    return tasks;
  }

  void remove(Seconds patience, bool spares_processes) {
    if (!second_parent_) return;
    second_parent_->sweep(leaf_of(second_->name()));  // A supervisor that was killed leaves its own.
    second_parent_->remove_child(*second_, patience, spares_processes);
  }

 private:
  static constexpr const char* local_events = "pids.events.local";

  // Nothing for "max", or for a file that is not there.
  static std::optional<int> number_in(const std::optional<std::string>& text) {
    const auto number = to_integer(text.value_or(""));
    return number ? std::optional(static_cast<int>(*number)) : std::nullopt;
  }

  // Before Linux 6.11, and on v1, a refusal is counted where the task was asked for, whichever limit refused.
  void count_refusals(Tasks& tasks) {
    tasks.refusals = counter(cgroup_->read(events_).value_or(""), "max");
    for (const auto& path : events_ == local_events ? std::vector<std::string>{} : cgroup_->below()) {
      const auto below = counter(read_record(cgroup_->dir(), path + "/pids.events").value_or(""), "max");
      const auto limit = read_record(cgroup_->dir(), path + "/pids.max");
      tasks.refusals += below;
      if (const auto most = number_in(limit)) tasks.room = std::min(tasks.room, *most);
      // One that was removed between the two reads may have had any limit.
      if (!limit && below > 0) tasks.room = 0;
    }
    for (std::string name = cgroup_->name(); tasks.refusals > 0 && name != hierarchy_.top;) {
      name = parent_of(name);
      const std::string path = hierarchy_.path_of(name);
      const auto read = [&](const char* file) { return number_in(read_record(AT_FDCWD, path + file)); };
      const auto limit = read("/pids.max");
      if (limit) tasks.room = std::min(tasks.room, *limit - read("/pids.current").value_or(0) + tasks.now);
    }
  }

  Hierarchy hierarchy_;
  Cgroup* cgroup_ = nullptr;
  std::optional<Parent> second_parent_;
  std::unique_ptr<Cgroup> second_;
  std::string events_;
};

}  // namespace cgleash
