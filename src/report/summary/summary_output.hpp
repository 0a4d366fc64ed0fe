// A summary for a terminal, spreadsheets and programs.
#pragma once

#include <string>

#include "report/summary/summary.hpp"
#include "report/text/layout.hpp"

namespace cgleash::report {

// `wide` adds run time, CPU efficiency, kills and what those cost.
std::string summary_table(const Summary& summary, bool wide, Palette palette);
std::string summary_csv(const Summary& summary, bool wide);
std::string summary_json(const Summary& summary, bool wide);

}  // namespace cgleash::report
