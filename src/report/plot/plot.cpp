#include "report/plot/plot.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <map>
#include <set>

#include "report/chart/chart.hpp"
#include "report/read/need.hpp"
#include "report/read/steps.hpp"
#include "report/show/show.hpp"
#include "report/text/layout.hpp"

namespace cgleash::report {
namespace {

constexpr double sheet_width = 900;
constexpr double margin = 20;
constexpr double chart_left = 84;
constexpr double chart_right = 724;
constexpr double chart_height = 280;
constexpr double panel_height = 90;
constexpr double line_height = 18;
constexpr std::size_t columns = 116;  // Of ordinary text, in the widest of the usual sans-serif fonts.
constexpr std::size_t numbered_events = 9;

// Told apart by people with any colour vision; the lines differ in their dashes too.
constexpr std::string_view ink = "#222";
constexpr std::string_view faint_ink = "#666";
constexpr std::string_view blue = "#0072b2";
constexpr std::string_view light_blue = "#a9d1ec";
constexpr std::string_view grey = "#999";
constexpr std::string_view light_grey = "#e4e4e4";
constexpr std::string_view red = "#c8400a";
constexpr std::string_view light_red = "#f6c3a5";
constexpr std::string_view amber = "#a56f00";
constexpr std::string_view green = "#00795a";
constexpr std::string_view purple = "#9b4a86";

// The same line, but level wherever it would go below this height on the sheet.
std::vector<Position> no_lower_than(const std::vector<Position>& points, double y) {
  std::vector<Position> kept;
  Position last = points.front();
  for (const Position p : points) {
    if ((last.y < y) != (p.y < y)) {
      kept.push_back({last.x + (p.x - last.x) * (y - last.y) / (p.y - last.y), y});
    }
    kept.push_back({p.x, std::min(p.y, y)});
    last = p;
  }
  return kept;
}

// The hard limit, and this much above it.
std::optional<Bytes> above_limit(const Report& report, std::optional<Bytes> size) {
  if (!report.limits.hard || !size || *size == Bytes{}) return std::nullopt;
  return *report.limits.hard + *size;
}

std::optional<Bytes> last_limit(const Timeline& timeline) {
  const auto last = std::find_if(timeline.rbegin(), timeline.rend(), limit_in);
  return last == timeline.rend() ? std::nullopt : last->limit;
}

bool limit_changed(const Timeline& timeline) {
  return std::ranges::count(timeline, last_limit(timeline), limit_in) != std::ssize(timeline);
}

// A horizontal line across the chart.
struct Level {
  std::string_view name;
  std::string_view colour;
  std::string_view dashes;
};

std::multimap<Bytes, Level, std::greater<>> levels_of(const Report& report, const Timeline& timeline) {
  const Limits& limits = report.limits;
  std::multimap<Bytes, Level, std::greater<>> levels;
  const auto add = [&](std::optional<Bytes> bytes, Level level) {
    if (bytes) levels.emplace(*bytes, level);
  };
  add(limits.outer ? limits.outer->bytes : std::nullopt, {"outer limit", purple, "10 4 1 4"});
  add(last_limit(timeline) ? last_limit(timeline) : limits.hard, {"limit", red, "none"});
  add(above_limit(report, limits.borrow), {"loan up to", red, "3 4"});
  add(limits.requested, {"request", green, "7 6"});
  add(limits.soft, {"soft limit", amber, "1 5"});
  return levels;
}

// What lies far above the need would flatten it, so it is left out of view, unless it ended the job
// or changed.
Bytes highest_drawn(const Report& report, const Timeline& timeline) {
  constexpr std::int64_t farthest_level = 4;
  constexpr std::int64_t farthest_cache = 10;
  const Limits& limits = report.limits;
  const bool outer_killed = report.verdict == Verdict::outer_limit && limits.outer;
  const auto need = highest_of(timeline, need_in);
  const Bytes scale =
      need > Bytes{} && !asked_too_little(report.verdict) ? need.value_or(Bytes{}) : unlimited;
  Bytes highest = std::max({need, above_limit(report, report.memory.borrowed),
                            outer_killed ? limits.outer->bytes : std::nullopt})
                      .value_or(Bytes{});
  const Bytes total = highest_of(timeline, total_in).value_or(Bytes{});
  highest = std::max(highest, total <= scale * farthest_cache ? total : scale * 2);
  const Bytes in_reach =
      limit_changed(timeline) ? unlimited : std::max(scale * farthest_level, highest + highest / 2);
  for (const auto level : {highest_of(timeline, limit_in), limits.requested, limits.soft, limits.hard}) {
    if (level && *level <= in_reach) highest = std::max(highest, *level);
  }
  return highest;
}

Seconds last_moment(const Report& report, const Timeline& timeline) {
  Seconds last =
      std::max(report.job.wall.value_or(Seconds{}), timeline.empty() ? Seconds{} : timeline.back().at);
  for (const Event& event : report.events) last = std::max(last, event.at);
  for (const Program& program : report.memory.programs) last = std::max(last, program.end);
  return last;
}

// Drawn from the top down.
class Sheet {
 public:
  Sheet(const Report& report, const Timeline& timeline) : report_(report), timeline_(timeline) {}

