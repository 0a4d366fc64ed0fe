// The job's descriptors: keeping them for the next attempt, and following their pipes.
#pragma once

#include <sys/inotify.h>

#include <filesystem>

#include "launcher/run/run.hpp"

namespace cgleash::fit {

inline std::string target_of(std::string_view process, int fd) {
  std::error_code gone;
  return std::filesystem::read_symlink(fmt::format("/proc/{}/fd/{}", process, fd), gone);
}

// As in "pipe:[1234]", or 0.
inline std::int64_t pipe_of(std::string_view process, int fd) {
  const std::string target = target_of(process, fd);
  return target.starts_with("pipe:[") ? std::stoll(target.substr(6)) : 0;
}

// The pipes that our input (0) comes through, or that our output (1) goes through.
inline std::vector<std::int64_t> pipes_beyond(int fd) {
  std::vector pipes{pipe_of("self", fd)};
  for (std::size_t at = 0; at < pipes.size() && pipes[0] != 0; ++at) {
    for (const std::string& pid : list_directory(AT_FDCWD, "/proc", Entries::directories)) {
      const auto next = pipe_of(pid, 1 - fd) == pipes[at] ? pipe_of(pid, fd) : 0;
      if (next != 0 && std::ranges::count(pipes, next) == 0) pipes.push_back(next);
    }
  }
  return pipes;
}

class Stream {
 public:
  bool is_piped_input = false;  // Once that is read, another attempt would get only the rest.

  Stream(int number, const std::vector<std::string>& command) : number_(number) {
    fstat(number, &file_);
    const auto names_it = [&](auto& word) { return word.ends_with(fmt::format("/fd/{}", number)); };
    const bool is_pipe = S_ISFIFO(file_.st_mode) || S_ISSOCK(file_.st_mode);
    pollfd ready{number, POLLIN, 0};
    const bool has_ended = poll(&ready, 1, 0) == 1 && ready.revents == POLLHUP;
    is_watched_ = is_pipe && !has_ended && (number <= 1 || std::ranges::any_of(command, names_it));
    is_piped_input = is_watched_ && number != STDOUT_FILENO && mode_ != O_WRONLY;
    is_ours_alone_ = number == STDOUT_FILENO && S_ISREG(file_.st_mode) && mode_ == O_WRONLY && !is_shared();
  }

  void watch() {
    const std::uint32_t use = is_piped_input ? IN_ACCESS : IN_MODIFY;
    uses_ = Fd(is_watched_ ? inotify_init1(IN_CLOEXEC) : -1);
    if (inotify_add_watch(uses_.get(), path().c_str(), use) < 0) uses_ = Fd();
  }

  [[nodiscard]] bool may_be_used_up() const { return is_piped_input && was_used(); }

  // Returns whether output of the last attempt may remain in it.
  bool restore() {
    const off_t now_at = lseek(copy_.get(), 0, SEEK_CUR);
    const bool has_moved = S_ISREG(file_.st_mode) && now_at != position_;
    // The caller may be reading on from the same position, so the job gets one of its own.
    const bool is_reread = has_moved && mode_ == O_RDONLY &&
                           dup3(open_at(AT_FDCWD, path(), O_RDONLY).get(), copy_.get(), O_CLOEXEC) >= 0;
    // What lies beyond the job's position was appended by somebody else.
    const bool is_cut = has_moved && is_ours_alone_ && lseek(copy_.get(), 0, SEEK_END) == now_at &&
                        ftruncate(copy_.get(), file_.st_size) == 0;
    if (is_reread || is_cut) lseek(copy_.get(), position_, SEEK_SET);
    dup2(copy_.get(), number_);
    return mode_ != O_RDONLY && ((has_moved && !is_cut) || (is_watched_ && was_used()));
  }

 private:
  [[nodiscard]] std::string path() const { return proc_path(0, fmt::format("fd/{}", copy_.get())); }
  [[nodiscard]] bool was_used() const {
    pollfd event{uses_.get(), POLLIN, 0};
    return !uses_ || poll(&event, 1, 0) != 0;
  }

  // Cutting a file that others write to would lose their output. Our parent may hand it to them later.
  [[nodiscard]] bool is_shared() const {
    const std::string name = target_of("self", number_);
    const OpenFiles parents = proc_is_ours() ? open_files(fmt::format("/proc/{}/", getppid())) : OpenFiles{};
    if (parents.empty() || parents.contains(name)) return true;
    return std::ranges::any_of(list_directory(AT_FDCWD, "/proc"), [&](auto& pid) {
      return to_integer(pid).value_or(getpid()) != getpid() && target_of(pid, STDOUT_FILENO) == name;
    });
  }

  int number_;
  int mode_ = fcntl(number_, F_GETFL) & (O_ACCMODE | O_APPEND);
  off_t position_ = lseek(number_, 0, SEEK_CUR);
  Fd copy_{fcntl(number_, F_DUPFD_CLOEXEC, 3)};
  Fd uses_;
  struct stat file_ {};
  bool is_watched_ = false, is_ours_alone_ = false;
};

}  // namespace cgleash::fit
