// Round numbers for the axes of a plot.
#pragma once

#include <string>
#include <vector>

#include "cgleash/units.hpp"

namespace cgleash::report {

struct Axis {
  struct Tick {
    double value = 0;
    std::string label;
  };

  double end = 1;  // In the unit of the values, and never 0. An axis starts at 0.
  std::vector<Tick> ticks;
};

// Each ends a little past its argument, so that nothing is drawn on the frame.
Axis time_axis(Seconds last);
Axis memory_axis(Bytes highest);

// These are for a low panel, and have fewer ticks.
Axis cores_axis(double highest);
Axis speed_axis(double most_bytes_a_second);
Axis count_axis(double highest);

}  // namespace cgleash::report
