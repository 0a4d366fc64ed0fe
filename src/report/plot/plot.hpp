// One job's memory over time, as a self-contained SVG.
#pragma once

#include <string>

#include "cgleash/report.hpp"
#include "report/chart/chart.hpp"
#include "report/read/timeline.hpp"

namespace cgleash::report {

struct Panel {
  struct Line {
    std::string_view name;
    std::vector<Position> values;  // Seconds and the figure, in order of time.
  };

  std::string_view title;
  Axis axis;
  std::vector<Line> lines;   // One or two, and none is empty.
  std::optional<int> limit;  // If it is within the axis.
};

// None for a column that is absent, or holds no figure.
std::vector<Panel> panels_of(const Report& report, const Timeline& timeline);

std::string plot(const Report& report, const Timeline& timeline);

}  // namespace cgleash::report
