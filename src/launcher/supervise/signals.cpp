#include "launcher/supervise/signals.hpp"

#include <linux/seccomp.h>
#include <sys/prctl.h>
#include <sys/signalfd.h>
#include <sys/syscall.h>

#include "cgleash/text.hpp"

namespace cgleash {

sigset_t all_signals() {
  sigset_t all{};
  sigfillset(&all);
  return all;
}

sigset_t only(int signal) {
  sigset_t set{};
  sigemptyset(&set);
  sigaddset(&set, signal);
  return set;
}

void block_all_signals() {
  const sigset_t all = all_signals();
  if (sigprocmask(SIG_SETMASK, &all, nullptr) != 0) throw Failure("cannot block signals: {}.", reason());
}

InheritedSignals block_signals(bool interruptible) {
  InheritedSignals inherited;
  sigset_t blocked = all_signals();
  for (int signal = 1; interruptible && signal <= SIGTERM; ++signal) {
    if (asks_to_end(signal)) sigdelset(&blocked, signal);
  }
  if (sigprocmask(SIG_BLOCK, &blocked, &inherited.mask) != 0) {
    throw Failure("cannot block signals: {}.", reason());
  }
  // While SIGCHLD is ignored, the kernel throws children's statuses away.
  inherited.ignores_children = signal(SIGCHLD, SIG_DFL) == SIG_IGN;
  return inherited;
}

void restore_signals(const InheritedSignals& inherited) {
  if (inherited.ignores_children) signal(SIGCHLD, SIG_IGN);
  sigprocmask(SIG_SETMASK, &inherited.mask, nullptr);
}

Fd open_signal_queue() {
  const sigset_t all = all_signals();
  Fd queue(signalfd(-1, &all, SFD_CLOEXEC | SFD_NONBLOCK));
  if (!queue) throw Failure("cannot receive signals: {}. Check \"ulimit -n\".", reason());
  return queue;
}

std::optional<siginfo_t> next_signal(std::optional<Seconds> patience) {
  const sigset_t all = all_signals();
  const auto nanoseconds = static_cast<long>(patience.value_or(Seconds{}).count() * 1e9);
  const timespec longest{nanoseconds / 1'000'000'000, nanoseconds % 1'000'000'000};
  siginfo_t signal{};
  if (sigtimedwait(&all, &signal, patience ? &longest : nullptr) < 0) return std::nullopt;
  if (signal.si_signo == SIGXCPU && signal.si_code == SI_KERNEL) return std::nullopt;
  return signal.si_signo == SIGCHLD || signal.si_pid != getpid() ? std::optional(signal) : std::nullopt;
}

Relay to_relay(const siginfo_t& signal) {
  return {signal.si_signo, signal.si_code == SI_QUEUE, signal.si_value, signal.si_pid};
}

void deliver(const Relay& relay, pid_t job) {
  if (!relay.queued || sigqueue(job, relay.number, relay.value) != 0) kill(job, relay.number);
}

void end_process(Ending ending) {
  if (!ending.by_signal) _exit(ending.number);
  // A core size of 0 would not stop a core that goes to a pipe.
  if (ending.number != SIGKILL) prctl(PR_SET_DUMPABLE, 0);
  signal(ending.number, SIG_DFL);
  kill(getpid(), ending.number);
  const sigset_t fatal = only(ending.number);
  sigprocmask(SIG_UNBLOCK, &fatal, nullptr);
  // PID 1 is deaf to its own signals. Strict seccomp answers any other system call with a real SIGKILL.
  if (ending.number == SIGKILL && prctl(PR_SET_SECCOMP, SECCOMP_MODE_STRICT) == 0) syscall(SYS_getpid);
  _exit(128 + ending.number);
}

}  // namespace cgleash
