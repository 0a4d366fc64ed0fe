#include "judge/measurements.hpp"

#include <utility>

namespace cgleash {
namespace {

// Keeps a process's largest size, if that is among the largest of all.
void rank(Evidence::Ranking& ranking, const Process& process) {
  Process* place = std::ranges::find(ranking, process.pid, &Process::pid);
  if (place == ranking.end() && ranking.full()) --place;
  if (place == ranking.end()) {
    ranking.add(process);
  } else if (is_larger(process, *place)) {
    *place = process;
  }
  std::ranges::sort(ranking, is_larger);
}

}  // namespace

void Measurements::add(const Sample& sample) {
  estimate_.add(sample);
  fresh_ = true;
}

bool Measurements::has_grown() const {
  constexpr double worth_a_new_ranking = 1.05;
  return last().need > share_of(need_at_ranking_, worth_a_new_ranking);
}

bool Measurements::worth_listing_processes(bool throttled) const {
  // While an ancestor throttles the job, each file that we open can cost us seconds too.
  constexpr std::int64_t growth_worth_the_wait = 4;
  if (throttled && evidence_.largest.size() > 0) {
    return last().need >= need_at_ranking_ * growth_worth_the_wait;
  }
  return has_grown() || may_hide_peak();
}

void Measurements::add(const Processes& processes) {
  const bool grown = has_grown();
  // After a kill the old ranking stays, because the largest process may be the one that is gone.
  if (grown && !processes.empty() && evidence_.oom_killed != true) {
    need_at_ranking_ = last().need;
    evidence_.largest.clear();
  }
  for (const Process& process : processes) {
    most_files_ = std::max(most_files_, process.files);
    estimate_.add_high_water(process.high_water, process.files);
    if (grown) rank(evidence_.largest, process);
  }
}

void Measurements::add_death(Process process) {
  process.bytes = process.high_water;
  rank(dead_, process);
}

void Measurements::publish(Seconds at, Actions& actions) {
  if (!std::exchange(fresh_, false)) return;
  for (const Process& dead : dead_) estimate_.add_high_water(dead.high_water, most_files_);
  const Bytes need = estimate_.need().value_or(Bytes{});
  // A large process can live and be killed between two looks.
  for (Process dead : dead_) {
    dead.bytes = std::clamp(dead.high_water - most_files_, Bytes{}, need);
    if (!dead.name.empty()) rank(evidence_.largest, dead);
  }
  dead_.clear();

  const Sample& sample = last();
  const auto hard = evidence_.limits.hard;
  // A peak that fell between two samples gets a point of its own, with no figure for the cache.
  if (need > evidence_.need && need > sample.need) actions.add(TimelinePoint{at, need, std::nullopt, hard});
  actions.add(TimelinePoint{at, sample.need, sample.cache, hard});
  evidence_.need = need;
  evidence_.peak = sample.peak ? std::optional(std::max(*sample.peak, need)) : std::nullopt;
  evidence_.shared = estimate_.shared();
}

}  // namespace cgleash
