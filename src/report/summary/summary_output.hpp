// The forms of a summary, and the words and charts that they are made of.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "report/summary/summary.hpp"
#include "report/text/layout.hpp"

namespace cgleash::report {

// `wide` adds run time, CPU efficiency, kills and what those cost.
std::string summary_table(const Summary& summary, bool wide, Palette palette);
std::string summary_csv(const Summary& summary, bool wide);
std::string summary_json(const Summary& summary, bool wide);

// One HTML file that loads nothing. Its size is bounded, however many jobs, groups and hosts there are.
std::string summary_page(const Summary& summary);

// For node_exporter's textfile collector. It has fewer than 2,000 series.
std::string summary_prometheus(const Summary& summary);

// Printable text.
struct Recommendation {
  std::string what;
  std::string why;
};

// Up to three, the most pressing first.
std::vector<Recommendation> most_worth_doing(const Summary& summary);

// Inline SVG, whose size does not grow with the number of jobs. Empty if there is nothing to draw.
std::string need_against_request(const Group& group);
std::string need_against_input(const Group& group);
std::string kills_over_time(const Summary& summary);

// What the group needed and what it left unused, where `longest` GiB-hours fill the width.
std::string usage_bar(const Group& group, double longest);

// "2026-03-02", in UTC.
std::string day_text(Moment moment);

// Memory times time.
struct UsageUnit {
  std::string_view name;
  double in_gib_hour = 1;

  // The largest unit in which this figure shows.
  static UsageUnit for_figure(double gib_hours);

  // One for all the columns that are shown, so that their figures can be compared.
  static UsageUnit for_groups(const Summary& summary, bool with_lost);

  // "35.9", "0.0012", or "-" for nothing.
  [[nodiscard]] std::string number(std::optional<double> gib_hours) const;

  // "35.9 GiB-h", "6,300 GiB-h", "0" or "-".
  [[nodiscard]] std::string text(std::optional<double> gib_hours) const;
};

// For prose, in a unit of its own: "120 MiB-s", "1.2 million GiB-h".
std::string usage_text(std::optional<double> gib_hours);

// "python3 call.py (4% of the run)", or "-".
std::string peak_step_text(const Group& group);

// Printable, and no wider than `most` columns.
std::string group_text(std::string_view name, std::size_t most);

constexpr std::string_view killing_hosts_mean =
    "Their memory, or a limit above the jobs' own, ran out. Larger requests will not help.";
constexpr std::string_view suspect_hosts_mean =
    "Jobs of several kinds die there far more often than elsewhere. The scheduler does not record which "
    "limit killed them; the host's kernel log does. Those kills do not raise the advice.";

std::string undated_note(const Summary& summary);
std::string gaps_note(const Summary& summary);

// What a reader must know to trust the figures.
std::vector<std::string> caveats(const Summary& summary);

}  // namespace cgleash::report
