// What a report's table of programs says of the job's peak.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "cgleash/report.hpp"

namespace cgleash::report {

struct PeakSteps {
  std::vector<std::string> names;  // The largest at that moment, and any other with a fifth of the need.
  Bytes largest;                   // What the first of them held then.
  double share_of_run = 1;         // For which the first of them ran.
  bool is_sure = false;            // The peak was seen, and programs held most of it.

  [[nodiscard]] std::string in_words() const;  // "bwa mem and samtools sort".
};

std::optional<PeakSteps> peak_steps(const Report& report);

// Without the gaps between its runs.
Seconds running_time(const Program& program);

// A sentence or two, such as "python3 call.py set the peak, for 4% of the run." Not yet printable.
std::string describe_peak(const Report& report);

}  // namespace cgleash::report
