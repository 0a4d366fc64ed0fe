// Round numbers for the axes of a chart.
#pragma once

#include <cmath>
#include <string>
#include <vector>

#include "cgleash/units.hpp"

namespace cgleash::report {

struct Axis {
  struct Tick {
    double value = 0;
    std::string label;
  };

  double start = 0;  // An axis that starts above 0 is a scale of doublings.
  double end = 1;
  std::vector<Tick> ticks;

  // How far along the axis the value lies, from 0 to 1.
  [[nodiscard]] double share(double value) const {
    return start > 0 ? std::log2(value / start) / std::log2(end / start) : value / end;
  }
};

// Each ends a little past its argument, so that nothing is drawn on the frame.
Axis time_axis(Seconds last);
Axis memory_axis(Bytes highest);
Axis doubling_axis(double least_bytes, double most_bytes);

// These are for a low panel, and have fewer ticks.
Axis cores_axis(double highest);
Axis speed_axis(double most_bytes_a_second);
Axis count_axis(double highest);

}  // namespace cgleash::report
