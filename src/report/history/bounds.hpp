// What one run shows of the memory that its job takes. Every source is brought into this form, and
// advise/choice.hpp turns it into a request.
#pragma once

#include <cstdint>

#include "cgleash/units.hpp"

namespace cgleash::report {

enum class Covers : std::uint8_t {
  all,            // The whole of a run that succeeded.
  a_part,         // It ran to its end, but some of its memory was not seen.
  until_limit,    // Its request was too small: it was killed, crawled, or filled its heap.
  until_failure,  // It failed for another reason, perhaps before it had shown its need.
  a_moment,       // It was ended from outside, still runs, or was too brief to be sampled.
};

// Sizes are for each node, and include mapped files.
struct Bounds {
  // What it covers took at least `low` and at most `high`. At a limit, `low` is that limit.
  Bytes low;
  Bytes high;
  // The launcher's advice, where it knows more than the figures: of a heap, steps or a crawl. Otherwise 0.
  Bytes least_request;
  Covers covers = Covers::all;
  bool may_overstate = false;  // The figures may count cache, or add up peaks that came at different times.
  bool has_gap = false;        // The record lacks something, so the run's own request must stand.
  bool has_order = true;       // Something tells which runs came before it.
};

}  // namespace cgleash::report
