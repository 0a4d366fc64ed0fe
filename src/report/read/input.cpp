#include "report/read/input.hpp"

#include <unistd.h>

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

}  // namespace cgleash::report
