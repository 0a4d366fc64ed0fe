// The charts of the page.
#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "report/chart/chart.hpp"
#include "report/summary/summary_output.hpp"
#include "report/text/layout.hpp"

namespace cgleash::report {
namespace {

// A job in a scatter chart. Both figures are bytes.
struct Mark {
  double across = 0;
  double need = 0;
  NeedIs kind = NeedIs::exact;  // Or that of a lower bound.
};

std::vector<Mark> marks_of(const Group& group, double (*across)(const Sample&)) {
  std::vector<Mark> marks;
  for (const Sample& sample : group.samples) {
    const Mark mark{across(sample), static_cast<double>(sample.need.count),
                    is_lower_bound(sample.need_is) ? sample.need_is : NeedIs::exact};
    if (mark.across >= 1 && mark.need >= 1) marks.push_back(mark);
  }
  return marks;
}

// Jobs that are close together share a dot. It stands where the first does, and is darker if they are many.
std::string scatter_dots(const Frame& frame, const std::vector<Mark>& marks) {
  struct Dot {
    Position at;
    std::size_t jobs = 0;
  };
  std::map<std::tuple<NeedIs, long, long>, Dot> cells;
  std::size_t most = 0;
  for (const Mark& mark : marks) {
    const Position at{frame.x_of(mark.across), frame.y_of(mark.need)};
    const double cell = mark.kind == NeedIs::exact ? 5 : 10;  // A bound's mark is larger than a dot.
    Dot& dot = cells.try_emplace({mark.kind, std::lround(at.x / cell), std::lround(at.y / cell)}, Dot{at})
                   .first->second;
    most = std::max(most, ++dot.jobs);
  }
  std::map<std::string_view, std::string> paths;
  for (const auto& [place, dot] : cells) {
    const auto [x, y] = dot.at;
    if (std::get<NeedIs>(place) == NeedIs::more_than) {
      paths["killed"] += fmt::format("M{:.0f} {:.0f}l6 6m0-6l-6 6", x - 3, y - 3);
    } else if (std::get<NeedIs>(place) == NeedIs::at_least) {
      paths["bound"] += fmt::format("M{:.0f} {:.0f}l3-4 3 4", x - 3, y + 2);
    } else {
      paths[dot.jobs * 10 >= most ? "dots many" : "dots few"] += fmt::format("M{:.0f} {:.0f}h0", x, y);
    }
  }
  std::string dots;
  for (const auto& [role, path] : paths) dots += svg_path(role, path);
  return dots;
}

// The scales are of doublings, because the needs and requests of one group may differ a thousandfold.
std::string scatter(const std::vector<Mark>& marks, std::string_view across_name, bool with_diagonal) {
  if (marks.empty()) return "";
  const auto [first, last] = std::ranges::minmax(marks, {}, &Mark::across);
  const auto [lowest, highest] = std::ranges::minmax(marks, {}, &Mark::need);
  // It is narrow enough for a phone, so its text is never scaled down much.
  Frame frame{
      58, 296, 8, 168, doubling_axis(first.across, last.across), doubling_axis(lowest.need, highest.need)};
  std::string diagonal;
  if (with_diagonal) {
    frame.across = frame.upright =
        doubling_axis(std::min(first.across, lowest.need), std::max(last.across, highest.need));
    diagonal =
        svg_path("equal", fmt::format("M{} {}L{} {}", frame.left, frame.bottom, frame.right, frame.top));
  }
  return fmt::format(
      R"(<svg class="scatter" viewBox="0 0 320 206" role="img" aria-label="Need against {}, of {}">{}{}{}{}{}</svg>)",
      across_name, count_of(marks.size(), "job"),
      svg_path("grid", frame.rows() + frame.columns(frame.top, frame.bottom)), frame.labels(), diagonal,
      scatter_dots(frame, marks), svg_text({177, 202}, across_name, "middle"));
}

struct Period {
  std::int64_t hours;
  std::string_view name;
};

// The shortest that gives few enough bars for a phone.
Period period_for(std::int64_t hours) {
  constexpr std::int64_t most_bars = 62;
  constexpr auto periods = std::to_array<Period>(
      {{1, "hour"}, {6, "6 hours"}, {24, "day"}, {168, "week"}, {672, "4 weeks"}, {8760, "year"}});
  for (const Period period : periods) {
    if (hours / period.hours < most_bars) return period;
  }
  return {87600, "10 years"};
}

std::string hour_text(std::int64_t hour, Period period) {
  const std::string day = day_text(Moment(hour * 3600));
  return period.hours < 24 ? fmt::format("{} {:02}:00", day, hour % 24) : day;
}

}  // namespace

std::string day_text(Moment moment) {
  const std::string text = utc_text(moment);
  return text.substr(0, text.find('T'));
}

std::string need_against_request(const Group& group) {
  const auto request = [](const Sample& sample) { return static_cast<double>(sample.requested.count); };
  return scatter(marks_of(group, request), "request", true);
}

std::string need_against_input(const Group& group) {
  const auto input = [](const Sample& sample) -> double { return sample.input_bytes; };
  return scatter(marks_of(group, input), "input size", false);
}

// Its widths are percentages, so that it fills any screen and its text keeps its size.
std::string kills_over_time(const Summary& summary) {
  if (summary.kills_by_hour.empty() || !summary.first_end || !summary.last_end) return "";
  const auto last_hour = static_cast<std::int64_t>(summary.last_end->count() / 3600);
  const auto first_hour = static_cast<std::int64_t>(summary.first_end->count() / 3600);
  const Period period = period_for(last_hour - first_hour);
  const std::int64_t start = first_hour - first_hour % std::min<std::int64_t>(period.hours, 24);
  constexpr std::int64_t least_bars = 12;
  std::vector<KillCounts> bars(
      static_cast<std::size_t>(std::max((last_hour - start) / period.hours + 1, least_bars)));
  for (const auto& [hour, counts] : summary.kills_by_hour) {
    KillCounts& bar = bars.at(static_cast<std::size_t>((hour - start) / period.hours));
    bar = {bar.own + counts.own, bar.outside + counts.outside, bar.unexplained + counts.unexplained};
  }
  std::size_t most = 1;
  for (const KillCounts& bar : bars) most = std::max(most, bar.own + bar.outside + bar.unexplained);

  constexpr double floor = 150;
  constexpr double height = 126;
  const double width = 100 / static_cast<double>(bars.size());
  const auto time_of = [&](std::size_t bar) {
    return hour_text(start + static_cast<std::int64_t>(bar) * period.hours, period);
  };
  std::string marks;
  for (std::size_t i = 0; i < bars.size(); ++i) {
    double y = floor;
    for (const auto& [kind, count] : {std::pair("own", bars[i].own),
                                      {"outside", bars[i].outside},
                                      {"unexplained", bars[i].unexplained}}) {
      if (count == 0) continue;
      const double tall = std::max(height * static_cast<double>(count) / static_cast<double>(most), 1.0);
      marks += fmt::format(
          R"(<rect class="{}" x="{:.2f}%" y="{:.1f}" width="{:.2f}%" height="{:.1f}"><title>{}: {}</title></rect>)",
          kind, (static_cast<double>(i) + 0.1) * width, y -= tall, 0.8 * width, tall, time_of(i), count);
    }
  }
  return fmt::format(
      R"(<svg class="calendar" width="100%" height="172" role="img" aria-label="Kills in each {0}">)"
      R"(<text y="18">the worst {0}: {1}</text><line class="grid" x2="100%" y1="{2}" y2="{2}"/>)"
      R"(<line class="grid" x2="100%" y1="{3}" y2="{3}"/>{4}<text y="167">{5} UTC</text>)"
      R"(<text x="100%" y="167" text-anchor="end">{6}</text></svg>)",
      period.name, count_of(most, "kill"), floor - height, floor, marks, time_of(0),
      time_of(bars.size() - 1));
}

std::string usage_bar(const Group& group, double longest) {
  if (!group.unused_gib_hours || longest <= 0) return "";
  const double unused = *group.unused_gib_hours / longest * 100;
  return fmt::format(
      R"(<svg width="100%" height="12" aria-hidden="true"><rect class="needed" width="{:.2f}%" height="12"/>)"
      R"(<rect class="unused" width="{:.2f}%" height="12"/></svg>)",
      group.reserved_gib_hours.value_or(0) / longest * 100, unused);
}

}  // namespace cgleash::report
