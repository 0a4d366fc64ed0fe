// What to ask for next time.
#pragma once

#include "cgleash/report.hpp"
#include "launcher/model/evidence.hpp"

namespace cgleash {

constexpr double growth_after_kill = 1.5;

// A round request that holds this need, with room for the mapped files and the cache that keep a job fast.
Bytes request_for_need(Bytes need, Bytes mapped = {});

// A need may be this much above its figure, and still fit the advice.
Bytes least_spare(Bytes need);

// A round request for a job whose need is only known to be more than this limit.
Bytes request_above_limit(Bytes limit);

// For a job that asked too little, the limit that ended it.
std::optional<Bytes> limit_reached(const Report& report);

// What the figure of the need is, given what it would be for a job that succeeded.
NeedIs classify_need(const Report& report, NeedIs at_best);

std::optional<Advice> advise(const Report& report, const Clues& clues = {});

}  // namespace cgleash