  std::string draw() && {
    heading();
    frame_ = {chart_left,
              chart_right,
              y_ + 30,
              y_ + 30 + chart_height,
              time_axis(last_moment(report_, timeline_)),
              memory_axis(highest_drawn(report_, timeline_))};
    area("cache", total_in, grey, light_grey);
    area("need", need_in, blue, light_blue);
    loan();
    axes();
    const Position centre{(chart_left + chart_right) / 2, frame_.bottom - chart_height / 2};
    const bool is_measured = highest_of(timeline_, need_in).has_value();
    if (!is_measured) body_ += svg_text(centre, "The timeline holds no measurement.", "middle");
    levels();
    event_marks();
    steps();
    legend();
    for (const Panel& one : panels_of(report_, timeline_)) panel(one);
    notes();
    return fmt::format(
        R"(<svg xmlns="http://www.w3.org/2000/svg" width="{0}" height="{1}" viewBox="0 0 {0} {1}" role="img" )"
        R"(font-family="Helvetica, Arial, sans-serif" font-size="13" fill="{4}">)"
        "\n<title>Memory of {2}</title>\n"
        R"(<rect width="{0}" height="{1}" fill="#fff"/>)"
        "\n{3}</svg>\n",
        sheet_width, y_ + margin, markup_text(clip(command_line(report_.job), 80)), body_, faint_ink);
  }

 private:
  [[nodiscard]] double y_of(Bytes size) const { return frame_.y_of(static_cast<double>(size.count)); }

  void label(Position at, std::string_view text, std::string_view colour, std::string_view attributes = "") {
    body_ += svg_text(at, text, "start", fmt::format(R"( fill="{}"{})", colour, attributes));
  }

  void stroke(std::string_view role, std::string_view path, std::string_view colour, double width,
              std::string_view dashes = "none") {
    body_ += svg_path(role, path,
                      fmt::format(R"( fill="none" stroke="{}" stroke-width="{}" stroke-dasharray="{}")"
                                  R"( stroke-linejoin="round" stroke-linecap="round")",
                                  colour, width, dashes));
  }

  void fill(std::string_view role, const std::vector<Position>& points, double floor,
            std::string_view colour) {
    body_ += svg_path(role, fmt::format("{}V{:.1f}H{:.1f}Z", path_through(points), floor, points.front().x),
                      fmt::format(R"( fill="{}")", colour));
  }

  void prose(std::string_view text, std::string_view colour) {
    for (const std::string& line : wrap(clip(text, 4 * columns), columns)) {
      label({margin, y_ += line_height}, clip(line, columns), colour);
    }
  }

