#include "cgleash/files.hpp"

#include <dirent.h>
#include <poll.h>
#include <sys/auxv.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <array>

#include "cgleash/text.hpp"

namespace cgleash {

Fd::~Fd() {
  if (fd_ < 0) return;
  const int error = errno;
  close(fd_);
  errno = error;
}

Fd open_at(int dir, const std::string& path, int flags, mode_t mode) {
  return Fd(openat(dir, path.c_str(), flags | O_CLOEXEC | O_NOCTTY, mode));
}

Fd open_directory(int dir, const std::string& path) { return open_at(dir, path, O_RDONLY | O_DIRECTORY); }

Pipe make_pipe() {
  std::array<int, 2> ends{};
  return pipe2(ends.data(), O_CLOEXEC) == 0 ? Pipe{Fd(ends[0]), Fd(ends[1])} : Pipe{};
}

std::optional<std::string> read_all(int fd, std::size_t limit) {
  std::string text;
  std::array<char, 4096> buffer;
  while (text.size() <= limit) {
    const auto got = TEMP_FAILURE_RETRY(read(fd, buffer.data(), buffer.size()));
    if (got < 0) return std::nullopt;
    if (got == 0) return text;
    text.append(buffer.data(), static_cast<std::size_t>(got));
  }
  errno = EFBIG;
  return std::nullopt;
}

std::optional<std::string> read_file(int dir, const std::string& path, std::size_t limit) {
  const Fd file = open_at(dir, path, O_RDONLY);
  return file ? read_all(file.get(), limit) : std::nullopt;
}

std::optional<std::string> read_record(int fd) {
  std::array<char, 4096> buffer;
  const auto got = TEMP_FAILURE_RETRY(pread(fd, buffer.data(), buffer.size(), 0));
  if (got < 0) return std::nullopt;
  if (static_cast<std::size_t>(got) < buffer.size()) {
    return std::string(buffer.data(), static_cast<std::size_t>(got));
  }
  return lseek(fd, 0, SEEK_SET) == 0 ? read_all(fd) : std::nullopt;
}

std::optional<std::string> read_record(int dir, const std::string& path) {
  const Fd file = open_at(dir, path, O_RDONLY);
  return file ? read_record(file.get()) : std::nullopt;
}

bool write_all(int fd, std::string_view text) {
  while (!text.empty()) {
    const auto put = TEMP_FAILURE_RETRY(write(fd, text.data(), text.size()));
    if (put <= 0) return false;
    text.remove_prefix(static_cast<std::size_t>(put));
  }
  return true;
}

bool is_writable_now(int fd) {
  pollfd wanted{fd, POLLOUT, 0};
  return poll(&wanted, 1, 0) > 0;
}

bool write_file(int dir, const std::string& path, std::string_view text) {
  const Fd file = open_at(dir, path, O_WRONLY);
  return file && write_all(file.get(), text);
}

bool exists(int dir, const std::string& path) {
  struct stat entry {};
  return fstatat(dir, path.c_str(), &entry, 0) == 0;
}

OwnRights::OwnRights() {
  __user_cap_header_struct header{_LINUX_CAPABILITY_VERSION_3, 0};
  if (getauxval(AT_UID) != 0) syscall(SYS_capget, &header, lent_.data());
  if ((lent_[0].effective | lent_[1].effective) == 0) return;
  auto own = lent_;
  own[0].effective = own[1].effective = 0;
  if (syscall(SYS_capset, &header, own.data()) != 0) {
    throw Failure("cannot set its capabilities aside: {}. Run a copy that has none.", reason());
  }
}

OwnRights::~OwnRights() {
  __user_cap_header_struct header{_LINUX_CAPABILITY_VERSION_3, 0};
  if ((lent_[0].effective | lent_[1].effective) != 0) syscall(SYS_capset, &header, lent_.data());
}

// opendir() cannot start from a descriptor, and fdopendir() makes three more system calls than this.
std::optional<std::vector<std::string>> read_entries(int folder, Entries which) {
  alignas(dirent64) std::array<char, 4096> buffer;
  errno = 0;
  const long got = syscall(SYS_getdents64, folder, &buffer, buffer.size());
  if (got <= 0) return std::nullopt;
  std::vector<std::string> names;
  for (const char* next = buffer.data(); next < buffer.data() + got;) {
    const auto* entry = reinterpret_cast<const dirent64*>(next);
    const std::string_view name = next + offsetof(dirent64, d_name);
    const bool wanted = which == Entries::all || entry->d_type == DT_DIR;
    if (wanted && name != "." && name != "..") names.emplace_back(name);
    next += entry->d_reclen;
  }
  return names;
}

std::vector<std::string> list_directory(int dir, const std::string& path, Entries which) {
  std::vector<std::string> names;
  const Fd folder = open_directory(dir, path);
  while (const auto more = folder ? read_entries(folder.get(), which) : std::nullopt) {
    names.insert(names.end(), more->begin(), more->end());
  }
  if (errno != 0) names.clear();
  return names;
}

void print(std::string_view text) {
  if (!write_all(STDOUT_FILENO, text)) throw Failure("cannot write to standard output: {}.", reason());
}

void say(std::string_view text) { write_all(STDERR_FILENO, "cgleash: " + printable(text) + "\n"); }

}  // namespace cgleash
