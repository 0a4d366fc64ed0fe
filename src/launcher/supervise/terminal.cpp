#include "launcher/supervise/terminal.hpp"

#include <sys/stat.h>
#include <unistd.h>

namespace cgleash {
namespace {

Fd open_terminal() { return open_at(AT_FDCWD, "/dev/tty", O_RDONLY | O_NONBLOCK); }

bool is_pipe(int fd) {
  struct stat file {};
  return fstat(fd, &file) == 0 && (S_ISFIFO(file.st_mode) || S_ISSOCK(file.st_mode));
}

}  // namespace

bool leads_a_shells_job(pid_t process) {
  return getpgrp() == process && getsid(0) != process && open_terminal();
}

Terminal::Terminal(bool leads_shells_job)
    : spare_(leads_shells_job && !is_pipe(STDOUT_FILENO) && !is_pipe(STDERR_FILENO)) {}

Terminal::~Terminal() {
  if (is_lent_to(lent_to_)) tcsetpgrp(device_.get(), getpgrp());
}

bool Terminal::lend_to(pid_t group) {
  if (!device_) device_ = open_terminal();
  const pid_t holder = tcgetpgrp(device_.get());
  const bool is_ours = holder == getpgrp() || (holder == lent_to_ && holder != group);
  if (!is_ours || tcsetpgrp(device_.get(), group) != 0) return false;
  lent_to_ = group;
  return true;
}

bool Terminal::is_lent_to(pid_t group) const {
  return device_ && group == lent_to_ && tcgetpgrp(device_.get()) == group;
}

}  // namespace cgleash
