// The kinds of verdict that matter only after a run.
#pragma once

#include "cgleash/report.hpp"

namespace cgleash {

// Memory ended the job through no fault of its request.
constexpr bool killed_from_outside(Verdict verdict) {
  return verdict == Verdict::outer_limit || verdict == Verdict::host_memory ||
         verdict == Verdict::outside_memory;
}

// It met a limit of cgleash's on something other than memory.
constexpr bool met_other_limit(Verdict verdict) {
  return verdict == Verdict::time_limit || verdict == Verdict::process_limit;
}

}  // namespace cgleash
