#include "report/advise/outlook.hpp"

#include <algorithm>
#include <span>

#include "report/advise/line.hpp"

namespace cgleash::report {
namespace {

// How much of the needs' variance a line must explain.
constexpr double loose_fit = 1.0 / 3;
constexpr double close_fit = 0.9;

// So many runs make a pattern. Fewer may be one batch of like inputs.
constexpr std::size_t pattern_runs = 8;

double as_number(Bytes size) { return static_cast<double>(size.count); }

void scale(Prospect& prospect, double factor) {
  for (Bytes* size : {&prospect.need, &prospect.least_request}) {
    size->count = static_cast<std::int64_t>(std::min(as_number(*size) * factor, as_number(unlimited)));
  }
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
double growth_beyond(std::span<const Point> by_input, Line whole, double input) {
  constexpr double close_reach = 10;  // Times the largest input.
  constexpr double loose_reach = 1.25;
  const auto upper =
      fit_line(by_input.last(std::min(by_input.size(), std::max(by_input.size() / 2, pattern_runs))));
  if (!upper || upper->slope <= 0) return 0;
  const double largest = by_input.back().x;
  const double reach = largest * (upper->explained >= close_fit ? close_reach : loose_reach);
  return std::min(upper->slope, whole.slope) * (std::clamp(input, largest, reach) - largest);
}

void follow_line(Outlook& outlook, std::span<const Point> by_input, Line line, double input) {
  outlook.follows_input = true;
  const Range needs = needs_of(outlook.measured);
  const double within = std::clamp(input, by_input.front().x, by_input.back().x);
  const double beyond = growth_beyond(by_input, line, input);
  for (Prospect& one : outlook.measured) {
    if (!one.run->input) continue;
    const double moved = as_number(one.need) + line.slope * (within - as_number(*one.run->input));
    move_to(one, std::clamp(moved, needs.low, needs.high) + beyond);
  }
  // A kill on a larger input says only so much of a smaller one.
  for (Prospect& one : outlook.bounds) {
    const double its_input = as_number(one.run->input.value_or(Bytes{}));
    if (its_input > input) scale(one, input / its_input);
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
  if (as_number(input) > largest) outlook.largest_input = Bytes{static_cast<std::int64_t>(largest)};

  const auto line = fit_line(by_input);
  if (line && line->slope > 0 && line->explained >= loose_fit) {
    return follow_line(outlook, by_input, *line, as_number(input));
  }
  // Until inputs of quite different sizes have shown otherwise, a larger one may take more in proportion.
  constexpr double most_growth = 2;
  constexpr std::size_t runs_to_tell = pattern_runs / 2;
  if (!outlook.largest_input || (by_input.size() >= runs_to_tell && largest > 2 * by_input.front().x)) return;
  for (Prospect& one : outlook.measured) scale(one, std::min(as_number(input) / largest, most_growth));
}

void move_to_today(Outlook& outlook) {
  std::vector<Point> by_age;
  for (const Prospect& one : outlook.measured) {
    by_age.push_back({static_cast<double>(by_age.size()), as_number(one.need)});
  }
  const auto line = fit_line(by_age);
  if (!line || by_age.size() < pattern_runs || line->explained < close_fit) return;
  outlook.drifts = true;
  // A rise is taken to go on, and a fall to have ended.
  const double today = by_age.back().x + (line->slope > 0 ? 1 : 0);
  const double lowest = needs_of(outlook.measured).low;
  for (std::size_t at = 0; at < by_age.size(); ++at) {
    move_to(outlook.measured[at], std::max(by_age[at].y + line->slope * (today - by_age[at].x), lowest));
  }
}

// The first run of the newest stretch that lies well above, or well below, all the runs just before it.
const Lesson* start_of_new_level(std::span<const Prospect> runs, std::size_t runs_to_lower) {
  constexpr double step = 1.25;
  Bytes lowest = unlimited;
  Bytes highest;
  for (std::size_t count = 1; count + pattern_runs / 2 <= runs.size(); ++count) {
    const std::size_t first = runs.size() - count;
    lowest = std::min(lowest, runs[first].need);
    highest = std::max(highest, runs[first].need);
    const auto before = runs.first(first).last(std::min(first, pattern_runs));
    const auto was_higher = [&](const Prospect& one) { return one.need > share_of(highest, step); };
    const auto was_lower = [&](const Prospect& one) { return share_of(one.need, step) < lowest; };
    if ((count >= runs_to_lower && std::ranges::all_of(before, was_higher)) ||
        (count >= pattern_runs && std::ranges::all_of(before, was_lower))) {
      return runs[first].run;
    }
  }
  return nullptr;
}

Outlook outlook_of(std::span<const Lesson> lessons, std::optional<Bytes> input) {
  Outlook outlook;
  outlook.measured.reserve(lessons.size());
  for (const Lesson& lesson : lessons) {
    const Prospect prospect{&lesson, lesson.need, lesson.least_request};
    if (lesson.kind == Lesson::Kind::measured) {
      outlook.measured.push_back(prospect);
    } else {
      outlook.bounds.push_back({prospect});
    }
  }
  if (input) move_to_input(outlook, *input);

  Bytes highest;
  for (const Prospect& one : outlook.measured) highest = std::max({highest, one.need, one.least_request});
  for (Bound& bound : outlook.bounds) {
    bound.is_fresh = outlook.measured.empty() || bound.run > outlook.measured.back().run;
    bound.is_explained = bound.need < highest;
  }
  return outlook;
}

}  // namespace

Outlook look_ahead(const Record& record, std::optional<Bytes> input, std::size_t runs_to_lower) {
  std::span<const Lesson> lessons = record.lessons();
  // A workflow that works through ever smaller inputs has not drifted, so runs are compared on one input.
  const auto common_input = input ? input : std::ranges::max(lessons, {}, &Lesson::input).input;
  Outlook outlook = outlook_of(lessons, common_input);
  if (const Lesson* first = start_of_new_level(outlook.measured, runs_to_lower)) {
    lessons = lessons.subspan(static_cast<std::size_t>(first - lessons.data()));
    outlook = outlook_of(lessons, common_input);
  }
  const bool is_comparable = input || !outlook.follows_input;
  if (input != common_input) outlook = outlook_of(lessons, input);
  if (is_comparable) move_to_today(outlook);
  outlook.has_shifted = lessons.size() < record.lessons().size();
  return outlook;
}

}  // namespace cgleash::report
