// What to ask for next time.
#pragma once

#include <optional>
#include <string>

#include "cgleash/enclosure/limits.hpp"
#include "cgleash/judge/facts.hpp"
#include "cgleash/judge/verdict.hpp"

namespace cgleash {

struct Advice {
  Bytes request;
  std::string text;
};

// A round request that holds this need, with room for the cache that keeps a job fast.
Bytes request_for_need(Bytes need);

// A round request for a job whose need is only known to be more than this limit.
Bytes request_above_limit(Bytes limit);

// For a job that asked too little, the limit that ended it.
std::optional<Bytes> limit_reached(Verdict verdict, const Limits& limits);

// Whether the measured need is all that the job wanted, and not only a lower bound.
bool showed_its_need(Verdict verdict, const MemoryFacts& memory);

std::optional<Advice> advise(Verdict verdict, const JobFacts& job, const Limits& limits,
                             const MemoryFacts& memory);

}  // namespace cgleash
