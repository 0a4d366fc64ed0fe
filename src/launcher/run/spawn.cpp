// Starting the job, and its guard against fork bombs.
#include <sys/resource.h>

#include "launcher/run/run.hpp"

namespace cgleash {
namespace {

// Where the kernel does not limit the job's processes, the supervisor cannot end a fork bomb: it gets no more
// of the processor than each process of the bomb, and reading or killing them one by one is slower than
// making them. So the job joins the process group of a small guard, which counts that group with one cheap
// call for each task, and kills all of it with one more. This is the guard's whole life.
void guard(const Run& run, pid_t job) {
  constexpr Seconds between_counts{0.02};  // A bomb starts a few hundred on each core meanwhile.
  constexpr int most_after_a_wrap = 2000;
  const auto limit = static_cast<std::size_t>(run.plan.processes.value_or(0));
  Shared& shared = run.shared;
  run.close_inherited();
  const pid_t callers_group = getpgrp();
  const pid_t self = getpid();
  if (prctl(PR_SET_PDEATHSIG, SIGKILL) != 0 || getppid() != run.front || setpgid(0, 0) != 0) return;
  shared.guard.change(0, self);
  // A main process that makes a group of its own, as timeout(1) does, is followed there.
  const auto jobs_own_group = [&] { return shared.job == 0 || shared.job_reaped ? self : job; };
  const auto is_gone = [&](int task) {
    const pid_t group = getpgid(task);
    return task == self || (group != self && group != jobs_own_group());
  };
  NewPids new_pids{job};
  std::set<int> tasks{job};
  for (std::size_t last_count = 1; last_count <= limit;) {
    // While our group has the terminal, the caller's would not hear of Ctrl-C, and its script would go on.
    const bool may_go = shared.job_is_over;
    for (auto signal = next_signal(may_go ? Seconds{} : between_counts); signal;
         signal = next_signal(Seconds{})) {
      const int number = signal->si_signo;
      const bool is_terminals = asks_to_end(number) || number == SIGTSTP || number == SIGWINCH;
      if (signal->si_code == SI_KERNEL && is_terminals) killpg(callers_group, number);
    }
    if (may_go) return;
    const auto [after, last] = new_pids.next();
    for (int task = after <= last ? after + 1 : std::max(last - most_after_a_wrap, 1); task <= last; ++task) {
      if (!is_gone(task)) tasks.insert(task);
    }
    if (tasks.size() <= std::min(limit, 2 * last_count)) continue;
    // Those that are found a second time were all there when this began.
    std::erase_if(tasks, is_gone);
    last_count = tasks.size();
  }
  shared.too_many_tasks = static_cast<int>(tasks.size());
  killpg(jobs_own_group(), SIGKILL);
  killpg(self, SIGKILL);  // Our own group comes last, because we die with it.
}

[[noreturn]] void become_job(const Run& run, pid_t supervisor, char* const* argv) {
  Shared& shared = run.shared;
  if (run.plan.limits_memory() && run.plan.enforce != Enforce::off) set_oom_score({0}, false);
  shared.job_born.change(0, 1);
  if (!drop_privileges(run.plan.user, run.plan.no_new_privs)) {
    shared.privileges_error = errno;
    _exit(status_failure);
  }
  prctl(PR_SET_PDEATHSIG, SIGKILL);  // A change of user clears this, so it comes second.
  if (getppid() != supervisor) _exit(status_failure);
  // Wait until we are in the cgroup, and the supervisor has left the group. Before that, one signal could
  // kill the launcher and miss the job's daemon.
  while (shared.job == 0) shared.job.wait_while(0, Seconds(1));
  if (rusage own{}; getrusage(RUSAGE_SELF, &own) == 0) shared.size_before_exec = kibibytes(own.ru_maxrss);
  restore_signals(run.signals);
  (run.plan.exec_as_shell ? execvp : execv)(argv[0], argv);
  shared.exec_error = errno;
  _exit(status_cannot_execute);
}

// Some kernels kill a child that is cloned into a cgroup, if cgroup.kill was ever written where we are.
bool died_at_birth(Shared& shared, pid_t job) {
  constexpr int most_waits = 100;  // In a frozen cgroup it neither answers nor dies.
  for (int wait = 0; wait < most_waits; ++wait) {
    shared.job_born.wait_while(0);
    if (shared.job_born != 0) break;
    if (waitpid(job, nullptr, WNOHANG) == job) return true;
  }
  return false;
}

}  // namespace

Helper spawn_job(const Run& run, JobCgroup* cgroup, const std::function<void()>& announce) {
  auto words = run.plan.command;
  if (run.plan.chain) words.insert(words.begin(), *run.plan.chain);
  const auto argv = exec_array(words);
  const pid_t supervisor = getpid();
  const auto start = [&](bool born_there) {
    const pid_t child = cgroup != nullptr ? cgroup->fork_job(born_there) : fork_or_fail();
    if (child == 0) become_job(run, supervisor, argv.data());
    return child;
  };
  pid_t job = start(true);
  try {
    announce();  // Meanwhile, the job's process gets ready.
  } catch (const Failure&) {
    kill_and_reap(job);
    throw;
  }
  if (died_at_birth(run.shared, job)) job = start(false);
  const bool kernel_counts = cgroup != nullptr && cgroup->limits_processes();
  const bool needs_guard = run.plan.processes && run.plan.enforce != Enforce::off && !kernel_counts;
  Helper helper;
  const auto work = [&] {
    guard(run, job);
    return "";
  };
  // If that fails, only the supervisor counts.
  if (needs_guard && helper.start("cgleash-guard", true, work)) run.shared.guard.wait_while(0, Seconds(1));
  if (run.shared.guard != 0) setpgid(job, run.shared.guard);
  // From another session we would orphan a group that the job makes, and it could not use the terminal.
  if (!run.leads_shells_job || setpgid(0, 0) != 0) setsid();
  run.shared.started = now();
  run.shared.job.change(0, job);
  return helper;
}

std::optional<StartFailure> start_failure(const Run& run) {
  if (const int error = run.shared.privileges_error; error != 0) {
    return StartFailure{fmt::format(
        "cannot drop privileges for the job: {}. --user needs CAP_SETUID and CAP_SETGID.", reason(error))};
  }
  const int error = run.shared.exec_error;
  if (error == 0) return std::nullopt;
  const std::string program = run.plan.chain.value_or(run.plan.command.front());
  const bool is_path = program.find('/') != std::string::npos;
  std::string_view fix = "Check that it is a program, with execute permission.";
  if (error == ENOENT) fix = is_path ? "Check its path." : "Check its name, and PATH.";
  if (error == ENOENT && exists(AT_FDCWD, program)) {
    fix = is_path ? "It exists, so its interpreter does not: check its #! line, also for a Windows line end."
                  : "To run the file in this folder, put ./ before its name.";
  }
  if (error == ENOEXEC) fix = "If it is a script, start it with a line such as #!/bin/sh.";
  if (run.plan.chain) fix = "It is the site's program, which the config key chain names.";
  return StartFailure{fmt::format("cannot run {}: {}. {}", in_quotes(program), reason(error), fix),
                      {false, status_of_failed_exec(error), error}};
}

}  // namespace cgleash
