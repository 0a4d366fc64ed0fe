#include "supervise/witness.hpp"

#include <sched.h>
#include <sys/prctl.h>
#include <sys/wait.h>

#include "sys/proc.hpp"

namespace cgleash {

// It shares the front's memory and descriptors, which spares a fork. It sends no SIGCHLD when it ends, so
// only a wait with __WALL reaps it.
Witness::Witness(Question& question, pid_t front) : question_(question), front_(front) {
  alignas(16) static std::array<char, 32768> stack;
  const auto start = [](void* self) { return static_cast<Witness*>(self)->answer_questions(); };
  pid_ = clone(start, stack.data() + stack.size(), CLONE_VM | CLONE_FILES | CLONE_FS, this);
}

Witness::~Witness() {
  if (pid_ > 0) kill_and_reap(pid_);
}

int Witness::answer_questions() {
  if (prctl(PR_SET_PDEATHSIG, SIGKILL) != 0 || getppid() != front_) return 0;
  while (true) {
    question_.signal.wait_while(Question::none);
    const int asked = question_.signal;
    if (asked == Question::no_more) return 0;
    if (asked == Question::none) continue;
    const sigset_t set = only(asked);
    const timespec at_once{};
    siginfo_t got{};
    question_.saw = sigtimedwait(&set, &got, &at_once) > 0 && got.si_pid == question_.sender;
    question_.signal.change(asked, Question::none);
  }
}

bool Witness::saw(const siginfo_t& signal) {
  const timespec a_while{.tv_sec = 1};
  question_.sender = signal.si_pid;
  if (pid_ > 0) question_.signal.change(Question::none, signal.si_signo);
  while (pid_ > 0) {
    question_.signal.wait_while(signal.si_signo, &a_while);
    if (question_.signal == Question::none) return question_.saw;
    if (question_.signal != signal.si_signo) break;
    // Somebody may have stopped the whole group and continued only us, or have killed it.
    kill(pid_, SIGCONT);
    if (waitpid(pid_, nullptr, WNOHANG | __WALL) != 0) pid_ = -1;
  }
  // Without it, only the terminal's signals are known to go to the group.
  return signal.si_code == SI_KERNEL && signal.si_signo != SIGHUP && signal.si_signo != SIGALRM;
}

}  // namespace cgleash
