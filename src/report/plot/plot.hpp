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

// A step's time, with its name below. Those that would overlap are in different lanes.
struct StepBar {
  std::string text;
  double left = 0;
  double right = 0;
  double text_left = 0;
  std::size_t lane = 0;
  bool set_peak = false;
  bool has_gaps = false;  // Between its runs.
};
std::vector<StepBar> step_bars(const Report& report, const Frame& frame, double right_edge);

std::string plot(const Report& report, const Timeline& timeline);

}  // namespace cgleash::report
