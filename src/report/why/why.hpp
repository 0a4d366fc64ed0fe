// Why memory ended the jobs in what someone pasted, for a terminal.
#pragma once

#include <string>

#include "report/text/layout.hpp"

namespace cgleash::report {

constexpr Bytes paste_size_limit = mebibytes(64);

// Throws a Failure if the text cannot be read, or tells of nothing that is about memory.
std::string explain(std::string_view pasted, Palette palette);

}  // namespace cgleash::report
