// What to ask for next time.
#pragma once

#include "model/report.hpp"

namespace cgleash {

// A round request that holds this need, with room for the cache that keeps a job fast.
Bytes request_for_need(Bytes need);

// A round request for a job whose need is only known to be more than this limit.
Bytes request_above_limit(Bytes limit);

// For a job that asked too little, the limit that ended it.
std::optional<Bytes> limit_reached(const Report& report);

// Whether the measured need is all that the job wanted, and not only a lower bound.
bool showed_its_need(const Report& report);

std::optional<Advice> advise(const Report& report);

}  // namespace cgleash
