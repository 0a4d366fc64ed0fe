// The forms of a summary, and the parts of its page.
#pragma once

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

}  // namespace cgleash::report
