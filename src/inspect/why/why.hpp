// The diagnoses of memory holds, for a terminal.
#pragma once

#include <string>

#include "inspect/text/layout.hpp"
#include "inspect/why/holds.hpp"

namespace cgleash::inspect {

// Jobs that were held alike share one explanation. Throws a Failure if no hold is about memory.
std::string explain(const Holds& holds, Palette palette);

}  // namespace cgleash::inspect
