// The elements of SVG that charts are made of.
#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <set>

#include "report/chart/chart.hpp"
#include "report/text/layout.hpp"

namespace cgleash::report {

std::string svg_text(Position at, std::string_view text, std::string_view anchor,
                     std::string_view attributes) {
  return fmt::format("<text x=\"{:.1f}\" y=\"{:.1f}\" text-anchor=\"{}\"{}>{}</text>\n", at.x, at.y, anchor,
                     attributes, markup_text(text));
}

std::string svg_path(std::string_view role, std::string_view path, std::string_view attributes) {
  return fmt::format("<path class=\"{}\" d=\"{}\"{}/>\n", role, path, attributes);
}

// It keeps the first, lowest, highest and last point of each column of pixels, so that no spike is lost.
std::string path_through(const std::vector<Position>& points) {
  std::string path;
  for (auto first = points.begin(); first != points.end();) {
    const auto end = std::find_if(first, points.end(),
                                  [&](Position p) { return std::floor(p.x) != std::floor(first->x); });
    const auto [low, high] =
        std::minmax_element(first, end, [](Position a, Position b) { return a.y < b.y; });
    for (const auto& point : std::set{first, low, high, end - 1}) {
      path += fmt::format("{}{:.1f} {:.1f}", path.empty() ? 'M' : 'L', point->x, point->y);
    }
    first = end;
  }
  // A lone point becomes a dot.
  return points.size() == 1 ? path + "h0.1" : path;
}

std::string Frame::level_at(double y) const { return fmt::format("M{} {:.1f}H{}", left, y, right); }

std::string Frame::rows() const {
  std::string path;
  for (const Axis::Tick& tick : upright.ticks) path += level_at(y_of(tick.value));
  return path;
}

std::string Frame::columns(double from_y, double to_y) const {
  std::string path;
  for (const auto& tick : across.ticks) path += fmt::format("M{:.1f} {}V{}", x_of(tick.value), from_y, to_y);
  return path;
}

std::string Frame::labels() const {
  std::string all;
  for (const auto& [value, label] : upright.ticks) all += svg_text({left - 7, y_of(value) + 4}, label, "end");
  for (const auto& [value, label] : across.ticks) {
    all += svg_text({x_of(value), bottom + 18}, label, "middle");
  }
  return all;
}

}  // namespace cgleash::report
