// The charts of the page, as inline SVG. Their size does not grow with the number of jobs.
#pragma once

#include <string>

#include "report/summary/summary.hpp"

namespace cgleash::report {

// Each is empty if there is nothing to draw.
std::string need_against_request(const Group& group);
std::string need_against_input(const Group& group);
std::string kills_over_time(const Summary& summary);

// What the group needed and what it left unused, where `longest` GiB-hours fill the width.
std::string usage_bar(const Group& group, double longest);

// "2026-03-02", in UTC.
std::string day_text(Moment moment);

}  // namespace cgleash::report
