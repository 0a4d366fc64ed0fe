// A report as JSON, as a ClassAd and as text.
#pragma once

#include "cgleash/plan.hpp"
#include "cgleash/report.hpp"

namespace cgleash {

std::string render(const Report& report, Format format);
std::string render(const Survey& survey, Format format);

}  // namespace cgleash
