#include "launcher/enclosure/process_tree.hpp"

#include <unistd.h>

#include <utility>

#include "launcher/sys/machine.hpp"

namespace cgleash {

// Twice the limit still proves the case if many of them end while they are being counted.
ProcessTree::ProcessTree(std::vector<int> other_processes, std::optional<int> process_limit)
    : other_processes_(std::move(other_processes)),
      most_members_(process_limit ? 2 * static_cast<std::size_t>(*process_limit) + 16 : SIZE_MAX) {}

std::vector<int> ProcessTree::walk(const VisitProcess& visit) const {
  // The walk itself cannot tell the others' descendants from the job's.
  auto pids = descendants(getpid(), other_processes_.empty() ? visit : nullptr);
  for (const int other : other_processes_) {
    std::erase(pids, other);
    for (const int pid : descendants(other)) std::erase(pids, pid);
  }
  return pids;
}

std::vector<int> ProcessTree::pids() const {
  std::vector<int> pids;
  pids.reserve(members_.size());
  for (const auto& [pid, member] : members_) pids.push_back(pid);
  return pids;
}

// False if it is gone, or its PID is another's now.
bool ProcessTree::read(int pid, Member& member) {
  auto stat = read_stat(pid);
  if (stat ? member.stat && member.stat->start_tick != stat->start_tick : !process_cpu_time(pid)) {
    return false;
  }
  member.stat = std::move(stat);
  member.readings = ++readings_;
  have_run_.push_back(pid);
  return true;
}

void ProcessTree::add(int pid, bool by_walk) {
  if (is_overrun() || members_.contains(pid) || std::ranges::count(other_processes_, pid) > 0) return;
  // Since the walk listed its children, it may have forked and then gone to sleep for good. With no time
  // noted, it counts as having run at the next update.
  if (Member member{.cpu = by_walk ? std::nullopt : process_cpu_time(pid)}; read(pid, member)) {
    members_.emplace(pid, std::move(member));
  }
}

// Each thread lists its own children. Where there are many, it is quicker to try each PID that the kernel has
// given out. False if that is more than `most`, or cannot be told.
bool ProcessTree::add_from_new_pids(std::int64_t most) {
  const auto [after, last] = new_pids_.next();
  if (after == 0 || last < after || last - after > most) return false;
  for (int pid = after + 1; pid <= last; ++pid) {
    // A thread has no clock of this kind.
    const auto stat = !members_.contains(pid) && process_cpu_time(pid) ? read_stat(pid) : std::nullopt;
    if (stat && members_.contains(stat->parent)) add(pid);
  }
  return true;
}

void ProcessTree::update() {
  constexpr std::int64_t many_threads = 16;
  constexpr std::int64_t pids_per_thread = 10;  // Trying this many costs as much as one list of children.
  // A process can be missed while it is handed to a new parent, and the kernel can change an idle one's size.
  const bool thorough = walks_.allows_reading();
  const Seconds cpu_before = thorough ? own_cpu_time() : Seconds{};

  have_run_.clear();
  bool any_gone = false;
  for (auto next = members_.begin(); next != members_.end();) {
    auto& [pid, member] = *next;
    const auto cpu = process_cpu_time(pid);
    const bool has_run = std::exchange(member.cpu, cpu) != cpu || !cpu || thorough;
    const bool gone = has_run && !read(pid, member);
    any_gone = any_gone || gone;
    next = gone ? members_.erase(next) : std::next(next);
  }
  if (have_run_.empty() && !any_gone && !members_.empty()) return;

  const bool by_walk = thorough || !lists_children();
  const auto has_room = [left = most_members_](int /*pid*/) mutable { return --left > 0; };
  for (const int pid : by_walk ? walk(has_room) : children_of(getpid(), false)) add(pid, by_walk);
  bool tried_new_pids = false;
  // The list grows as children are found.
  for (std::size_t i = 0; i < have_run_.size() && !by_walk && !is_overrun(); ++i) {
    const int pid = have_run_[i];
    const std::int64_t threads = members_.at(pid).stat.value_or(ProcessStat{}).threads;
    if (threads > many_threads &&
        (tried_new_pids || (tried_new_pids = add_from_new_pids(threads * pids_per_thread)))) {
      continue;
    }
    for (const int child : children_of(pid, threads != 1)) add(child);
  }
  if (thorough) walks_.charge(cpu_before);
}

}  // namespace cgleash
