// Round numbers for the axes of a chart.
#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <initializer_list>

#include "report/chart/chart.hpp"

namespace cgleash::report {
namespace {

constexpr double most_steps = 8;
constexpr double most_steps_in_panel = 5;
constexpr double room_above = 1.08;
constexpr double a_few = 3;  // An axis holds at least so many of its unit.

struct Unit {
  double size;
  std::string name;  // With the space before it.
};

// The largest unit that is not above the value.
Unit unit_for(double value, std::initializer_list<Unit> ascending) {
  Unit chosen = *ascending.begin();
  for (const Unit& unit : ascending) {
    if (value >= unit.size) chosen = unit;
  }
  return chosen;
}

Unit size_unit_for(double bytes) {
  return unit_for(bytes, {{1, " B"}, {0x1p10, " KiB"}, {0x1p20, " MiB"}, {0x1p30, " GiB"}, {0x1p40, " TiB"}});
}

Axis::Tick tick_at(double value, const Unit& unit) {
  return {value, fmt::format("{:g}{}", value / unit.size, unit.name)};
}

// The least of 1, 2, 5, 10, 20 and so on that is not below `least`.
double decimal_step(double least) {
  const double decade = std::pow(10, std::floor(std::log10(least)));
  for (const double factor : {1.0, 2.0, 5.0}) {
    if (decade * factor >= least) return decade * factor;
  }
  return decade * 10;
}

Axis with_ticks(double end, const Unit& unit, double steps = most_steps) {
  const double step = decimal_step(end / unit.size / steps) * unit.size;
  Axis axis{0, end, {{0, "0"}}};
  for (int i = 1; i * step <= end; ++i) axis.ticks.push_back(tick_at(i * step, unit));
  return axis;
}

}  // namespace

Axis time_axis(Seconds last) {
  const double end = std::max(last.count(), 0.001) * 1.02;
  return with_ticks(end, unit_for(end / a_few, {{1, " s"}, {60, " min"}, {3600, " h"}, {86400, " d"}}));
}

Axis memory_axis(Bytes highest) {
  const double end = static_cast<double>(std::max(highest, mebibytes(1)).count) * room_above;
  return with_ticks(end, size_unit_for(end / a_few));
}

Axis doubling_axis(double least_bytes, double most_bytes) {
  constexpr double most_gaps = 4;
  const double low = std::floor(std::log2(least_bytes) - 0.1);
  const double high = std::ceil(std::log2(most_bytes) + 0.1);
  const auto step = static_cast<int>(std::ceil((high - low) / most_gaps));
  Axis axis{std::exp2(low), std::exp2(high)};
  for (auto power = static_cast<int>(low); power <= high; power += step) {
    const double size = std::exp2(power);
    if (size >= 1) axis.ticks.push_back(tick_at(size, size_unit_for(size)));
  }
  return axis;
}

Axis cores_axis(double highest) {
  return with_ticks(std::max(highest, 1.0) * room_above, {1, ""}, most_steps_in_panel);
}

Axis speed_axis(double most_bytes_a_second) {
  const double end = std::max(most_bytes_a_second, 0x1p20) * room_above;
  const Unit unit = size_unit_for(end / a_few);
  return with_ticks(end, {unit.size, unit.name + "/s"}, most_steps_in_panel);
}

// It is high enough for every tick to be a whole number.
Axis count_axis(double highest) { return cores_axis(std::max(highest, most_steps_in_panel / 2)); }

}  // namespace cgleash::report
