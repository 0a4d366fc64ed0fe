// Owned descriptors, and whole-file reads and writes relative to a directory.
// A failure leaves its cause in errno.
#pragma once

#include <fcntl.h>

#include <utility>

#include "cgleash/privileges.hpp"

namespace cgleash {

class Fd {
 public:
  Fd() = default;
  explicit Fd(int fd) : fd_(fd) {}
  Fd(Fd&& other) noexcept : fd_(other.release()) {}
  Fd& operator=(Fd&& other) noexcept {
    std::swap(fd_, other.fd_);
    return *this;
  }
  ~Fd();

  [[nodiscard]] int get() const { return fd_; }
  int release() { return std::exchange(fd_, -1); }
  explicit operator bool() const { return fd_ >= 0; }

 private:
  int fd_ = -1;
};

// Always close-on-exec.
Fd open_at(int dir, const std::string& path, int flags, mode_t mode = 0);
Fd open_directory(int dir, const std::string& path);

// Both ends are empty on failure.
struct Pipe {
  Fd reader;
  Fd writer;
};
Pipe make_pipe();

constexpr std::size_t default_read_limit = std::size_t{16} << 20;

// Reads to the end of a file or pipe. More than `limit` bytes is EFBIG.
std::optional<std::string> read_all(int fd, std::size_t limit = default_read_limit);
std::optional<std::string> read_file(int dir, const std::string& path,
                                     std::size_t limit = default_read_limit);

// One system call, from the start, for the kernel files that are one record of a few KiB.
std::optional<std::string> read_record(int fd);
std::optional<std::string> read_record(int dir, const std::string& path);

bool write_all(int fd, std::string_view text);
bool write_file(int dir, const std::string& path, std::string_view text);  // The file must exist.

bool exists(int dir, const std::string& path);

// Empty on failure, and then errno is not 0.
enum class Entries { all, directories };
std::vector<std::string> list_directory(int dir, const std::string& path, Entries which = Entries::all,
                                        std::size_t most = SIZE_MAX, long position = 0);

// To standard output. Throws a Failure.
void print(std::string_view text);

// Prints "cgleash: text" as one safe line on standard error.
void say(std::string_view text);

}  // namespace cgleash
