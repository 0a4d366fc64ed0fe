#include "cgleash/supervise/witness.hpp"

#include <poll.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>

#include "cgleash/supervise/signals.hpp"

namespace cgleash {
namespace {

struct Question {
  int signal;
  pid_t sender;
};

[[noreturn]] void answer_questions(int line) {
  for (Question question{}; TEMP_FAILURE_RETRY(read(line, &question, sizeof question)) == sizeof question;) {
    const sigset_t asked = signal_set({question.signal});
    const timespec at_once{};
    siginfo_t got{};
    const bool saw = sigtimedwait(&asked, &got, &at_once) > 0 && got.si_pid == question.sender;
    if (write(line, &saw, sizeof saw) != sizeof saw) break;
  }
  _exit(0);
}

}  // namespace

Witness::Witness(int unshared) {
  std::array<int, 2> ends{};
  if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends.data()) != 0) return;
  line_ = Fd(ends[0]);
  const Fd theirs(ends[1]);
  pid_ = fork();
  if (pid_ != 0) return;
  close(unshared);
  close(line_.get());
  answer_questions(theirs.get());
}

Witness::~Witness() {
  if (pid_ > 0 && kill(pid_, SIGKILL) == 0) waitpid(pid_, nullptr, 0);
}

bool Witness::saw(const signalfd_siginfo& signal) {
  const Question question{static_cast<int>(signal.ssi_signo), static_cast<pid_t>(signal.ssi_pid)};
  pollfd answer{line_.get(), POLLIN, 0};
  bool saw = false;
  if (pid_ > 0 && line_ && write(line_.get(), &question, sizeof question) == sizeof question) {
    // Somebody may have stopped the whole group, and continued only us.
    while (poll(&answer, 1, 1000) == 0) kill(pid_, SIGCONT);
    if (read(line_.get(), &saw, sizeof saw) == sizeof saw) return saw;
  }
  // Without it, only the terminal's signals are known to go to the group.
  return signal.ssi_code == SI_KERNEL && question.signal != SIGHUP && question.signal != SIGALRM;
}

void Witness::reaped(pid_t child) {
  if (child == pid_) pid_ = -1;
}

}  // namespace cgleash
