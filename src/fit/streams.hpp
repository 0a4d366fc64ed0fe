// The descriptors that a job inherits. The launcher closes its copies, so these are kept for the next
// attempt.
#pragma once

#include <sys/inotify.h>

#include <filesystem>

#include "launcher/run/run.hpp"

namespace cgleash::fit {

class Stream {
 public:
  bool is_piped_input = false;  // Once that is read, another attempt would get only the rest.

  Stream(int number, const std::vector<std::string>& command) : number_(number) {
    fstat(number, &file_);
    const auto names_it = [&](const std::string& word) {
      return word.ends_with(fmt::format("/fd/{}", number));
    };
    pollfd ready{number, POLLIN, 0};
    const bool has_ended = poll(&ready, 1, 0) == 1 && ready.revents == POLLHUP;
    const bool is_input = number == STDIN_FILENO || std::ranges::any_of(command, names_it);
    is_piped_input = is_input && is_pipe() && !has_ended && (flags_ & O_ACCMODE) != O_WRONLY;
    is_ours_alone_ = number == STDOUT_FILENO && S_ISREG(file_.st_mode) && !is_shared();
  }

  // Before each attempt.
  void watch() {
    reads_ = Fd(is_piped_input ? inotify_init1(IN_CLOEXEC) : -1);
    if (reads_ && inotify_add_watch(reads_.get(), path().c_str(), IN_ACCESS) < 0) reads_ = Fd();
  }

  [[nodiscard]] bool may_be_used_up() const {
    pollfd event{reads_.get(), POLLIN, 0};
    return is_piped_input && (!reads_ || poll(&event, 1, 0) != 0);
  }

  // Returns whether output of the last attempt may remain in it.
  bool restore() {
    reads_ = Fd();
    const bool has_moved = S_ISREG(file_.st_mode) && lseek(copy_.get(), 0, SEEK_CUR) != position_;
    // The caller may be reading on from the same position, so the job gets one of its own.
    const bool is_reread = has_moved && (flags_ & O_ACCMODE) == O_RDONLY &&
                           dup3(open_at(AT_FDCWD, path(), O_RDONLY).get(), copy_.get(), O_CLOEXEC) >= 0;
    const bool is_cut = has_moved && is_ours_alone_ && ftruncate(copy_.get(), file_.st_size) == 0;
    if (is_reread || is_cut) lseek(copy_.get(), position_, SEEK_SET);
    dup2(copy_.get(), number_);
    return number_ == STDOUT_FILENO && (is_pipe() || (has_moved && !is_cut));
  }

 private:
  [[nodiscard]] bool is_pipe() const { return S_ISFIFO(file_.st_mode) || S_ISSOCK(file_.st_mode); }
  [[nodiscard]] std::string path() const { return proc_path(0, fmt::format("fd/{}", copy_.get())); }

  // Cutting a file that others write to would lose their output. Our parent may hand it to them later.
  [[nodiscard]] bool is_shared() const {
    std::error_code unknown;
    const std::string name = std::filesystem::read_symlink(path(), unknown);
    const auto files_of = [](int pid) { return pid > 0 ? open_files(proc_path(pid, "")) : OpenFiles{}; };
    const auto has_it = [&](int pid) { return pid != getpid() && files_of(pid).contains(name); };
    if ((flags_ & O_APPEND) != 0 || !proc_is_ours() || files_of(getppid()).empty() || has_it(getppid()))
      return true;
    return std::ranges::any_of(list_directory(AT_FDCWD, "/proc"), has_it,
                               [](auto& pid) { return atoi(pid.c_str()); });
  }

  int number_;
  int flags_ = fcntl(number_, F_GETFL);
  off_t position_ = lseek(number_, 0, SEEK_CUR);
  Fd copy_{fcntl(number_, F_DUPFD_CLOEXEC, 3)};
  Fd reads_;
  struct stat file_ {};
  bool is_ours_alone_ = false;
};

}  // namespace cgleash::fit
