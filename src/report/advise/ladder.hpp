// The rising requests that would have reserved least for some runs, if each were retried until it fitted.
#pragma once

#include <vector>

#include "cgleash/units.hpp"

namespace cgleash::report {

// An attempt that is too small is taken to hold its request for this share of the job's time.
constexpr double time_to_fail = 0.5;

struct Demand {
  Bytes request;  // The least that it fits in.
  double weight = 1;
};

// The last request fits them all.
std::vector<Bytes> cheapest_ladder(std::vector<Demand> demands);

}  // namespace cgleash::report
