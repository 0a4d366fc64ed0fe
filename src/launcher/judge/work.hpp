// What a job uses beside memory: its CPU time, its reads and writes, and its most tasks. Each source gives a
// lower bound, so the highest one stands.
#pragma once

#include "launcher/judge/evidence.hpp"

namespace cgleash {

class Work {
 public:
  WorkFigures& figures;
  std::optional<Tasks> tasks;  // At the last reading.
  bool slips_away = false;     // CPU time is being used that only frequent readings will catch.

  Work(const Plan& plan, WorkFigures& so_far) : figures(so_far), plan_(plan) {}

  // A limit or the timeline needs a reading at each look. Otherwise they are spaced out, so that a job of
  // many processes is not dear to watch.
  [[nodiscard]] bool is_needed() const {
    return plan_.cpu_time || plan_.processes || (plan_.timeline && plan_.timeline_with.any()) || slips_away;
  }
  [[nodiscard]] bool is_due(Seconds at) const { return at >= due_at_; }

  void read(const Snapshot& now, Decision& decision) {
    constexpr Seconds rest_per_task{0.01};  // Reading a process takes about a five-hundredth of this.
    counted_cpu_ = now.cpu();
    tasks = now.tasks();
    if (counted_cpu_) raise_to(*counted_cpu_);
    // What the cgroup does not count is read from the processes.
    const bool cgroup_will_do = counted_cpu_ && (!now.any_process || (tasks && !with_io_));
    const Members* members = cgroup_will_do ? nullptr : now.members();
    if (members != nullptr) add(*members, now.read);
    if (!tasks && cgroup_will_do) tasks = Tasks{};
    knows_cpu_ = counted_cpu_ || members != nullptr;
    if (plan_.cpu_time && !knows_cpu_) {
      decision.warn(aloud, "--cpu-time is not applied: the job's CPU time cannot be read here.");
    }
    if (!tasks) return;
    // The kernel counts a task for a moment before it refuses it.
    const int granted = tasks->refusals > 0 ? std::min(tasks->now, plan_.processes.value_or(0)) : tasks->now;
    add_tasks(tasks->peak.value_or(granted));
    figures.most_tasks_is_exact = tasks->peak.has_value();
    due_at_ = now.at + rest_per_task * tasks->now;
  }

  void add_tasks(int count) { figures.most_tasks = std::max(figures.most_tasks.value_or(1), count); }

  void add_death(const ChildEnded& child) {
    raise_to(reaped_cpu_ += child.cpu);
    if (child.io) raise_to(reaped_io_ += *child.io);
  }

  void add_to(TimelinePoint& point) const {
    if (knows_cpu_) point.cpu = figures.cpu.total();
    point.io = figures.io;
    if (tasks) point.tasks = tasks->now;
  }

  // Once the last process has been reaped: says which totals are only lower bounds.
  void review(Decision& decision) const {
    // A process runs on for a moment after its parent has been told its time, so the two never quite agree.
    const Seconds agrees_up_to = reaped_cpu_.total() * 1.05 + Seconds(0.1);
    if (!any_ignores_children_ && counted_cpu_.value_or(own_cpu_).total() <= agrees_up_to) return;
    decision.warn(
        plan_.cpu_time && !counted_cpu_,
        "Nobody waited for some of the job's processes, so {}the bytes read and written are lower bounds.",
        counted_cpu_ ? "" : "its CPU time and ");
  }

 private:
  struct Known {
    ProcessStat stat;
    Io io;
    int readings = 0;
  };

  // A parent that waits for a child takes over its figures, and otherwise the kernel forgets them. So we also
  // add up the CPU time that each process was last seen to have used by itself.
  void add(const Members& members, const Readers& read) {
    std::erase_if(known_, [&](const auto& one) { return !members.contains(one.first); });
    const Seconds own_before = own_cpu_.total();
    int listed = 0;
    bool any_has_waited = false;
    for (const auto& [pid, member] : members) {
      listed += member.tasks();
      if (!member.stat || known_[pid].readings == member.readings) continue;
      const ProcessStat before = std::exchange(known_[pid].stat, *member.stat);
      own_cpu_ += member.stat->cpu.beyond(before.cpu);
      any_has_waited = any_has_waited || member.stat->children_faults != before.children_faults;
      known_[pid].readings = member.readings;
      if (with_io_) known_[pid].io = read.io(pid).value_or(known_[pid].io);
    }
    // The processes were read one after another. One that has ended meanwhile may be in its parent's figures
    // too, and may never have run beside those that were read later.
    const bool check_each = any_has_waited || listed > figures.most_tasks.value_or(0) || with_io_;
    CpuTime cpu = reaped_cpu_;
    Io io = reaped_io_;
    Tasks counted;
    for (const auto& [pid, member] : members) {
      if (check_each && !read.cpu_time(pid)) continue;
      const Known& known = known_[pid];
      counted.now += member.tasks();
      cpu += known.stat.cpu;
      cpu += known.stat.children_cpu;
      io += known.io;
      const auto parent = known_.find(known.stat.parent);
      if (parent != known_.end() && parent->second.stat.ignores_children) any_ignores_children_ = true;
    }
    raise_to(cpu);
    raise_to(own_cpu_);
    if (with_io_ && read.io(0)) raise_to(io);
    if (!tasks) tasks = counted;
    const bool some_unwaited = any_ignores_children_ || own_cpu_.total() > cpu.total();
    slips_away = some_unwaited && !counted_cpu_ && own_cpu_.total() > own_before;
  }

  void raise_to(CpuTime cpu) { figures.cpu = std::ranges::max(figures.cpu, cpu, {}, &CpuTime::total); }
  void raise_to(Io io) {
    const Io known = figures.io.value_or(Io{});
    figures.io = Io{std::max(known.read, io.read), std::max(known.written, io.written)};
  }

  const Plan& plan_;
  const bool with_io_ = plan_.timeline && plan_.timeline_with.io;
  std::map<int, Known> known_;
  CpuTime own_cpu_;
  CpuTime reaped_cpu_;
  Io reaped_io_;
  std::optional<CpuTime> counted_cpu_;  // All of it, where a cgroup counts that.
  Seconds due_at_{};
  bool knows_cpu_ = false;
  bool any_ignores_children_ = false;
};

}  // namespace cgleash
