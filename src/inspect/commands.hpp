// The commands' dealings with files and the terminal.
#pragma once

#include <string_view>

#include "inspect/options.hpp"

namespace cgleash::inspect {

// False if some input was named on standard error and passed over. Throws a Failure if nothing can be done.
bool run(const Options& options);

// One safe line on standard error.
void complain(std::string_view text);

}  // namespace cgleash::inspect
