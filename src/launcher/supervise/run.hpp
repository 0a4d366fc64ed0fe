// What the launcher's processes have in common. All of it is made before the first fork.
#pragma once

#include "launcher/enclosure/enclosure.hpp"
#include "launcher/judge/watch.hpp"
#include "launcher/supervise/signals.hpp"
#include "launcher/sys/futex.hpp"

namespace cgleash {

// This lies in shared memory, so that either process can finish the run if the other is killed.
struct SharedState {
  explicit SharedState(const Plan& plan) : watch(plan, evidence) {}

  Seconds started{};  // The time of the job's start, and 0 before it.
  std::atomic<bool> front_ready{false};
  Futex job_born;  // 1 once the process that will become the job has run.
  Futex job;       // Its PID. While that is 0, none of the job has run.
  Futex guard;     // The PID of the bomb guard, whose process group the job joins, or 0.
  // The guard's count, from just before it kills the job until the watch is told.
  std::atomic<int> too_many_tasks{0};
  std::atomic<bool> job_stopped{false};
  std::atomic<bool> job_reaped{false};
  std::atomic<int> stop_to_mirror{0};  // The signal, until the front takes it.
  std::atomic<bool> guard_may_go{false};
  std::atomic<std::uint64_t> signals_sent{0};  // To the launcher, until the watch is told. See signal_bit().
  // The errno, written by the job's process if it fails before it becomes the job.
  int privileges_error = 0;
  int exec_error = 0;
  Bytes size_before_exec;  // The job's process, while it was still a copy of ours.
  std::size_t warnings_said = 0;
  // Since when the supervisor has been writing a file, or 0. If that hangs, the front ends with the fallback.
  std::atomic<Seconds> writing_since{};
  std::optional<Ending> fallback_ending;
  std::optional<Ending> ending;  // Set last, when nothing is left to do.

  Evidence evidence;
  Watch watch;
  CgroupAddress address;
};

struct Run {
  const Plan& plan;
  SharedState& shared;
  InheritedSignals signals;
  std::vector<int> inherited_fds;  // All but standard error.
  pid_t front = 0;
  bool leads_shells_job = false;  // A shell with job control has made the front a process group's leader.
  Fd signal_queue;

  // A reader of the job's pipes then sees their end as soon as the job closes them.
  void close_inherited() const {
    for (const int fd : inherited_fds) close(fd);
  }
};

}  // namespace cgleash
