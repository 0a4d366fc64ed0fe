// A report as JSON, as a ClassAd and as text.
#pragma once

#include "model/plan.hpp"
#include "model/report.hpp"

namespace cgleash {

std::string render(const Report& report, Format format);
std::string render(const Survey& survey, Format format);

}  // namespace cgleash
