// A summary as one HTML file that loads nothing.
#pragma once

#include <string>

#include "report/summary/summary.hpp"

namespace cgleash::report {

// Its size is bounded, however many jobs, groups and hosts there are.
std::string summary_page(const Summary& summary);

}  // namespace cgleash::report
