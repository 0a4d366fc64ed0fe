// What the launcher's processes have in common. All of it is made before the first fork.
#pragma once

#include <linux/futex.h>

#include "launcher/cgroup/job_cgroup.hpp"
#include "launcher/run/handover.hpp"

namespace cgleash {

// A number in shared memory, on which one process can wait until another changes it.
struct Futex : std::atomic<int> {
  // Does nothing if it is not `from`.
  void change(int from, int to) {
    if (compare_exchange_strong(from, to)) syscall(SYS_futex, this, FUTEX_WAKE, INT_MAX);
  }

  // It may return early.
  void wait_while(int value, Seconds longest = Seconds(0.01)) {
    const timespec time = to_timespec(longest);
    if (load() == value) syscall(SYS_futex, this, FUTEX_WAIT, value, &time);
  }
};

// A signal on its way to the job.
struct Relay {
  int number = 0;
  bool queued = false;  // It came from sigqueue(), with a value.
  sigval value{};
  pid_t sender = 0;
  bool reached_job = false;  // It went to the whole process group.
  pid_t group = 0;           // Set if it is for all of this group, and not for the main process alone.

  static Relay of(const siginfo_t& signal) {
    return {signal.si_signo, signal.si_code == SI_QUEUE, signal.si_value, signal.si_pid};
  }
};

// This lies in shared memory, so that either process can finish the run if the other is killed.
struct Shared {
  Seconds started{};  // The time of the job's start, and 0 before it.
  Futex front_ready;
  Futex job_born;  // 1 once the process that will become the job has run.
  Futex job;       // Its PID. While that is 0, none of the job has run.
  Futex guard;     // The PID of the guard against fork bombs, whose process group the job joins, or 0.
  std::atomic<int> too_many_tasks{0};  // The guard's count, from just before it kills the job.
  std::atomic<bool> job_is_over{false};
  std::atomic<bool> job_stopped{false};
  std::atomic<bool> job_reaped{false};
  int job_status = 0;
  std::atomic<int> stop_to_mirror{0};          // The signal, until the front takes it.
  std::atomic<std::uint64_t> signals_sent{0};  // To the launcher, since the last snapshot.
  bool caller_has_signalled = false;
  std::pair<int, Seconds> asked_to_end{0, long_ago};  // By which signal, and when.
  // The errno, written by the job's process if it fails before it becomes the job.
  int privileges_error = 0;
  int exec_error = 0;
  Bytes size_before_exec;  // The job's process, while it was still a copy of ours.
  std::size_t warnings_said = 0;
  // Since when the supervisor has been writing a file, or 0. If that hangs, the front ends with the fallback.
  std::atomic<Seconds> writing_since{};
  std::optional<Ending> fallback_ending;
  std::optional<Ending> ending;  // Set last, when nothing is left to do.
  bool has_survivors = false;
  CgroupAddress address;
  Handover handover;
};

struct Run {
  Plan plan;
  Shared& shared;
  InheritedSignals signals;
  std::vector<int> inherited_fds;  // All but standard error.
  pid_t front = 0;
  bool leads_shells_job = false;  // A shell with job control has made the front a process group's leader.
  Fd signal_queue;                // It is readable while the process that polls it has a signal waiting.
  Pipe to_supervisor;             // It brings signals for the job, and ends when the front dies.

  // A reader of the job's pipes then sees their end as soon as the job closes them.
  void close_inherited() const {
    for (const int fd : inherited_fds) close(fd);
  }
};

// The front is the process that the caller started. It stands for the job: it takes its signals, stops when
// it stops, and ends as it ends. This returns when the supervisor has ended.
void stand_for_job(const Run& run, pid_t supervisor);

// In the supervisor. None of the job runs outside its cgroup, or before `announce` has returned. The job
// stays in the caller's session, and in its process group unless it gets a guard, which is returned. This
// process leaves the group, to outlive a SIGKILL to it.
Helper spawn_job(const Run& run, JobCgroup* cgroup, const std::function<void()>& announce);

struct StartFailure {
  std::string text;
  Ending ending{false, status_failure};
};
// Why the job's process never became the job, if it did not. Call it once that process has ended.
std::optional<StartFailure> start_failure(const Run& run);

}  // namespace cgleash
