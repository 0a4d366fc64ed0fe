// One report, for a terminal.
#pragma once

#include <cstddef>
#include <string>

#include "cgleash/report.hpp"
#include "report/read/timeline.hpp"
#include "report/text/layout.hpp"

namespace cgleash::report {

// What the report cannot say by itself. Each may be empty.
struct Context {
  std::string whole_job;
  std::string liveness;
};

// The timeline may be empty.
std::string show(const Report& report, const Timeline& timeline, Palette palette,
                 const Context& context = {});

// The highest need in each of `cells` equal stretches of time, scaled to the highest of all,
// and blank where none was measured. Empty if none was at all.
std::string sparkline(const Timeline& timeline, std::size_t cells);

}  // namespace cgleash::report
