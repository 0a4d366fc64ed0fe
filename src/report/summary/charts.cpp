#include "report/summary/charts.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <functional>
#include <set>

#include "report/text/layout.hpp"

namespace cgleash::report {
namespace {

// A scatter chart's frame. It is narrow enough for a phone, so its text is never scaled down much.
constexpr double frame_left = 58;
constexpr double frame_right = 296;
constexpr double frame_top = 8;
constexpr double frame_bottom = 168;
constexpr double cell = 5;  // Jobs that are closer than this share a dot.

// Sizes on a scale of doublings, because the needs and requests of one group may differ a thousandfold.
class SizeScale {
 public:
  void include(double bytes) {
    low_ = std::min(low_, std::floor(std::log2(bytes) - 0.1));
    high_ = std::max(high_, std::ceil(std::log2(bytes) + 0.1));
  }

  [[nodiscard]] double share(double bytes) const { return (std::log2(bytes) - low_) / (high_ - low_); }

  [[nodiscard]] std::vector<double> ticks() const {
    constexpr double most_gaps = 4;
    const auto step = static_cast<int>(std::ceil((high_ - low_) / most_gaps));
    std::vector<double> sizes;
    for (auto power = static_cast<int>(low_); power <= high_; power += step) {
      if (power >= 0) sizes.push_back(std::exp2(power));
    }
    return sizes;
  }

 private:
  double low_ = 64;
  double high_ = 0;
};

std::string tick_text(double bytes) {
  return bytes >= 0x1p40 ? fmt::format("{:.0f} TiB", bytes / 0x1p40)
                         : human({static_cast<std::int64_t>(bytes)});
}

class Scatter {
 public:
  using Across = std::function<double(const Sample&)>;  // 0 if the job has no such figure.

  Scatter(const Group& group, Across across, bool same_scales) : group_(group), across_(std::move(across)) {
    for (const Sample& sample : group.samples) {
      if (!is_drawn(sample)) continue;
      ++jobs_;
      x_.include(across_(sample));
      y_.include(need_of(sample));
      if (same_scales) x_.include(need_of(sample));
    }
    if (same_scales) y_ = x_;
  }

  [[nodiscard]] std::string draw(std::string_view across_name, std::string_view guides) const {
    if (jobs_ == 0) return "";
    return fmt::format(
        R"(<svg class="scatter" viewBox="0 0 320 204" role="img" aria-label="Need against {}, of {}">{}{}{})"
        R"(<text x="177" y="200" text-anchor="middle">{}</text></svg>)",
        across_name, count_of(jobs_, "job"), axes(), guides, dots(), across_name);
  }

 private:
  static double need_of(const Sample& sample) { return static_cast<double>(sample.need.count); }
  [[nodiscard]] bool is_drawn(const Sample& sample) const {
    return across_(sample) >= 1 && need_of(sample) >= 1;
  }
  [[nodiscard]] double x_of(double bytes) const {
    return frame_left + x_.share(bytes) * (frame_right - frame_left);
  }
  [[nodiscard]] double y_of(double bytes) const {
    return frame_bottom - y_.share(bytes) * (frame_bottom - frame_top);
  }

  [[nodiscard]] std::string axes() const {
    std::string grid;
    std::string labels;
    for (const double size : y_.ticks()) {
      grid += fmt::format("M{} {:.0f}H{}", frame_left, y_of(size), frame_right);
      labels += fmt::format(R"(<text x="{}" y="{:.0f}" text-anchor="end">{}</text>)", frame_left - 6,
                            y_of(size) + 4, tick_text(size));
    }
    for (const double size : x_.ticks()) {
      grid += fmt::format("M{:.0f} {}V{}", x_of(size), frame_top, frame_bottom);
      labels += fmt::format(R"(<text x="{:.0f}" y="{}" text-anchor="middle">{}</text>)", x_of(size),
                            frame_bottom + 15, tick_text(size));
    }
    return fmt::format(R"(<path class="grid" d="{}"/>{})", grid, labels);
  }

  // A cell's dot stands where its first job does, and is darker the more jobs it has.
  [[nodiscard]] std::string dots() const {
    struct Dot {
      double x = 0;
      double y = 0;
      std::size_t jobs = 0;
    };
    std::map<std::tuple<NeedIs, long, long>, Dot> cells;
    for (const Sample& sample : group_.samples) {
      if (!is_drawn(sample)) continue;
      const Dot dot{x_of(across_(sample)), y_of(need_of(sample))};
      const NeedIs kind = is_lower_bound(sample.need_is) ? sample.need_is : NeedIs::exact;
      // A bound's mark is larger than a dot.
      const double size = kind == NeedIs::exact ? cell : 2 * cell;
      ++cells.try_emplace({kind, std::lround(dot.x / size), std::lround(dot.y / size)}, dot)
            .first->second.jobs;
    }
    std::size_t most = 0;
    for (const auto& [place, dot] : cells) most = std::max(most, dot.jobs);
    std::map<std::string_view, std::string> paths;
    for (const auto& [place, dot] : cells) {
      const NeedIs kind = std::get<0>(place);
      if (kind == NeedIs::more_than) {
        paths["killed"] += fmt::format("M{:.0f} {:.0f}l6 6m0-6l-6 6", dot.x - 3, dot.y - 3);
      } else if (kind == NeedIs::at_least) {
        paths["bound"] += fmt::format("M{:.0f} {:.0f}l3-4 3 4", dot.x - 3, dot.y + 2);
      } else {
        paths[dot.jobs * 10 >= most ? "dots many" : "dots few"] +=
            fmt::format("M{:.0f} {:.0f}h0", dot.x, dot.y);
      }
    }
    std::string marks;
    for (const auto& [kind, path] : paths) marks += fmt::format(R"(<path class="{}" d="{}"/>)", kind, path);
    return marks;
  }

  const Group& group_;
  Across across_;
  SizeScale x_;
  SizeScale y_;
  std::size_t jobs_ = 0;
};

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
  const Scatter scatter(
      group, [](const Sample& sample) { return static_cast<double>(sample.requested.count); }, true);
  return scatter.draw("request", fmt::format(R"(<path class="equal" d="M{} {}L{} {}"/>)", frame_left,
                                             frame_bottom, frame_right, frame_top));
}

std::string need_against_input(const Group& group) {
  return Scatter(
             group, [](const Sample& sample) { return sample.input_bytes; }, false)
      .draw("input size", "");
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
