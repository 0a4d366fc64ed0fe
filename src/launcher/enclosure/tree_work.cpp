#include "launcher/enclosure/tree_work.hpp"

#include <set>
#include <utility>

namespace cgleash {

// A parent that waits for a child takes over its CPU time. Where one has not, we keep the time ourselves.
void TreeWork::account_for_the_gone(const Members& members) {
  std::set<int> parents;
  for (auto next = known_.begin(); next != known_.end();) {
    const auto member = members.find(next->first);
    const ProcessStat& last = next->second.stat;
    if (member != members.end() && member->second.stat.value_or(last).start_tick == last.start_tick) {
      ++next;
      continue;
    }
    if (const auto parent = known_.find(last.parent); parent != known_.end()) {
      parent->second.of_gone_children += last.cpu;
      parents.insert(last.parent);
    }
    next = known_.erase(next);
  }
  for (const int pid : parents) {
    // It is read again, since it may have waited only just now. One that has ended hands its children on.
    const auto parent = known_.find(pid);
    const auto fresh = parent != known_.end() ? read_.stat(pid) : std::nullopt;
    if (!fresh || fresh->state == 'Z' || fresh->start_tick != parent->second.stat.start_tick) continue;
    Known& known = parent->second;
    const Ticks more = known.of_gone_children.beyond(fresh->children_cpu).beyond(known.forgotten);
    known.forgotten += more;
    forgotten_ += more;
  }
}

Work TreeWork::measure(const Members& members) {
  account_for_the_gone(members);
  const auto tasks_of = [](const Member& one) {
    return one.stat ? static_cast<int>(std::max<std::int64_t>(one.stat->threads, 1)) : 1;
  };
  int listed = 0;
  bool any_has_waited = false;
  for (const auto& [pid, member] : members) {
    listed += tasks_of(member);
    if (!member.stat) continue;
    Known& known = known_[pid];
    if (std::exchange(known.readings, member.readings) == member.readings) continue;
    any_has_waited = any_has_waited || member.stat->children_faults != known.stat.children_faults;
    known.stat = *member.stat;
    if (read_.io) known.io = read_.io(pid).value_or(known.io);
  }

  // The processes were read one after another. One that has ended meanwhile may be in its parent's figures
  // too, and may never have run beside those that were read later.
  const bool check_each = any_has_waited || listed > most_tasks_ || read_.io;
  Work work{.some_unwaited = forgotten_ != Ticks{}};
  Ticks cpu = forgotten_;
  Io io;
  int tasks = 0;
  for (const auto& [pid, member] : members) {
    if (check_each && !read_.exists(pid)) continue;
    tasks += tasks_of(member);
    if (!member.stat) continue;
    cpu += member.stat->cpu;
    io = io + known_[pid].io;
    const auto parent = known_.find(member.stat->parent);
    if (parent != known_.end() && parent->second.stat.ignores_children) work.some_unwaited = true;
  }
  most_tasks_ = std::max(most_tasks_, tasks);
  work.unreaped_cpu = cpu.time();
  if (read_.io && counts_io()) work.unreaped_io = io;
  work.tasks = Tasks{tasks};
  return work;
}

}  // namespace cgleash
