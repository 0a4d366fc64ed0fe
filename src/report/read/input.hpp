// What a file or another program gives, whole or by lines. Failures give the cause; the caller names the
// file.
#pragma once

#include <cstdio>
#include <optional>
#include <string>
#include <string_view>

#include "cgleash/files.hpp"
#include "cgleash/units.hpp"

namespace cgleash::report {

// Three centuries: a bound on the times in a file that keeps arithmetic on them safe.
constexpr Seconds longest_time{1e10};

// The whole of a file or pipe; "-" is standard input.
std::string read_input(const std::string& path, Bytes limit);

struct CommandOutput {
  bool succeeded = false;
  std::string text;
};

// The command is a line of shell, so it must hold no text from outside.
inline CommandOutput output_of(const std::string& command) {
  FILE* const pipe = popen(command.c_str(), "re");
  if (pipe == nullptr) return {};
  std::string text = read_all(fileno(pipe)).value_or("");
  return {pclose(pipe) == 0, std::move(text)};
}

constexpr Bytes line_size_limit = mebibytes(16);

// A line may end in LF, CRLF or CR. A byte-order mark before it is dropped.
class Lines {
 public:
  static Lines of_file(const std::string& path);  // "-" is standard input.
  static Lines of_text(std::string_view text);

  // The line is valid until the next call.
  std::optional<std::string_view> next();

  // Makes next() give its last line again.
  void put_back();

  // False for a last line that the file does not end.
  [[nodiscard]] bool has_line_end() const { return unread_ == 0 || buffer_[unread_ - 1] == '\n'; }

  [[nodiscard]] const std::string& path() const { return path_; }  // Empty unless it has one.

  // Of the last line, from 1.
  [[nodiscard]] std::size_t number() const { return number_; }

 private:
  bool fill();
  void append(std::string_view bytes);

  Fd file_;
  std::string path_;
  std::string buffer_;
  std::size_t last_ = 0;  // Where the last line starts.
  std::size_t unread_ = 0;
  std::size_t number_ = 0;
  bool after_cr_ = false;
};

}  // namespace cgleash::report
