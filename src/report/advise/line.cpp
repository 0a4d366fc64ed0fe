#include "report/advise/line.hpp"

namespace cgleash::report {

std::optional<Line> fit_line(std::span<const Point> points) {
  constexpr double least_errors = 3;  // How many standard errors the slope must be from 0.
  const auto count = static_cast<double>(points.size());
  if (count < 3) return std::nullopt;

  // Counted from the first point, so that equal values cancel exactly.
  Point sum;
  double xx = 0;
  double xy = 0;
  double yy = 0;
  for (const Point& point : points) {
    const double x = point.x - points.front().x;
    const double y = point.y - points.front().y;
    sum = {sum.x + x, sum.y + y};
    xx += x * x;
    xy += x * y;
    yy += y * y;
  }
  xx -= sum.x * sum.x / count;
  xy -= sum.x * sum.y / count;
  yy -= sum.y * sum.y / count;
  if (xx <= 0 || yy <= 0) return std::nullopt;

  const double explained = xy * xy / (xx * yy);
  if (explained * (count - 2) <= least_errors * least_errors * (1 - explained)) return std::nullopt;
  return Line{xy / xx, explained};
}

}  // namespace cgleash::report
