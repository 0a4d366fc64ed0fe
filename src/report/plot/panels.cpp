// The small charts below the memory, from a timeline's optional columns.
#include <algorithm>

#include "report/plot/plot.hpp"

namespace cgleash::report {
namespace {

using Values = std::vector<Position>;
using Figure = std::optional<double> TimelineRow::*;

Values values_of(const Timeline& timeline, Figure figure) {
  Values values;
  for (const TimelineRow& row : timeline) {
    if (const auto& value = row.*figure) values.push_back({row.at.count(), *value});
  }
  return values;
}

// How fast a total grew, as level steps. Over a shorter time, the kernel's rounding would show as spikes.
Values rates_of(const Timeline& timeline, Figure total) {
  constexpr double most_rates = 300;
  const Values totals = values_of(timeline, total);
  if (totals.empty()) return {};
  const double end = totals.back().x;
  const double shortest = std::max(0.2, end / most_rates);
  Values rates;
  Position from;  // Every total starts at 0.
  for (const Position& to : totals) {
    const bool is_step =
        &to == &totals.back() ? to.x > from.x : std::min(to.x - from.x, end - to.x) >= shortest;
    if (!is_step) continue;
    const double rate = std::max(to.y - from.y, 0.0) / std::max(to.x - from.x, 0.001);
    rates.insert(rates.end(), {{from.x, rate}, {to.x, rate}});
    from = to;
  }
  return rates;
}

}  // namespace

std::vector<Panel> panels_of(const Report& report, const Timeline& timeline) {
  std::vector<Panel> panels;
  const auto add = [&](std::string_view title, Axis (*axis_for)(double), std::vector<Panel::Line> lines,
                       std::optional<int> limit = {}) {
    constexpr double farthest_limit = 4;  // One that is further above would flatten the line.
    std::erase_if(lines, [](const Panel::Line& line) { return line.values.empty(); });
    double highest = 0;
    for (const Panel::Line& line : lines) {
      highest = std::max(highest, std::ranges::max(line.values, {}, &Position::y).y);
    }
    if (limit > highest * farthest_limit && report.verdict != Verdict::process_limit) limit.reset();
    highest = std::max<double>(highest, limit.value_or(0));
    if (!lines.empty()) panels.push_back({title, axis_for(highest), std::move(lines), limit});
  };
  add("CPU, in cores", cores_axis, {{"cpu", rates_of(timeline, &TimelineRow::cpu_seconds)}});
  add("Storage", speed_axis,
      {{"read", rates_of(timeline, &TimelineRow::read_bytes)},
       {"written", rates_of(timeline, &TimelineRow::written_bytes)}});
  add("Processes and threads", count_axis, {{"processes", values_of(timeline, &TimelineRow::processes)}},
      report.limits.processes);
  return panels;
}

}  // namespace cgleash::report
