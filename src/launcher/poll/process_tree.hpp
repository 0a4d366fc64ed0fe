// Which processes a job has, and which of them have run. One that has not run has neither grown nor forked,
// so an idle process costs one system call a look.
#pragma once

#include "launcher/poll/proc.hpp"

namespace cgleash {

// The descendants of this process.
class ProcessTree {
 public:
  // The `others` and their descendants are not the job's.
  explicit ProcessTree(std::vector<int> others = {}, std::size_t most_members = SIZE_MAX)
      : others_(std::move(others)), most_members_(most_members) {}

  const Members& update() {
    have_run_.clear();
    // An orphan is handed to a process above its parent, and that one need not run for this.
    std::set<int> above;
    std::erase_if(members_, [&](const auto& entry) {
      Member& member = members_.at(entry.first);
      const auto cpu = process_cpu_time(entry.first);
      if (cpu && cpu == member.cpu) return false;
      member.cpu = cpu;
      for (int up = parent(entry.first); members_.contains(up) && above.insert(up).second;) up = parent(up);
      above.insert(self_);
      return !read(entry.first, member);
    });
    if (members_.empty()) above = {self_};
    if (above.empty()) return members_;

    const Children children;
    const auto add_children = [&](int pid, bool has_threads) {
      for (const int child : children.of(pid, has_threads)) add(child, children.are_listed());
    };
    for (const int pid : have_run_) above.erase(pid);
    for (const int pid : above) add_children(pid, false);
    bool tried_new_pids = false;
    // The list grows as children are found.
    for (std::size_t i = 0; i < have_run_.size() && members_.size() < most_members_; ++i) {
      constexpr int many_threads = 16;
      const int threads = members_.at(have_run_[i]).tasks();
      if (threads > many_threads && !tried_new_pids) tried_new_pids = add_from_new_pids(threads);
      add_children(have_run_[i], threads != 1 && (threads <= many_threads || !tried_new_pids));
    }
    return members_;
  }

  std::vector<int> pids() {
    std::vector<int> all;
    for (const auto& [pid, member] : update()) all.push_back(pid);
    return all;
  }

  // The slow and sure way, which uses nothing that is remembered.
  [[nodiscard]] std::vector<int> walk(const VisitProcess& visit) const { return descendants(others_, visit); }

 private:
  [[nodiscard]] int parent(int pid) const { return members_.at(pid).stat.value_or(ProcessStat{}).parent; }

  // False if it is gone, or its PID is another's now.
  bool read(int pid, Member& member) {
    auto stat = read_stat(pid);
    if (stat && member.stat && member.stat->start_tick != stat->start_tick) return false;
    if (!stat && !process_cpu_time(pid)) return false;
    member.stat = std::move(stat);
    member.readings = ++readings_;
    have_run_.push_back(pid);
    return true;
  }

  // A process that may have forked since its children were listed gets no time noted. It then counts as
  // having run at the next update.
  void add(int pid, bool children_are_still_to_list = true) {
    if (members_.size() >= most_members_ || members_.contains(pid)) return;
    if (std::ranges::count(others_, pid) > 0) return;
    Member member{.cpu = children_are_still_to_list ? process_cpu_time(pid) : std::nullopt};
    if (read(pid, member)) members_.emplace(pid, std::move(member));
  }

  // Each thread lists its own children. Where there are many, it is quicker to try each PID that the kernel
  // has given out. False if that is not so, or cannot be told.
  bool add_from_new_pids(std::int64_t threads) {
    constexpr std::int64_t pids_per_thread = 10;  // Trying this many costs as much as one list of children.
    const auto [after, last] = new_pids_.next();
    if (after == 0 || last < after || last - after > threads * pids_per_thread) return false;
    for (int pid = after + 1; pid <= last; ++pid) {
      // A thread has no clock of this kind.
      const auto stat = !members_.contains(pid) && process_cpu_time(pid) ? read_stat(pid) : std::nullopt;
      if (stat && members_.contains(stat->parent)) add(pid);
    }
    return true;
  }

  int self_ = getpid();
  std::vector<int> others_;
  std::size_t most_members_;
  Members members_;
  std::vector<int> have_run_;
  NewPids new_pids_;
  int readings_ = 0;
};

}  // namespace cgleash
