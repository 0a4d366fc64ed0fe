// What a report proves about the memory that its job needs.
#pragma once

#include <optional>
#include <string>

#include "cgleash/advice.hpp"

namespace cgleash::report {

struct Need {
  Bytes bytes;
  NeedIs is = NeedIs::exact;

  friend bool operator==(const Need&, const Need&) = default;
};

// A job that was ended at its limit needs more than that limit, whatever was sampled.
// One that was cut short, or still runs, needs at least what was seen.
std::optional<Need> need_of(const Report& report);

// The same for all that ran in its allocation on this node, if that was measured.
std::optional<Need> allocation_need_of(const Report& report);

// It stops at `unlimited`.
inline Bytes times(Bytes size, double factor) { return Amount{100 * factor}.of(size); }

// A round request for a job whose need is only known to be more than this limit. A scheduler's sample above
// the limit may hold cache, so it gets only the usual spare.
inline Bytes request_above_limit(Bytes limit, std::optional<Bytes> sample = {}) {
  return std::max(round_up(share_of(limit, growth_after_kill)), sample ? request_for_need(*sample) : Bytes{});
}

// "40 MiB", ">= 40 MiB", "> 64 MiB", or "-" for nothing.
std::string need_text(const std::optional<Need>& need);

// "40 MiB", "40 MiB, sampled", "at least 40 MiB", "more than 64 MiB".
std::string in_words(Need need);

}  // namespace cgleash::report
