// A summary for node_exporter's textfile collector.
#pragma once

#include <string>

#include "report/summary/summary.hpp"

namespace cgleash::report {

// It has fewer than 2,000 series, however many groups and hosts there are.
std::string summary_prometheus(const Summary& summary);

}  // namespace cgleash::report
