#include "launcher/judge/work_done.hpp"

namespace cgleash {

// Each source gives a lower bound, so the highest one stands.
void WorkDone::raise_to(CpuTime cpu) {
  if (cpu.total() > evidence_.cpu.total()) evidence_.cpu = cpu;
}

void WorkDone::raise_to(Io io) {
  const Io known = evidence_.io.value_or(Io{});
  evidence_.io = {std::max(known.read, io.read), std::max(known.written, io.written)};
}

void WorkDone::add(const Work& work, Seconds at) {
  constexpr Seconds rest_per_task{0.01};  // Reading a process takes about a five-hundredth of this.
  const Seconds cpu_before = evidence_.cpu.total();
  last_ = work;
  if (work.cpu) raise_to(*work.cpu);
  if (work.unreaped_cpu) raise_to(reaped_cpu_ + *work.unreaped_cpu);
  if (work.unreaped_io) raise_to(reaped_io_ + *work.unreaped_io);
  some_unwaited_ = some_unwaited_ || work.some_unwaited;
  slipping_away_ = some_unwaited_ && !work.cpu && evidence_.cpu.total() > cpu_before;
  if (!work.tasks) return;

  const Tasks& tasks = *work.tasks;
  // The kernel counts a task for a moment before it refuses it.
  const int granted = tasks.refusals > 0 ? std::min(tasks.now, plan_.processes.value_or(0)) : tasks.now;
  evidence_.most_tasks = std::max({evidence_.most_tasks.value_or(1), tasks.peak.value_or(granted)});
  evidence_.most_tasks_is_exact = tasks.peak.has_value();
  due_at_ = at + rest_per_task * tasks.now;
}

void WorkDone::add_death(const ChildEnded& child) {
  raise_to(reaped_cpu_ = reaped_cpu_ + child.cpu);
  if (child.io) raise_to(reaped_io_ = reaped_io_ + *child.io);
}

void WorkDone::add_to(TimelinePoint& point) const {
  if (last_.cpu || last_.unreaped_cpu) point.cpu = evidence_.cpu.total();
  if (last_.unreaped_io) point.io = evidence_.io;
  if (last_.tasks) point.tasks = last_.tasks->now;
}

void WorkDone::review() {
  // A process runs on for a moment after its parent has been told its time, so the two never quite agree.
  const bool cgroup_counted_more =
      last_.cpu && last_.cpu->total() > reaped_cpu_.total() * 1.05 + Seconds(0.1);
  if (evidence_.supervisor_killed || (!some_unwaited_ && !cgroup_counted_more)) return;
  evidence_.warn({std::string("Nobody waited for some of the job's processes, so ") +
                      (last_.cpu ? "" : "its CPU time and ") + "the bytes read and written are lower bounds.",
                  plan_.cpu_time && !last_.cpu});
}

bool WorkDone::is_needed() const {
  return plan_.cpu_time || plan_.processes || (plan_.timeline && plan_.timeline_with.any()) || slipping_away_;
}

}  // namespace cgleash
