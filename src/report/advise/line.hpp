// The straight line that fits some points best.
#pragma once

#include <optional>
#include <span>

namespace cgleash::report {

struct Point {
  double x = 0;
  double y = 0;
};

struct Line {
  double slope = 0;
  double explained = 0;  // The share of the points' variance, from 0 to 1.
};

// By least squares. Nothing if chance could well have given the points such a slope.
std::optional<Line> fit_line(std::span<const Point> points);

}  // namespace cgleash::report
