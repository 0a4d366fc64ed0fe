// Reading the files that people hand over. Failures give the cause; the caller names the file.
#pragma once

#include <string>
#include <string_view>

#include "cgleash/units.hpp"

namespace cgleash::report {

// Three centuries: a bound on the times in a file that keeps arithmetic on them safe.
constexpr Seconds longest_time{1e10};

// The whole of a file or pipe; "-" is standard input.
std::string read_input(const std::string& path, Bytes limit);

}  // namespace cgleash::report
