#include "report/plot/axis.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <initializer_list>

namespace cgleash::report {
namespace {

constexpr double most_steps = 8;
constexpr double most_steps_in_panel = 5;
constexpr double room_above = 1.08;

struct Unit {
  double size;
  const char* name;
};

// The largest unit that the axis holds a few of.
Unit unit_for(double end, std::initializer_list<Unit> ascending) {
  Unit chosen = *ascending.begin();
  for (const Unit& unit : ascending) {
    if (end >= 3 * unit.size) chosen = unit;
  }
  return chosen;
}

// The least of 1, 2, 5, 10, 20 and so on that is not below `least`.
double decimal_step(double least) {
  const double decade = std::pow(10, std::floor(std::log10(least)));
  for (const double factor : {1.0, 2.0, 5.0}) {
    if (decade * factor >= least) return decade * factor;
  }
  return decade * 10;
}

Axis with_ticks(double end, Unit unit, double steps = most_steps) {
  const double step = decimal_step(end / unit.size / steps);
  Axis axis{end, {{0, "0"}}};
  for (int i = 1; i * step * unit.size <= end; ++i) {
    axis.ticks.push_back(
        {i * step * unit.size, fmt::format("{:g}{}{}", i * step, *unit.name == 0 ? "" : " ", unit.name)});
  }
  return axis;
}

}  // namespace

Axis time_axis(Seconds last) {
  const double end = std::max(last.count(), 0.001) * 1.02;
  return with_ticks(end, unit_for(end, {{1, "s"}, {60, "min"}, {3600, "h"}, {86400, "d"}}));
}

Axis memory_axis(Bytes highest) {
  const double end = static_cast<double>(std::max(highest, mebibytes(1)).count) * room_above;
  return with_ticks(end, unit_for(end, {{0x1p10, "KiB"}, {0x1p20, "MiB"}, {0x1p30, "GiB"}, {0x1p40, "TiB"}}));
}

Axis cores_axis(double highest) {
  return with_ticks(std::max(highest, 1.0) * room_above, {1, ""}, most_steps_in_panel);
}

Axis speed_axis(double most_bytes_a_second) {
  const double end = std::max(most_bytes_a_second, 0x1p20) * room_above;
  return with_ticks(end, unit_for(end, {{0x1p10, "KiB/s"}, {0x1p20, "MiB/s"}, {0x1p30, "GiB/s"}}),
                    most_steps_in_panel);
}

// It is high enough for every tick to be a whole number.
Axis count_axis(double highest) { return cores_axis(std::max(highest, most_steps_in_panel / 2)); }

}  // namespace cgleash::report
