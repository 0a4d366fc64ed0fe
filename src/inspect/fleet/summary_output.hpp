// A summary for people, spreadsheets and programs.
#pragma once

#include <string>

#include "inspect/fleet/summary.hpp"
#include "inspect/text/layout.hpp"

namespace cgleash::inspect {

std::string summary_table(const Summary& summary, Palette palette);
std::string summary_csv(const Summary& summary);
std::string summary_json(const Summary& summary);

}  // namespace cgleash::inspect