  void heading() {
    label({margin, y_ = 30}, clip(command_line(report_.job), 80), ink,
          R"( font-size="16" font-weight="bold")");
    y_ += 4;
    prose(fmt::format("{}: {}", name(report_.verdict), report_.summary), ink);
    prose(circumstances(report_.job), faint_ink);
  }

  void axes() {
    body_ += svg_path("grid", frame_.rows(), R"( stroke="#000" stroke-opacity="0.09")") + frame_.labels();
    const std::string ticks = frame_.columns(frame_.bottom, frame_.bottom + 5);
    stroke("axes", fmt::format("M{} {}V{}H{}{}", chart_left, frame_.top, frame_.bottom, chart_right, ticks),
           faint_ink, 1);
  }

  // The stretches in which a series has values. A gap narrower than a pixel is closed.
  [[nodiscard]] std::vector<std::vector<Position>> stretches(Series series, bool in_steps) const {
    std::vector<std::vector<Position>> all;
    bool broken = true;
    for (const TimelineRow& row : timeline_) {
      const double x = frame_.x_of(row.at.count());
      if (in_steps && !broken) all.back().push_back({x, all.back().back().y});
      const auto value = series(row);
      if (value && broken && (all.empty() || x - all.back().back().x >= 1)) all.emplace_back();
      if (value) all.back().push_back({x, std::max(y_of(*value), frame_.top)});
      broken = !value;
    }
    return all;
  }

  void area(std::string_view role, Series series, std::string_view edge, std::string_view inside) {
    for (const auto& points : stretches(series, false)) {
      fill("area", points, frame_.bottom, inside);
      stroke(role, path_through(points), edge, points.size() == 1 ? 5 : 1.5);
    }
  }

  // The part of the need that lies above the job's own limit.
  void loan() {
    if (!above_limit(report_, report_.memory.borrowed)) return;
    const double limit = y_of(report_.limits.hard.value_or(Bytes{}));
    for (const auto& points : stretches(need_in, false)) {
      fill("borrowed", no_lower_than(points, limit), limit, light_red);
    }
  }

  void levels() {
    constexpr double spacing = 15;
    double label_y = frame_.top - spacing;
    for (const auto& [bytes, level] : levels_of(report_, timeline_)) {
      const bool is_above = y_of(bytes) < frame_.top;
      label_y = std::max(label_y + spacing, is_above ? 0 : y_of(bytes) + 4);
      label({chart_right + 8, label_y},
            fmt::format("{}{} {}", is_above ? "↑ " : "", level.name, size_text(bytes)), level.colour);
      if (is_above) continue;
      std::string steps;
      if (level.name == "limit" && limit_changed(timeline_)) {
        for (const auto& points : stretches(limit_in, true)) steps += path_through(points);
      }
      stroke(level.name, steps.empty() ? frame_.level_at(y_of(bytes)) : steps, level.colour, 1.6,
             level.dashes);
    }
  }

  void event_marks() {
    std::set<long> marked;
    double number_x = 0;
    for (std::size_t i = 0; i < report_.events.size(); ++i) {
      const double x = frame_.x_of(report_.events[i].at.count());
      if (marked.insert(std::lround(x)).second) {
        stroke("event", fmt::format("M{:.1f} {}V{}", x, frame_.top - 4, frame_.bottom), ink, 1, "2 4");
      }
      if (i >= numbered_events) continue;
      // The numbers of events that come close together stand side by side.
      const bool crowded = i > 0 && report_.events[i].at >= report_.events[i - 1].at && x < number_x + 17;
      number_x = crowded ? number_x + 17 : x;
      body_ +=
          fmt::format(R"(<circle cx="{:.1f}" cy="{}" r="8" fill="{}"/>)", number_x, frame_.top - 12, ink);
      body_ += svg_text({number_x, frame_.top - 8}, std::to_string(i + 1), "middle",
                        R"( fill="#fff" font-size="11")");
    }
  }

  void steps() {
    constexpr double lane_height = 26;
    y_ = frame_.bottom + 46;
    const double top = frame_.bottom + 32;
    for (const StepBar& bar : step_bars(report_, frame_, sheet_width - margin)) {
      const double y = top + lane_height * static_cast<double>(bar.lane);
      const std::string_view colour = bar.set_peak ? blue : grey;
      stroke("step", fmt::format("M{:.1f} {}H{:.1f}", bar.left + 1, y, bar.right - 1), colour, 3,
             bar.has_gaps ? "1 6" : "none");
      stroke("step ends", fmt::format("M{0:.1f} {2}v8M{1:.1f} {2}v8", bar.left, bar.right, y - 4), colour, 1);
      label({bar.text_left + 3, y + 16}, bar.text, bar.set_peak ? blue : ink, R"( font-size="12")");
      y_ = std::max(y_, y + 44);
    }
  }

  void legend() {
    const auto key = [&](double x, std::string_view text, std::string_view edge, std::string_view inside) {
      body_ += fmt::format(R"(<rect x="{}" y="{}" width="16" height="11" stroke="{}" fill="{}"/>)", x,
                           y_ - 10, edge, inside);
      label({x + 22, y_}, text, ink);
    };
    const auto need = need_of(report_);
    key(chart_left, need ? "need: " + in_words(*need) : "need", blue, light_blue);
    if (const auto total = highest_of(timeline_, total_in)) {
      key(chart_left + 240,
          "file cache on top of it, which the kernel can take back" +
              (y_of(*total) < frame_.top ? "; up to " + size_text(*total) : ""),
          grey, light_grey);
    }
    if (const Bytes borrowed = report_.memory.borrowed.value_or(Bytes{}); borrowed > Bytes{}) {
      y_ += line_height;
      key(chart_left, "borrowed: " + size_text(borrowed), red, light_red);
    }
    y_ += 8;
  }

  void panel(const Panel& panel) {
    label({chart_left, y_ += line_height + 6}, panel.title, ink, R"( font-weight="bold")");
    frame_.top = y_ + 10;
    frame_.bottom = frame_.top + panel_height;
    frame_.upright = panel.axis;
    axes();
    for (std::size_t i = 0; i < panel.lines.size(); ++i) {
      auto [name, points] = panel.lines[i];
      for (Position& point : points) point = {frame_.x_of(point.x), frame_.y_of(point.y)};
      const std::string_view colour = i == 0 ? blue : amber;
      stroke(name, path_through(points), colour, points.size() == 1 ? 5 : 1.5, i == 0 ? "none" : "5 3");
      if (panel.lines.size() == 1) continue;
      label({chart_right + 8, frame_.top + line_height * static_cast<double>(i + 1)},
            fmt::format("{} {}", i == 0 ? "——" : "- - -", name), colour);
    }
    if (panel.limit) {
      const double y = frame_.y_of(*panel.limit);
      stroke("process limit", frame_.level_at(y), red, 1.6);
      label({chart_right + 8, y + 4}, fmt::format("limit {}", *panel.limit), red);
    }
    y_ = frame_.bottom + 28;
  }

  void notes() {
    const auto& events = report_.events;
    for (std::size_t i = 0; i < std::min(events.size(), numbered_events); ++i) {
      prose(fmt::format("{}. {} at {}{}{}", i + 1, events[i].name, duration(events[i].at),
                        events[i].detail.empty() ? "" : ": ", events[i].detail),
            ink);
    }
    if (events.size() > numbered_events) {
      prose(fmt::format("And {} without a number.", count_of(events.size() - numbered_events, "event")), ink);
    }
    prose(describe_peak(report_), ink);
    if (report_.advice) prose("Advice: " + report_.advice->text, ink);
  }

  const Report& report_;
  const Timeline& timeline_;
  std::string body_;
  Frame frame_;   // Of the chart that is being drawn.
  double y_ = 0;  // The baseline of the last line of text.
};

}  // namespace

std::string plot(const Report& report, const Timeline& timeline) { return Sheet(report, timeline).draw(); }

}  // namespace cgleash::report
