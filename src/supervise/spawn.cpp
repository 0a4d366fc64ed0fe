#include "cgleash/supervise/spawn.hpp"

#include <linux/sched.h>
#include <poll.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <cstdlib>

#include "cgleash/enclosure/placement.hpp"
#include "cgleash/supervise/privileges.hpp"
#include "cgleash/supervise/terminal.hpp"
#include "cgleash/sys/command.hpp"

namespace cgleash {
namespace {

// Some kernels kill the child at birth if cgroup.kill was ever written where we are. That is a failure.
pid_t clone_into(int cgroup) {
  auto pipe = make_pipe();
  if (!pipe) return -1;
  clone_args arguments{
      .flags = CLONE_INTO_CGROUP, .exit_signal = SIGCHLD, .cgroup = static_cast<__u64>(cgroup)};
  const auto child = static_cast<pid_t>(syscall(SYS_clone3, &arguments, sizeof arguments));
  if (child == 0 && !write_all(pipe->writer.get(), "y")) _exit(status_failure);
  if (child <= 0) return child;
  pipe->writer = Fd();
  // In a frozen cgroup it neither answers nor dies.
  pollfd answer{pipe->reader.get(), POLLIN, 0};
  if (poll(&answer, 1, 1000) <= 0 || (answer.revents & POLLIN) != 0) return child;
  waitpid(child, nullptr, 0);
  errno = ESRCH;
  return -1;
}

// For cgroup v1, old kernels, and seccomp filters that forbid clone3.
pid_t fork_and_move(Cgroup& cgroup) {
  auto pipe = make_pipe();
  if (!pipe) throw fork_failure();
  auto& [reader, writer] = *pipe;
  const pid_t child = fork();
  if (child < 0) throw fork_failure();
  if (child == 0) {
    writer = Fd();
    char moved = 0;
    if (TEMP_FAILURE_RETRY(read(reader.get(), &moved, 1)) != 1) _exit(status_failure);
    return 0;
  }
  if (write_file(cgroup.dir(), "cgroup.procs", std::to_string(child)) && write_all(writer.get(), "y")) {
    return child;
  }
  const int error = errno;
  kill(child, SIGKILL);
  waitpid(child, nullptr, 0);
  const Hierarchy hierarchy = find_hierarchy();
  if (error != EACCES) {
    throw refusal(hierarchy, parent_of(cgroup.name()), "cannot move a process into it", error);
  }
  throw obstacle_in(parent_of(cgroup.name()),
                    fmt::format("this user may not move a process there from {}", hierarchy.own),
                    "Start cgleash from a cgroup within the delegated one.");
}

// When an enclosing limit runs out beside many small processes, the kernel would otherwise pick the launcher.
// A much larger step would have an innocent job die for its neighbour's growth.
void offer_to_oom_killer() {
  const Fd file = open_at(AT_FDCWD, "/proc/self/oom_score_adj", O_RDWR);
  const auto score = to_integer(read_record(file.get()).value_or(""));
  if (score > -1000) {
    write_all(file.get(), std::to_string(std::min<std::int64_t>(score.value_or(0) + 100, 1000)));
  }
}

void leave_process_group() {
  // From another session we would orphan a group that the job makes, and it could not use the terminal.
  if (!leads_a_shells_job(getppid()) || setpgid(0, 0) != 0) setsid();
}

int status_of(const Misfire& misfire) {
  if (misfire.step != Misfire::Step::exec) return status_failure;
  return misfire.error == ENOENT ? status_not_found : status_cannot_execute;
}

}  // namespace

Failure fork_failure() {
  return Failure("cannot start a process: {}. Check \"ulimit -a\" and the cgroup's pids.max.", reason());
}

pid_t fork_into(Cgroup* cgroup) {
  const pid_t child = cgroup != nullptr ? clone_into(cgroup->dir()) : fork();
  if (child >= 0) return child;
  if (cgroup == nullptr || errno == EAGAIN) throw fork_failure();
  return fork_and_move(*cgroup);
}

void spawn_job(const Plan& plan, Enclosure& enclosure, const InheritedSignals& signals, Ledger& ledger) {
  const auto argv = exec_array(plan.command);
  if (const auto hard = enclosure.limits().hard) {
    setenv("CGLEASH_MEMORY_BYTES", std::to_string(hard->count).c_str(), 1);
  }
  const pid_t supervisor = getpid();
  const pid_t job = fork_into(enclosure.cgroup());
  if (job != 0) {
    leave_process_group();
    ledger.job = job;
    return;
  }

  Misfire& misfire = ledger.misfire;
  if (plan.enforce != Enforce::off) offer_to_oom_killer();
  if (drop_privileges(plan)) {
    // A change of user clears this, so it comes second.
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    if (getppid() != supervisor) _exit(status_failure);
    // Until the supervisor has left the group, one signal could kill the launcher and miss the job's daemon.
    while (ledger.job == 0) usleep(50);
    restore_signals(signals);
    execvp(argv.front(), argv.data());
    misfire = {Misfire::Step::exec, errno};
  } else {
    misfire = {Misfire::Step::privileges, errno};
  }
  _exit(status_of(misfire));
}

std::optional<StartFailure> explain(const Misfire& misfire, const Plan& plan) {
  if (misfire.step == Misfire::Step::none) return std::nullopt;
  if (misfire.step == Misfire::Step::privileges) {
    return StartFailure{
        fmt::format("cannot drop privileges for the job: {}. --user needs CAP_SETUID and CAP_SETGID.",
                    reason(misfire.error)),
        status_failure};
  }
  const std::string& program = plan.command.front();
  const bool is_path = program.find('/') != std::string::npos;
  std::string_view fix = "Check that it is a program, with execute permission.";
  if (misfire.error == ENOENT) fix = is_path ? "Check its path." : "Check its name, and PATH.";
  if (misfire.error == ENOENT && exists(AT_FDCWD, program)) {
    fix = is_path ? "It exists, so its interpreter does not: check its #! line, also for a Windows line end."
                  : "To run the file in this folder, put ./ before its name.";
  }
  return StartFailure{fmt::format("cannot run {}: {}. {}", in_quotes(program), reason(misfire.error), fix),
                      status_of(misfire)};
}

}  // namespace cgleash
