// One job's memory over time, as a self-contained SVG.
#pragma once

#include <string>

#include "cgleash/report.hpp"
#include "report/read/timeline.hpp"

namespace cgleash::report {

std::string plot(const Report& report, const Timeline& timeline);

}  // namespace cgleash::report
