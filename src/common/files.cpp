#include "cgleash/files.hpp"

#include <dirent.h>
#include <sys/stat.h>
#include <sys/syscall.h>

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
  if (got < std::ssize(buffer)) return std::string(buffer.data(), static_cast<std::size_t>(got));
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

bool write_file(int dir, const std::string& path, std::string_view text) {
  const Fd file = open_at(dir, path, O_WRONLY);
  return file && write_all(file.get(), text);
}

bool exists(int dir, const std::string& path) {
  struct stat entry {};
  return fstatat(dir, path.c_str(), &entry, 0) == 0;
}

std::vector<std::string> list_directory(int dir, const std::string& path, Entries which, std::size_t most,
                                        long position) {
  const Fd folder = open_directory(dir, path);
  if (!folder || (position != 0 && lseek(folder.get(), position, SEEK_SET) < 0)) return {};
  std::vector<std::string> names;
  alignas(dirent64) std::array<char, 2048> buffer;
  errno = 0;
  for (ssize_t size = 0, next = 0; names.size() < most;) {
    if (next == size) {
      size = syscall(SYS_getdents64, folder.get(), buffer.data(), buffer.size());
      next = 0;
    }
    if (size <= 0) break;
    const auto* entry = reinterpret_cast<const dirent64*>(buffer.data() + next);
    next += entry->d_reclen;
    const std::string_view name = entry->d_name;
    const bool is_wanted = which == Entries::all || entry->d_type == DT_DIR;
    if (is_wanted && name != "." && name != "..") names.emplace_back(name);
  }
  return errno == 0 ? names : std::vector<std::string>{};
}

void print(std::string_view text) {
  if (!write_all(STDOUT_FILENO, text)) throw Failure("cannot write to standard output: {}.", reason());
}

void say(std::string_view text) { write_all(STDERR_FILENO, "cgleash: " + printable(text) + "\n"); }

}  // namespace cgleash
