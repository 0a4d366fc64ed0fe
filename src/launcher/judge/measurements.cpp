#include "launcher/judge/measurements.hpp"

#include <fmt/format.h>

#include <utility>

#include "cgleash/advice.hpp"
#include "launcher/judge/words.hpp"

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

void Measurements::add(const Sample& sample, Seconds at) {
  const Seconds span = at - std::exchange(sampled_at_, at);
  crawl_.add(last(), sample, span);
  unwritten_before_ = last().unwritten;
  estimate_.add(sample);
  // A cgroup counts its shared memory among the mapped files.
  mapped_ = std::max(mapped_, sample.mapped - (sample.cache ? sample.shared : Bytes{}));

  UnseenSizes unseen = sample.unseen;
  // Polling promises only the peaks that last. A cgroup promises all, and is looked at often once it is busy.
  const Seconds long_gap = by_kernel(evidence_.enforcement) ? Seconds(0.15) : lasting_peak;
  if (!kernel_keeps_peak() && span > long_gap) {
    Bytes& missed = unseen.of(Unseen::between_looks);
    missed = std::max(missed, estimate_.reachable() - sample.need);
  }
  for (std::size_t kind = 0; kind < unseen.size(); ++kind) {
    with_unseen_.at(kind) = std::max(with_unseen_.at(kind), sample.need + unseen.at(kind));
  }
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
  // Only the processes show a mapped file that was in the cache already, or a runtime.
  const bool has_changed = last().faulted > faulted_at_listing_ && sampled_at_ - listed_at_ >= Seconds(0.5);
  return has_grown() || may_hide_peak() || has_changed || evidence_.largest.size() == 0;
}

void Measurements::add(const Processes& processes) {
  const bool grown = has_grown() || evidence_.largest.size() == 0;
  // After a kill the old ranking stays, because the largest process may be the one that is gone.
  if (grown && !processes.empty() && evidence_.oom_killed != true) {
    need_at_ranking_ = last().need;
    evidence_.largest.clear();
  }
  listed_at_ = sampled_at_;
  faulted_at_listing_ = last().faulted;
  if (!processes.empty()) {
    runtime_ = {};
    need_at_listing_ = last().need;
  }
  for (Process process : processes) {
    // Shared memory that was there before the job is no need, but a file like any other.
    const Bytes not_its_own = std::max(process.shared - last().shared, Bytes{});
    process.bytes = process.bytes - not_its_own;
    process.files += not_its_own;
    note_runtime(process, evidence_);
    if (process.runtime.kind != Runtime::Kind::none && is_larger(process, runtime_)) runtime_ = process;
    most_files_ = std::max(most_files_, process.files);
    estimate_.add_high_water(process.high_water, process.files);
    if (grown) rank(evidence_.largest, process);
  }
}

void Measurements::add_death(Process process) {
  process.bytes = process.high_water;
  rank(dead_, process);
}

void Measurements::add_kill(Bytes limit) {
  estimate_.add_kill(limit);
  // On cgroup v1, the figure for the cache includes buffers, which may be need.
  const Bytes cache = last().cache.value_or(Bytes{}) - last().unseen.of(Unseen::buffers);
  // The disk has gone on writing since the kill, so the sample before counts too.
  const Bytes unwritten = std::min(std::max(last().unwritten, unwritten_before_), cache);
  const Bytes stuck = cache > limit / 2 && estimate_.need() < limit / 2 ? cache : unwritten;
  const bool matters = stuck > std::max(charge_batch(), share_of(limit, noise_share));
  evidence_.clues.stuck_cache = matters ? std::optional(stuck) : std::nullopt;
}

void Measurements::publish(Seconds at, Actions& actions) {
  if (!std::exchange(fresh_, false)) return;
  for (const Process& dead : dead_) {
    estimate_.add_high_water(dead.high_water, most_files_);
    // The kernels that keep no peak count a cgroup's faults in batches of 32. So many huge pages are 64 MiB.
    Bytes& most = with_unseen_.of(Unseen::between_looks);
    if (by_kernel(evidence_.enforcement) && !last().peak) {
      most = std::max(most, dead.high_water - most_files_);
    }
  }
  const Bytes need = estimate_.need().value_or(Bytes{});
  // A large process can live and be killed between two looks.
  for (Process dead : dead_) {
    mapped_ = std::max(mapped_, dead.high_water - std::max(need, estimate_.ceiling()));
    dead.bytes = std::clamp(dead.high_water - most_files_, Bytes{}, need);
    if (!dead.name.empty()) rank(evidence_.largest, dead);
  }
  dead_.clear();

  const Sample& sample = last();
  const auto hard = evidence_.limits.hard;
  // A peak that fell between two samples gets a point of its own, with no figure for the cache.
  if (need > evidence_.need && need > sample.need) actions.add(TimelinePoint{at, need, std::nullopt, hard});
  actions.add(TimelinePoint{at, sample.need, sample.cache, hard});
  if (need > evidence_.need) {
    // Growth that no list of processes showed may be the runtime's, and its heap must have room for that.
    Process grown = runtime_;
    grown.bytes += need - need_at_listing_;
    note_runtime(grown, evidence_);
  }
  evidence_.need = need;
  evidence_.peak = kernel_keeps_peak() ? std::max(sample.peak, evidence_.need) : sample.peak;
  evidence_.shared = estimate_.shared();
  evidence_.mapped = std::max(mapped_, most_files_);
  note_growth(at);
}

void Measurements::note_growth(Seconds at) {
  constexpr double roomy_share = 0.9;
  constexpr Seconds least_age{2};  // Starting up takes a job this long, at whatever speed it grows.
  const auto limit = plan_.on_soft == OnSoft::stop && plan_.soft ? plan_.soft : plan_.hard;
  if (!limit || evidence_.wall) return;
  if (!evidence_.cause && estimate_.recent() < share_of(*limit, roomy_share)) roomy_at_ = at;
  evidence_.clues.growth =
      (1 - roomy_share) * std::max(at, least_age) / std::max(at - roomy_at_, Seconds(0.001));
}

void Measurements::review(Seconds at) {
  if (!evidence_.need) return;
  const Bytes covered = *evidence_.need + least_spare(*evidence_.need);
  evidence_.need_is_exact = by_kernel(evidence_.enforcement) && estimate_.ceiling() <= covered;
  if (estimate_.doubtful() > least_spare(*evidence_.need)) {
    evidence_.need_is_exact = false;
    evidence_.warn(
        {fmt::format("Up to {} of the need may have been a file that was deleted between two samples.",
                     human(estimate_.doubtful())),
         false});
  }
  for (std::size_t kind = 0; kind < with_unseen_.size(); ++kind) {
    const Bytes most = with_unseen_.at(kind);
    if (most <= covered) continue;
    evidence_.need_is_partial = true;
    if (static_cast<Unseen>(kind) == Unseen::shared) evidence_.clues.with_tmpfs_files = most;
    const bool may_have_passed_limit = evidence_.enforcement == Enforcement::poll &&
                                       static_cast<Unseen>(kind) != Unseen::between_looks &&
                                       most > plan_.hard.value_or(unlimited);
    evidence_.warn({describe_unseen(static_cast<Unseen>(kind), most), may_have_passed_limit});
  }
  evidence_.clues.files_in_use = crawl_.files_in_use(last(), at);
  if (evidence_.clues.files_in_use) {
    evidence_.need_is_partial = true;
    evidence_.warn(
        {"The job was slowed by reading the same pages of its mapped files again and again.", false});
  }
}

}  // namespace cgleash
