// The rising requests that would have reserved least for some runs, if each were retried until it fitted.
#include <algorithm>
#include <limits>

#include "report/advise/choice.hpp"

namespace cgleash::report {
namespace {

struct Rung {
  Bytes request;
  double weight_from_here = 0;  // Of the demands that no lower rung fits.
  double cost_from_here = 0;    // Theirs, on the cheapest way up.
  std::size_t first_try = 0;    // The rung that this way starts at.
};

// A retry also waits in the queue again. That is priced as a quarter of a typical job.
double cost_of_retry(const std::vector<Demand>& demands) {
  double reserved = 0;
  double weights = 0;
  for (const auto& [request, weight] : demands) {
    reserved += static_cast<double>(request.count) * weight;
    weights += weight;
  }
  return reserved / weights / 4;
}

}  // namespace

std::vector<Bytes> cheapest_ladder(std::vector<Demand> demands) {
  const double retry_cost = cost_of_retry(demands);
  // From the top down, after one that no demand reaches.
  std::ranges::sort(demands, std::greater(), &Demand::request);
  std::vector<Rung> rungs(1);
  for (const auto& [request, weight] : demands) {
    if (request != rungs.back().request) rungs.push_back({request, rungs.back().weight_from_here});
    rungs.back().weight_from_here += weight;
  }

  for (std::size_t at = 1; at < rungs.size(); ++at) {
    Rung& rung = rungs[at];
    rung.cost_from_here = std::numeric_limits<double>::infinity();
    for (std::size_t tried = 1; tried <= at; ++tried) {
      const Rung& above = rungs[tried - 1];
      const auto size = static_cast<double>(rungs[tried].request.count);
      const double failing = above.weight_from_here;
      const double cost = size * (rung.weight_from_here - failing) +
                          (size * time_to_fail + retry_cost) * failing + above.cost_from_here;
      if (cost >= rung.cost_from_here) continue;
      rung.cost_from_here = cost;
      rung.first_try = tried;
    }
  }

  std::vector<Bytes> ladder;
  for (std::size_t at = rungs.size() - 1; at > 0; at = rungs[at].first_try - 1) {
    ladder.push_back(rungs[rungs[at].first_try].request);
  }
  return ladder;
}

}  // namespace cgleash::report
