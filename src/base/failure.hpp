// The one exception: a message for the user, which says what failed, why, and what to do.
#pragma once

#include <fmt/format.h>

#include <cerrno>
#include <cstring>
#include <stdexcept>

namespace cgleash {

class Failure : public std::runtime_error {
 public:
  template <typename... Args>
  explicit Failure(fmt::format_string<Args...> text, Args&&... args)
      : std::runtime_error(fmt::format(text, std::forward<Args>(args)...)) {}
};

inline const char* reason(int error = errno) { return std::strerror(error); }

}  // namespace cgleash
