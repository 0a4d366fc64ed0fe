#include "launcher/supervise/witness.hpp"

#include <sched.h>
#include <sys/prctl.h>
#include <sys/wait.h>

#include "launcher/sys/machine.hpp"
#include "launcher/sys/proc.hpp"

namespace cgleash {
namespace {

bool has_signal_waiting() {
  sigset_t waiting{};
  sigpending(&waiting);
  for (int signal = 1; signal < NSIG; ++signal) {
    if (sigismember(&waiting, signal) == 1) return true;
  }
  return false;
}

}  // namespace

// It shares the front's memory and descriptors, which spares a fork. It sends no SIGCHLD when it ends, so
// only a wait with __WALL reaps it.
Witness::Witness(pid_t front) : front_(front) {
  alignas(16) static std::array<char, 32768> stack;
  const auto start = [](void* self) { return static_cast<Witness*>(self)->listen(); };
  pid_ = clone(start, stack.data() + stack.size(), CLONE_VM | CLONE_FILES | CLONE_FS, this);
}

Witness::~Witness() {
  if (pid_ > 0) kill_and_reap(pid_);
}

// The two wake each other with SIGCHLD, which is never passed on to the job.
int Witness::listen() {
  if (prctl(PR_SET_PDEATHSIG, SIGKILL) != 0 || getppid() != front_) return 0;
  const sigset_t all = all_signals();
  while (true) {
    if (asked_ == 1 && !has_signal_waiting()) asked_.change(1, 0);
    const int signal = sigwaitinfo(&all, nullptr);
    if (signal < 0 && errno != EINTR) return 0;
    if (signal < 0 || signal == SIGCHLD) continue;
    ++heard_[static_cast<std::size_t>(signal)];
    kill(front_, SIGCHLD);
  }
}

Witness::Counts Witness::heard() const {
  Counts counts{};
  std::ranges::copy(heard_, counts.begin());
  return counts;
}

bool Witness::saw(const siginfo_t& signal) {
  const timespec a_while{.tv_sec = 1};
  const auto number = static_cast<std::size_t>(signal.si_signo);
  asked_.store(1);
  while (pid_ > 0) {
    kill(pid_, SIGCHLD);
    asked_.wait_while(1, &a_while);
    if (asked_ == 0) {
      if (heard_[number] == matched_[number]) return false;
      ++matched_[number];
      return true;
    }
    // Somebody may have stopped the whole group and continued only us, or have killed it.
    kill(pid_, SIGCONT);
    if (waitpid(pid_, nullptr, WNOHANG | __WALL) != 0) pid_ = -1;
  }
  // Without it, only the terminal's signals are known to go to the group.
  return signal.si_code == SI_KERNEL && signal.si_signo != SIGHUP && signal.si_signo != SIGALRM;
}

std::optional<Seconds> Witness::forget_strays() {
  constexpr Seconds time_for_twin{0.05};  // One system call sends both, so this is ample.
  if (strays_at_ && now() >= *strays_at_ + time_for_twin) {
    std::ranges::transform(matched_, strays_, matched_.begin(), std::ranges::max);
    strays_at_.reset();
  }
  if (!strays_at_ && heard() != matched_) {
    strays_ = heard();
    strays_at_ = now();
  }
  return strays_at_ ? std::optional(std::max(*strays_at_ + time_for_twin - now(), Seconds{})) : std::nullopt;
}

}  // namespace cgleash
