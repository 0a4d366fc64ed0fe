#include "report/advise/choice.hpp"

#include <algorithm>
#include <cmath>

#include "cgleash/advice.hpp"
#include "report/advise/ladder.hpp"
#include "report/read/figures.hpp"

namespace cgleash::report {
namespace {

struct Caution {
  // The spare above a need is a lasting share, and two that shrink with the root of the number of runs.
  double lasting_spare;
  double early_spare;
  double spare_for_spread;  // Times the share of the highest need that the lowest falls short of it.
  Bytes cache;              // For the job's programs and open files.
  std::size_t runs_to_lower;
};

constexpr Caution careful_caution{1.0 / 16, 1.0 / 4, 1.0 / 2, mebibytes(16), 20};
constexpr Caution thrifty_caution{1.0 / 50, 1.0 / 10, 0, mebibytes(8), 10};

Bytes in_whole_mebibytes(Bytes size) { return std::min(mebibytes(whole_mebibytes(size)), unlimited); }

// 32 steps to each doubling waste about 1%. Similar jobs then ask the same, so a scheduler matches them once.
Bytes round_request(Bytes size) { return std::min(round_up_in_steps(size, 32, mebibytes(1)), unlimited); }

// A job that was killed twice is far from all that is known, so from then on its request doubles.
Bytes after_kills(Bytes request, std::size_t kills) {
  for (std::size_t kill = 1; kill <= kills && request > Bytes{} && request < unlimited; ++kill) {
    request = round_request(share_of(request, kill == 1 ? growth_after_kill : 2));
  }
  return request;
}

std::vector<Demand> demands_of(const std::vector<Prospect>& runs, const Caution& caution) {
  constexpr double runs_to_halve_weight = remembered_runs / 4.0;
  const auto [lowest, highest] = std::ranges::minmax(runs, {}, &Prospect::need);
  const double spread = 1 - ratio(lowest.need, std::max(highest.need, Bytes{1}));
  const double spare = caution.lasting_spare + (caution.early_spare + caution.spare_for_spread * spread) /
                                                   std::sqrt(static_cast<double>(runs.size()));
  const double ageing = std::exp2(1 / runs_to_halve_weight);
  std::vector<Demand> demands;
  demands.reserve(runs.size());
  double freshness = 1;
  for (const Prospect& one : runs) {
    const Bytes request = std::max(share_of(one.need, 1 + spare) + caution.cache, one.least_request);
    demands.push_back({round_request(request), std::max(one.run->wall.count(), 1.0) * freshness});
    freshness *= ageing;
  }
  return demands;
}

// For a label that nothing is known of: it may use its request as any other label does, or all of it.
std::vector<Demand> demands_like_others(const std::vector<double>& shares, Bytes usual) {
  constexpr std::size_t fewest_labels = 3;
  constexpr double spare = 1.0 / 4;
  constexpr double least_share = 1.0 / 16;  // The first labels to end are the lightest.
  std::vector<Demand> demands{{usual}};
  if (shares.size() < fewest_labels) return demands;
  for (const double share : shares) {
    const Bytes request = share_of(usual, std::clamp(share * (1 + spare), least_share, 1.0));
    demands.push_back({std::min(round_request(request), usual)});
  }
  return demands;
}

// A bound can only raise a request, because it adds a floor and leaves the ladder as it is.
void add_floors(Choice& choice, Policy policy) {
  for (const Bound& bound : choice.outlook.bounds) {
    // The ladder already has a rung above an explained kill. A job that still awaits its retry must get it.
    if (bound.is_explained && (!bound.is_fresh || bound.run->succeeded())) continue;
    const auto above = std::ranges::upper_bound(choice.ladder, bound.need);
    const bool is_on_ladder = bound.is_explained && above != choice.ladder.end();
    choice.floors.push_back({.run = bound.run,
                             .request = is_on_ladder ? *above : in_whole_mebibytes(bound.least_request),
                             .from_attempt = policy == Policy::careful || bound.is_fresh ? 1U : 2U,
                             .is_on_ladder = is_on_ladder});
  }
}

Bytes on_ladder(const std::vector<Bytes>& ladder, std::size_t attempt) {
  const std::size_t rung = std::min(attempt, ladder.size());
  return rung == 0 ? Bytes{} : after_kills(ladder[rung - 1], attempt - rung);
}

}  // namespace

Bytes Floor::at(std::size_t attempt) const {
  if (attempt < from_attempt) return {};
  if (!is_on_ladder) return after_kills(request, attempt - from_attempt);
  // The killed job's own retry needs no more than this rung. It rises only so that no request repeats.
  return std::min(request + mebibytes(1) * static_cast<std::int64_t>(attempt - from_attempt), unlimited);
}

Bytes Choice::request(std::size_t attempt) const {
  Bytes request = std::max(on_ladder(ladder, attempt), mebibytes(1));
  for (const Floor& floor : floors) request = std::max(request, floor.at(attempt));
  return request;
}

const Lesson* Choice::raised_by(std::size_t attempt) const {
  const Bytes chosen = request(attempt);
  const auto floor = std::ranges::find(floors, chosen, [&](const Floor& one) { return one.at(attempt); });
  return floor == floors.end() || chosen == on_ladder(ladder, attempt) ? nullptr : floor->run;
}

std::optional<Choice> choose_requests(const Experience& experience, const Question& question, Policy policy) {
  const bool is_careful = policy == Policy::careful;
  const Caution& caution = is_careful ? careful_caution : thrifty_caution;
  Choice choice;
  if (const auto found = experience.records().find(question.label); found != experience.records().end()) {
    choice.outlook = look_ahead(found->second, question.input, caution.runs_to_lower);
  } else if (!question.usual_request) {
    return std::nullopt;
  }

  if (!choice.outlook.measured.empty()) {
    const auto demands = demands_of(choice.outlook.measured, caution);
    choice.ladder = is_careful ? std::vector{std::ranges::max(demands, {}, &Demand::request).request}
                               : cheapest_ladder(demands);
  } else if (question.usual_request) {
    const Bytes usual = in_whole_mebibytes(std::max(*question.usual_request, Bytes{1}));
    choice.ladder = is_careful ? std::vector{usual}
                               : cheapest_ladder(demands_like_others(experience.shares_used(), usual));
  }
  add_floors(choice, policy);
  return choice;
}

}  // namespace cgleash::report
