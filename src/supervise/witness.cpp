#include "supervise/witness.hpp"

#include <poll.h>
#include <sched.h>
#include <sys/socket.h>
#include <sys/wait.h>

namespace cgleash {
namespace {

struct Question {
  int signal;
  pid_t sender;
};

// It shares the front's memory, which spares a fork. So it touches nothing but its own stack and these.
std::array<int, 3> descriptors;  // Its end of the line, and two to close.
alignas(16) std::array<char, 32768> stack;

int answer_questions(void* /*unused*/) {
  const auto [line, fronts_end, unshared] = descriptors;
  close(fronts_end);
  close(unshared);
  for (Question question{}; TEMP_FAILURE_RETRY(read(line, &question, sizeof question)) == sizeof question;) {
    const sigset_t asked = only(question.signal);
    const timespec at_once{};
    siginfo_t got{};
    const bool saw = sigtimedwait(&asked, &got, &at_once) > 0 && got.si_pid == question.sender;
    if (write(line, &saw, sizeof saw) != sizeof saw) break;
  }
  return 0;
}

}  // namespace

Witness::Witness(int unshared) {
  std::array<int, 2> ends{};
  if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends.data()) != 0) return;
  line_ = Fd(ends[0]);
  const Fd theirs(ends[1]);
  descriptors = {theirs.get(), line_.get(), unshared};
  pid_ = clone(answer_questions, stack.data() + stack.size(), CLONE_VM | SIGCHLD, nullptr);
}

Witness::~Witness() {
  if (pid_ > 0 && kill(pid_, SIGKILL) == 0) waitpid(pid_, nullptr, 0);
}

bool Witness::saw(const siginfo_t& signal) {
  const Question question{signal.si_signo, signal.si_pid};
  pollfd answer{line_.get(), POLLIN, 0};
  bool saw = false;
  if (pid_ > 0 && line_ && write(line_.get(), &question, sizeof question) == sizeof question) {
    // Somebody may have stopped the whole group, and continued only us.
    while (poll(&answer, 1, 1000) == 0) kill(pid_, SIGCONT);
    if (read(line_.get(), &saw, sizeof saw) == sizeof saw) return saw;
  }
  // Without it, only the terminal's signals are known to go to the group.
  return signal.si_code == SI_KERNEL && question.signal != SIGHUP && question.signal != SIGALRM;
}

void Witness::reaped(pid_t child) {
  if (child == pid_) pid_ = -1;
}

}  // namespace cgleash
