#include "report/read/input.hpp"

#include <unistd.h>

#include <array>

#include "cgleash/files.hpp"
#include "cgleash/text.hpp"

namespace cgleash::report {

std::string read_input(const std::string& path, Bytes limit) {
  const auto most = static_cast<std::size_t>(limit.count);
  auto bytes = path == "-" ? read_all(STDIN_FILENO, most) : read_file(AT_FDCWD, path, most);
  if (bytes) return std::move(*bytes);
  if (errno != EFBIG) throw Failure("{}.", reason());
  throw Failure("it is larger than the limit of {}. Check that it is the right file.", human(limit));
}

Lines Lines::of_file(const std::string& path) {
  Lines lines;
  lines.file_ = path == "-" ? Fd(fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 0)) : open_at(AT_FDCWD, path, O_RDONLY);
  if (!lines.file_) throw Failure("{}.", reason());
  if (path != "-") lines.path_ = path;
  return lines;
}

Lines Lines::of_text(std::string_view text) {
  Lines lines;
  lines.append(text);
  return lines;
}

void Lines::append(std::string_view bytes) {
  plain_text(bytes);
  if (!after_cr_ && bytes.find('\r') == std::string_view::npos) {
    buffer_ += bytes;
    return;
  }
  for (const char c : bytes) {
    if (c != '\n' || !after_cr_) buffer_ += c == '\r' ? '\n' : c;
    after_cr_ = c == '\r';
  }
}

bool Lines::fill() {
  if (!file_) return false;
  std::array<char, std::size_t{64} << 10> block;
  const ssize_t size = read(file_.get(), block.data(), block.size());
  if (size < 0) throw Failure("{}.", reason());
  if (size == 0) file_ = {};
  buffer_.erase(0, std::exchange(unread_, 0));
  append({block.data(), static_cast<std::size_t>(size)});
  return size > 0;
}

std::optional<std::string_view> Lines::next() {
  std::size_t length = 0;
  do {
    length = std::min(buffer_.find('\n', unread_ + length), buffer_.size()) - unread_;
    if (length > static_cast<std::size_t>(line_size_limit.count)) {
      throw Failure("line {} is longer than the limit of {}.", number_ + 1, human(line_size_limit));
    }
  } while (unread_ + length == buffer_.size() && fill());
  if (unread_ == buffer_.size()) return std::nullopt;
  ++number_;
  last_ = std::exchange(unread_, std::min(unread_ + length + 1, buffer_.size()));
  return plain_text(std::string_view(buffer_).substr(last_, length));
}

void Lines::put_back() {
  unread_ = last_;
  --number_;
}

}  // namespace cgleash::report
