#include "launcher/sys/helper.hpp"

#include <poll.h>
#include <sched.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <csignal>

namespace cgleash {

bool Helper::start(As kind, const std::function<std::string()>& work) {
  auto [reader, writer] = make_pipe();
  if (!reader) return false;
  const long pid = kind == As::child ? fork() : syscall(SYS_clone, CLONE_PARENT | SIGCHLD, 0, 0, 0, 0);
  if (pid < 0) return false;
  if (pid == 0) {
    prctl(PR_SET_NAME, "cgleash-writer");
    try {
      write_all(writer.get(), work() + "\n");
    } catch (const std::exception& error) {
      write_all(writer.get(), std::string(error.what()) + "\n");
    }
    _exit(0);
  }
  pid_ = static_cast<int>(pid);
  answer_ = std::move(reader);
  return true;
}

std::optional<std::string> Helper::wait(Seconds patience) {
  if (!answer_) return "";
  pollfd ended{answer_.get(), 0, 0};
  if (poll(&ended, 1, static_cast<int>(patience.count() * 1000)) <= 0) return std::nullopt;
  const std::string line = read_all(std::exchange(answer_, Fd()).get()).value_or("");
  return line.empty() ? "its process was killed" : line.substr(0, line.size() - 1);
}

void Helper::kill(int signal) const {
  // While it holds the pipe open, its PID is still its own.
  pollfd ended{answer_.get(), 0, 0};
  if (answer_ && poll(&ended, 1, 0) == 0) ::kill(pid_, signal);
}

}  // namespace cgleash
