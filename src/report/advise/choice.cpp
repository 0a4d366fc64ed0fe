#include "report/advise/choice.hpp"

#include <algorithm>
#include <cmath>

#include "cgleash/advice.hpp"

namespace cgleash::report {
namespace {

struct Caution {
  // The spare above a need is a lasting share, and two that shrink with the root of the number of runs.
  double lasting_spare;
  double early_spare;
  double spare_for_spread;  // Times the share of the highest need that the lowest falls short of it.
  Bytes cache;              // For the job's programs and open files.
};

constexpr Caution careful_caution{1.0 / 16, 1.0 / 4, 1.0 / 2, mebibytes(16)};
constexpr Caution thrifty_caution{1.0 / 50, 1.0 / 10, 0, mebibytes(8)};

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

Bytes highest_seen(const std::vector<Prospect>& runs) {
  return std::ranges::max(runs, {}, [](const Prospect& one) { return one.run->high; }).run->high;
}

// Spare is a guess, so it does not lift a request above the user's own while that holds what runs have shown.
Bytes ceiling_by_default(const Outlook& outlook, std::optional<Bytes> usual) {
  const Bytes shown = outlook.follows_input || outlook.drifts
                          ? std::ranges::max(outlook.measured, {}, &Prospect::need).need
                          : highest_seen(outlook.measured);
  return usual && *usual >= shown ? in_whole_mebibytes(*usual) : unlimited;
}

// Cache fills any limit, and peaks may never have come at once. With spare on top, such a figure would raise
// the request with every run.
Bytes ceiling_by_run(const Lesson& run, Bytes highest, double growth) {
  if (!run.may_overstate || !run.requested || *run.requested < run.high) return unlimited;
  return in_whole_mebibytes(times(std::max(*run.requested, highest), growth));
}

std::vector<Demand> demands_of(const Outlook& outlook, std::optional<Bytes> usual, const Caution& caution) {
  const auto& runs = outlook.measured;
  const Bytes seen = highest_seen(runs);
  const Bytes ceiling = ceiling_by_default(outlook, usual);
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
    const Bytes roomy = std::min({round_request(share_of(one.need, 1 + spare) + caution.cache), ceiling,
                                  ceiling_by_run(*one.run, seen, outlook.growth)});
    demands.push_back({std::max(roomy, round_request(one.least_request)),
                       std::max(one.run->wall.count(), 1.0) * freshness});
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

// What a run that sets only a floor calls for. Nothing if that is its request, and the request is unknown.
std::optional<Bytes> floor_of(const Lesson& run, const Question& question, bool is_alone) {
  const auto own = run.requested || !run.has_gap ? run.requested : question.usual_request;
  if (run.has_gap && !own && run.least_request == Bytes{}) return std::nullopt;
  const Bytes request = own.value_or(Bytes{});
  if (run.covers == Covers::until_limit) {
    if (run.least_request > Bytes{}) return run.least_request;
    return std::max(request_above_limit(run.requested ? run.low : std::max(run.low, request), run.high),
                    request);
  }
  // It has shown a need, and no reason to ask for more than it had.
  const Bytes fitting = request_for_need(run.high);
  const bool keeps_request =
      run.has_gap || run.covers == Covers::a_part || (is_alone && run.covers == Covers::until_failure);
  if (request < run.high) return std::max(run.least_request, fitting);
  return std::max(run.least_request, keeps_request ? request : std::min(fitting, request));
}

// A bound can only raise a request, because it adds a floor and leaves the ladder as it is.
void add_floors(Choice& choice, const Question& question, Policy policy) {
  Bytes highest;
  for (const Prospect& one : choice.outlook.measured) {
    highest = std::max({highest, std::min(one.need, choice.ladder.back()), one.least_request});
  }
  bool has_footing = !choice.ladder.empty();
  for (const auto& [run, share, is_fresh] : choice.outlook.bounds) {
    const auto request = floor_of(*run, question, choice.ladder.empty());
    const bool is_kill = run->covers == Covers::until_limit;
    choice.is_blind = choice.is_blind || !request;
    has_footing = has_footing || is_kill || run->succeeded() || run->has_gap ||
                  (run->covers == Covers::until_failure && run->requested);
    // A measured need is above it: most likely that of the same job's next attempt.
    const Bytes need = share_of(is_kill ? run->low : run->high, share);
    const bool is_explained = need < highest && !run->has_gap;
    // The ladder already has a rung above such a run. A killed job that still awaits its retry must get it.
    if (!request || (is_explained && !(is_fresh && is_kill))) continue;
    const auto above = std::ranges::upper_bound(choice.ladder, need);
    const bool is_on_ladder = is_explained && above != choice.ladder.end();
    choice.floors.push_back({.run = run,
                             .request = is_on_ladder ? *above : in_whole_mebibytes(share_of(*request, share)),
                             .from_attempt = policy == Policy::careful || is_fresh || run->has_gap ? 1U : 2U,
                             .is_on_ladder = is_on_ladder});
  }
  // What stopped early, and has no request to keep, says nothing of how much is enough.
  if (!has_footing) choice.floors.clear();
}

// One run may have done none of the real work, so each measured run only halves the usual request.
Bytes step_down(Bytes usual, const Record& record) {
  const auto runs = std::ranges::count_if(record.lessons(), &Lesson::is_measured);
  return in_whole_mebibytes(share_of(usual, std::exp2(-static_cast<double>(runs))));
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

Choice choose_requests(const Record& record, const Question& question, Policy policy,
                       const Experience& others) {
  const bool is_careful = policy == Policy::careful;
  Choice choice{.outlook = look_ahead(record, question.input, policy)};
  auto& ladder = choice.ladder;
  const Bytes usual = in_whole_mebibytes(question.usual_request.value_or(Bytes{}));
  if (!choice.outlook.measured.empty()) {
    const auto demands =
        demands_of(choice.outlook, question.usual_request, is_careful ? careful_caution : thrifty_caution);
    const Bytes highest = std::ranges::max(demands, {}, &Demand::request).request;
    ladder = is_careful ? std::vector{std::max(highest, step_down(usual, record))} : cheapest_ladder(demands);
    // Far beyond the inputs seen, the user's own request stands, as far as the input can explain it.
    if (is_careful && choice.outlook.is_guess) {
      const Bytes in_proportion = times(highest_seen(choice.outlook.measured), choice.outlook.growth);
      ladder = {std::max(ladder.back(), std::min(usual, round_request(in_proportion)))};
    }
    choice.leaves_default = ladder.back() > highest;
  } else if (usual > Bytes{}) {
    ladder =
        is_careful ? std::vector{usual} : cheapest_ladder(demands_like_others(others.shares_used(), usual));
  }
  if (question.has_one_retry && ladder.size() > 2) ladder = {ladder.front(), ladder.back()};
  add_floors(choice, question, policy);

  if (choice.has_advice() && question.least > choice.request(1)) {
    std::erase_if(ladder, [&](Bytes rung) { return rung <= question.least; });
    ladder.insert(ladder.begin(), question.least);
  }
  return choice;
}

}  // namespace cgleash::report
