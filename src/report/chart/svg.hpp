// What every chart is drawn with. Each function gives an element of SVG, or the data of a path.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "report/chart/axis.hpp"

namespace cgleash::report {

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
