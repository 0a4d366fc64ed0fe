// What every chart is drawn with: axes with round numbers, and elements of SVG.
#pragma once

#include <cmath>
#include <string>
#include <string_view>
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

struct Position {
  double x = 0;
  double y = 0;
};

// The `anchor` is "start", "middle" or "end".
std::string svg_text(Position at, std::string_view text, std::string_view anchor,
                     std::string_view attributes = "");
std::string svg_path(std::string_view role, std::string_view path, std::string_view attributes = "");

// Its length does not grow with the number of points. They must be in order from left to right.
std::string path_through(const std::vector<Position>& points);

// The rectangle that a chart's figures are drawn in.
struct Frame {
  double left = 0;
  double right = 0;
  double top = 0;
  double bottom = 0;
  Axis across;
  Axis upright;

  [[nodiscard]] double x_of(double value) const { return left + across.share(value) * (right - left); }
  [[nodiscard]] double y_of(double value) const { return bottom - upright.share(value) * (bottom - top); }

  // Paths: a level line, one at each tick of the upright axis, and an upright line at each tick of the other.
  [[nodiscard]] std::string level_at(double y) const;
  [[nodiscard]] std::string rows() const;
  [[nodiscard]] std::string columns(double from_y, double to_y) const;

  // The labels of both axes' ticks.
  [[nodiscard]] std::string labels() const;
};

}  // namespace cgleash::report
