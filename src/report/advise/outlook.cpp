#include "report/advise/outlook.hpp"

#include <algorithm>
#include <span>

namespace cgleash::report {
namespace {

// How much of the needs' variance a line must explain.
constexpr double loose_fit = 1.0 / 3;
constexpr double close_fit = 0.9;

// So many runs make a pattern. Fewer may be one batch of like inputs.
constexpr std::size_t pattern_runs = 8;

// A need that is so many times another is on a different level.
constexpr double level_step = 1.25;

// With no line to follow, a need is scaled up to an input of so many times the largest.
constexpr double blind_reach = 2;
constexpr double far_beyond = 3;  // Up to here, the added room makes up for most of the rest.

struct Point {
  double x = 0;
  double y = 0;
};

struct Line {
  double slope = 0;
  double explained = 0;  // The share of the points' variance, from 0 to 1.
};

// By least squares. Nothing if chance could well have given the points such a slope.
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

double as_number(Bytes size) { return static_cast<double>(size.count); }

void scale(Prospect& prospect, double factor) {
  prospect = {prospect.run, times(prospect.need, factor), times(prospect.least_request, factor)};
}

void move_to(Prospect& prospect, double need) {
  scale(prospect, need / std::max(as_number(prospect.need), 1.0));
}

struct Range {
  double low = 0;
  double high = 0;
};

Range needs_of(const std::vector<Prospect>& prospects) {
  const auto [lowest, highest] = std::ranges::minmax(prospects, {}, &Prospect::need);
  return {as_number(lowest.need), as_number(highest.need)};
}

// What an input beyond the largest adds to the need. Many needs level off, so the larger half of the inputs
// gives the slope, and only a close fit is carried far.
double growth_beyond(Outlook& outlook, std::span<const Point> by_input, Line whole, double input) {
  constexpr double close_reach = 10;  // Times the largest input.
  constexpr double loose_reach = 1.25;
  const auto upper =
      fit_line(by_input.last(std::min(by_input.size(), std::max(by_input.size() / 2, pattern_runs))));
  if (!upper || upper->slope <= 0) return 0;
  const double largest = by_input.back().x;
  const double reach = largest * (upper->explained >= close_fit ? close_reach : loose_reach);
  outlook.is_guess = input > reach && outlook.growth > far_beyond;
  return std::min(upper->slope, whole.slope) * (std::clamp(input, largest, reach) - largest);
}

void follow_line(Outlook& outlook, std::span<const Point> by_input, Line line, double input) {
  outlook.follows_input = true;
  const Range needs = needs_of(outlook.measured);
  const double within = std::clamp(input, by_input.front().x, by_input.back().x);
  // Inputs that are nearly alike can give any slope, so the need grows no faster than the input.
  const double beyond =
      std::min(growth_beyond(outlook, by_input, line, input), needs.high * (outlook.growth - 1));
  for (Prospect& one : outlook.measured) {
    if (!one.run->input) continue;
    const double moved = as_number(one.need) + line.slope * (within - as_number(*one.run->input));
    move_to(one, std::clamp(moved, needs.low, needs.high) + beyond);
  }
  // A kill on a larger input says only so much of a smaller one.
  for (Bound& one : outlook.bounds) {
    const double its_input = as_number(one.run->input.value_or(Bytes{}));
    if (its_input > input) one.share = input / its_input;
  }
}

void move_to_input(Outlook& outlook, Bytes input) {
  std::vector<Point> by_input;
  for (const Prospect& one : outlook.measured) {
    if (one.run->input) by_input.push_back({as_number(*one.run->input), as_number(one.need)});
  }
  if (by_input.empty()) return;
  std::ranges::stable_sort(by_input, {}, &Point::x);
  const double largest = by_input.back().x;
  if (as_number(input) > largest) {
    outlook.largest_input = Bytes{static_cast<std::int64_t>(largest)};
    outlook.growth = as_number(input) / std::max(largest, 1.0);
  }

  const auto line = fit_line(by_input);
  if (line && line->slope > 0 && line->explained >= loose_fit) {
    return follow_line(outlook, by_input, *line, as_number(input));
  }
  // Until inputs of quite different sizes have shown otherwise, a larger one may take more in proportion.
  constexpr std::size_t runs_to_tell = pattern_runs / 2;
  if (!outlook.largest_input || (by_input.size() >= runs_to_tell && largest > 2 * by_input.front().x)) return;
  outlook.is_guess = outlook.growth > far_beyond && by_input.back().y > by_input.front().y;
  for (Prospect& one : outlook.measured) scale(one, std::min(outlook.growth, blind_reach));
}

void move_to_today(Outlook& outlook, Policy policy) {
  std::vector<Point> by_age;
  for (const Prospect& one : outlook.measured) {
    by_age.push_back({static_cast<double>(by_age.size()), as_number(one.need)});
  }
  const auto line = fit_line(by_age);
  if (!line || by_age.size() < pattern_runs || line->explained < close_fit) return;
  if (line->slope < 0 && policy == Policy::careful) return;
  outlook.drifts = true;
  // A rise is taken to go on, and a fall to have ended.
  const double today = by_age.back().x + (line->slope > 0 ? 1 : 0);
  const double lowest = needs_of(outlook.measured).low;
  for (std::size_t at = 0; at < by_age.size(); ++at) {
    move_to(outlook.measured[at], std::max(by_age[at].y + line->slope * (today - by_age[at].x), lowest));
  }
}

// The first run of the newest stretch of `fewest` runs or more that lies well above, or well below, all the
// runs just before it.
const Lesson* start_of_new_level(std::span<const Prospect> runs, std::size_t fewest, bool is_above) {
  Bytes lowest = unlimited;
  Bytes highest;
  const auto is_apart = [&](const Prospect& one) {
    return is_above ? share_of(one.need, level_step) < lowest : one.need > share_of(highest, level_step);
  };
  for (std::size_t count = 1; count + pattern_runs / 2 <= runs.size(); ++count) {
    const std::size_t first = runs.size() - count;
    lowest = std::min(lowest, runs[first].need);
    highest = std::max(highest, runs[first].need);
    const auto before = runs.first(first).last(std::min(first, pattern_runs));
    if (count >= fewest && std::ranges::all_of(before, is_apart)) return runs[first].run;
  }
  return nullptr;
}

// Where the need last moved to a new level. Each is the first lesson if it has not.
struct Levels {
  const Lesson* fall = nullptr;  // The runs before it are forgotten.
  const Lesson* last = nullptr;  // Those before it only set floors.
};

Outlook outlook_of(std::span<const Lesson> lessons, Levels levels, std::optional<Bytes> input) {
  // Runs on small inputs or few CPUs do not show that a large one needs less than it did.
  const std::span<const Lesson> since_fall(levels.fall, lessons.data() + lessons.size());
  const auto largest_since = std::ranges::max(since_fall, {}, &Lesson::input).input;
  const float most_cpus = std::ranges::max(since_fall, {}, &Lesson::cpus).cpus;
  Outlook outlook;
  outlook.measured.reserve(lessons.size());
  for (const Lesson& run : lessons) {
    if (run.is_measured() && &run >= levels.last) {
      outlook.measured.push_back({&run, run.high, run.least_request});
    } else if (&run >= levels.fall || run.cpus > most_cpus ||
               (largest_since && run.input > share_of(*largest_since, level_step))) {
      outlook.bounds.push_back({&run});
    }
  }
  if (input) move_to_input(outlook, *input);
  for (Bound& bound : outlook.bounds) {
    bound.is_fresh = outlook.measured.empty() || bound.run > outlook.measured.back().run;
  }
  return outlook;
}

}  // namespace

Outlook look_ahead(const Record& record, std::optional<Bytes> input, Policy policy) {
  const std::span<const Lesson> lessons = record.lessons();
  if (lessons.empty()) return {};
  // A workflow that works through ever smaller inputs has not drifted, so runs are compared on one input.
  const auto common_input = input ? input : std::ranges::max(lessons, {}, &Lesson::input).input;
  Levels levels{lessons.data(), lessons.data()};
  if (!lessons.back().has_order) return outlook_of(lessons, levels, input);
  Outlook outlook = outlook_of(lessons, levels, common_input);
  const std::size_t runs_to_lower = policy == Policy::careful ? 20 : 10;
  if (const Lesson* first = start_of_new_level(outlook.measured, runs_to_lower, false)) {
    levels = {first, first};
    outlook = outlook_of(lessons, levels, common_input);
  }
  if (const Lesson* first = start_of_new_level(outlook.measured, pattern_runs, true)) {
    levels.last = first;
    outlook = outlook_of(lessons, levels, common_input);
  }
  const bool is_comparable = input || !outlook.follows_input;
  if (input != common_input) outlook = outlook_of(lessons, levels, input);
  if (is_comparable) move_to_today(outlook, policy);
  outlook.has_shifted = levels.last != lessons.data();
  return outlook;
}

}  // namespace cgleash::report
