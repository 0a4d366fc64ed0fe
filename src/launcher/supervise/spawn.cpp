#include "launcher/supervise/spawn.hpp"

#include <grp.h>
#include <linux/capability.h>
#include <linux/securebits.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include "launcher/supervise/bomb_guard.hpp"
#include "launcher/supervise/oom_score.hpp"
#include "launcher/sys/machine.hpp"
#include "launcher/sys/proc.hpp"
#include "launcher/sys/tool.hpp"
#include "launcher/sys/users.hpp"

namespace cgleash {
namespace {

// The bounding set stays, so that setuid programs work for the job as they do for any user.
bool clear_capabilities() {
  __user_cap_header_struct header{_LINUX_CAPABILITY_VERSION_3, 0};
  std::array<__user_cap_data_struct, 2> sets{};
  // A seccomp filter may forbid capset, which does no harm if there is nothing to clear.
  return syscall(SYS_capset, &header, sets.data()) == 0 ||
         (syscall(SYS_capget, &header, sets.data()) == 0 && (sets[0].permitted | sets[1].permitted) == 0);
}

bool become(const Identity& user) {
  // Without the secure bits, exec would give root everything back.
  return setgroups(user.groups.size(), user.groups.data()) == 0 &&
         (user.uid != 0 || prctl(PR_SET_SECUREBITS, SECBIT_NOROOT | SECBIT_NOROOT_LOCKED) == 0) &&
         setresgid(user.gid, user.gid, user.gid) == 0 && setresuid(user.uid, user.uid, user.uid) == 0;
}

bool drop_privileges(const Plan& plan) {
  if (plan.user && !become(*plan.user)) return false;
  if ((plan.user || own_uid() != 0) && !clear_capabilities()) return false;
  return !plan.no_new_privs || prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0;
}

[[noreturn]] void become_job(const Run& run, pid_t supervisor, char* const* argv) {
  SharedState& shared = run.shared;
  if (run.plan.limits_memory() && run.plan.enforce != Enforce::off) offer_to_oom_killer();
  shared.job_born.change(0, 1);
  if (!drop_privileges(run.plan)) {
    shared.privileges_error = errno;
    _exit(status_failure);
  }
  prctl(PR_SET_PDEATHSIG, SIGKILL);  // A change of user clears this, so it comes second.
  if (getppid() != supervisor) _exit(status_failure);
  // Wait until we are in the enclosure, and the supervisor has left the group. Before that, one signal could
  // kill the launcher and miss the job's daemon.
  while (shared.job == 0) shared.job.wait_while(0);
  if (rusage own{}; getrusage(RUSAGE_SELF, &own) == 0) shared.size_before_exec = kibibytes(own.ru_maxrss);
  restore_signals(run.signals);
  (run.plan.exec_as_shell ? execvp : execv)(argv[0], argv);
  shared.exec_error = errno;
  _exit(status_cannot_execute);
}

// Some kernels kill a child that is cloned into a cgroup, if cgroup.kill was ever written where we are.
bool died_at_birth(SharedState& shared, pid_t job) {
  constexpr int most_waits = 100;  // In a frozen cgroup it neither answers nor dies.
  const timespec a_moment{.tv_nsec = 10'000'000};
  for (int wait = 0; wait < most_waits; ++wait) {
    shared.job_born.wait_while(0, &a_moment);
    if (shared.job_born != 0) break;
    if (waitpid(job, nullptr, WNOHANG) == job) return true;
  }
  return false;
}

}  // namespace

Helper spawn_job(const Run& run, Enclosure& enclosure, Outputs& outputs) {
  auto words = run.plan.command;
  if (run.plan.chain) words.insert(words.begin(), *run.plan.chain);
  const auto argv = exec_array(words);
  if (const auto hard = run.shared.evidence.limits.hard) {
    setenv("CGLEASH_MEMORY_BYTES", std::to_string(hard->count).c_str(), 1);
  }
  const pid_t supervisor = getpid();
  const auto start = [&](Enclosure::Entry entry) {
    const pid_t child = enclosure.fork_job(entry);
    if (child == 0) become_job(run, supervisor, argv.data());
    return child;
  };
  pid_t job = start(Enclosure::Entry::at_birth);
  try {
    outputs.write_running();  // Meanwhile, the job's process gets ready.
  } catch (const Failure&) {
    kill_and_reap(job);
    throw;
  }
  if (died_at_birth(run.shared, job)) job = start(Enclosure::Entry::by_moving);
  const bool needs_guard =
      run.plan.processes && run.plan.enforce != Enforce::off && !enclosure.limits_processes();
  Helper guard = needs_guard ? start_bomb_guard(run, job) : Helper();
  // From another session we would orphan a group that the job makes, and it could not use the terminal.
  if (!run.leads_shells_job || setpgid(0, 0) != 0) setsid();
  run.shared.started = now();
  run.shared.job.change(0, job);
  return guard;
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
                      status_of_failed_exec(error), error};
}

}  // namespace cgleash
