// The commands' dealings with files and the terminal.
#pragma once

#include "report/options.hpp"

namespace cgleash::report {

// False if some input was named on standard error and passed over. Throws a Failure if nothing can be done.
bool run(const Options& options);

}  // namespace cgleash::report
