// What the samples add up to: the need, and how far it can be trusted.
#pragma once

#include "launcher/judge/programs.hpp"
#include "launcher/judge/stalls.hpp"

namespace cgleash {

class Measurements {
 public:
  MemoryFigures& figures;
  Bytes most_files;  // That one process was seen to map.

  Measurements(const LimitFacts& limits, MemoryFigures& so_far)
      : figures(so_far), limits_(limits), estimate_(so_far) {}

  [[nodiscard]] const NeedEstimate& estimate() const { return estimate_; }
  [[nodiscard]] const Sample& last() const { return estimate_.last(); }

  void add(const Sample& sample, Seconds at) {
    const Seconds span = at - std::exchange(sampled_at_, at);
    crawl_.add(last(), sample, span);
    unwritten_before_ = last().unwritten;
    estimate_.add(sample);
    // A cgroup counts its shared memory among the mapped files.
    mapped_ = std::max(mapped_, sample.mapped - (sample.cache ? sample.shared : Bytes{}));

    UnseenSizes unseen = sample.unseen;
    // Polling promises only the peaks that last. A cgroup promises all, and is read often once busy.
    const Seconds long_gap = by_kernel(limits_.enforcement) ? Seconds(0.15) : lasting_peak;
    if (!estimate_.kernel_keeps_peak() && span > long_gap) {
      Bytes& missed = unseen.of(Unseen::between_looks);
      missed = std::max(missed, estimate_.reachable() - sample.need);
    }
    for (std::size_t kind = 0; kind < unseen.size(); ++kind) {
      with_unseen_.at(kind) = std::max(with_unseen_.at(kind), sample.need + unseen.at(kind));
    }
  }

  [[nodiscard]] bool worth_listing_processes(bool is_wanted, bool throttled) const {
    // While an ancestor throttles the job, each file that we open can cost us seconds too.
    constexpr std::int64_t growth_worth_the_wait = 4;
    if (throttled) return last().need >= need_at_listing_ * growth_worth_the_wait;
    // Only the processes show a mapped file that was in the cache already, or a runtime.
    const bool has_changed = last().faulted > faulted_at_listing_ && sampled_at_ - listed_at_ >= Seconds(0.5);
    return is_wanted || estimate_.may_hide_peak() || has_changed;
  }

  void add(const Processes& processes, Decision& decision) {
    listed_at_ = sampled_at_;
    faulted_at_listing_ = last().faulted;
    if (processes.empty()) return;
    runtime_ = {};
    need_at_listing_ = last().need;
    for (const Process& process : processes) {
      const Bytes files = process.status.file + process.status.held() - process.bytes;
      note_runtime(process.runtime, process.bytes, limits_, figures.clues, decision);
      if (process.runtime.kind != Runtime::Kind::none && process.bytes >= runtime_.second) {
        runtime_ = {process.runtime, process.bytes};
      }
      most_files = std::max(most_files, files);
      estimate_.add_high_water(process.status.high_water, files);
    }
  }

  void add_death(const ChildEnded& child) { largest_dead_ = std::max(largest_dead_, child.high_water); }

  // The job has just run out at this limit.
  void add_kill(Bytes limit) {
    estimate_.add_kill(limit);
    // On cgroup v1, the figure for the cache includes buffers, which may be need.
    const Bytes cache = last().cache.value_or(Bytes{}) - last().unseen.of(Unseen::buffers);
    // The disk has gone on writing since the kill, so the sample before counts too.
    const Bytes unwritten = std::min(std::max(last().unwritten, unwritten_before_), cache);
    const Bytes stuck = cache > limit / 2 && estimate_.need() < limit / 2 ? cache : unwritten;
    const bool matters = stuck > std::max(charge_batch(), share_of(limit, noise_share));
    figures.clues.stuck_cache = matters ? std::optional(stuck) : std::nullopt;
  }

  // Brings the figures and the timeline up to date, once all that came with a sample is known.
  void publish(Decision& decision) {
    const Bytes dead = std::exchange(largest_dead_, {});
    estimate_.add_high_water(dead, most_files);
    // Kernels that keep no peak count faults in batches of 32, and 32 huge pages are 64 MiB.
    Bytes& most = with_unseen_.of(Unseen::between_looks);
    if (by_kernel(limits_.enforcement) && !last().peak) most = std::max(most, dead - most_files);
    const Bytes need = estimate_.need();
    mapped_ = std::max(mapped_, dead - std::max(need, estimate_.ceiling()));
    if (!figures.need || need > *figures.need) {
      // A peak that fell between two samples gets a point of its own, with no figure for the cache.
      if (need > last().need) decision.timeline.push_back({sampled_at_, need, std::nullopt, limits_.hard});
      // Growth that no list of processes showed may be the runtime's, and its heap must have room for that.
      note_runtime(runtime_.first, runtime_.second + need - need_at_listing_, limits_, figures.clues,
                   decision);
      figures.need = need;
      figures.shared = estimate_.shared();
    }
    decision.timeline.push_back({sampled_at_, last().need, last().cache, limits_.hard});
    figures.peak = last().peak;
    if (estimate_.kernel_keeps_peak()) figures.peak = std::max(figures.peak, figures.need);
    figures.mapped = std::max({figures.mapped.value_or(Bytes{}), mapped_, most_files});
    figures.recent_need = estimate_.recent();
    figures.last_sample = last();
  }

  // While the job runs, and at the look that finds it cut short: how fast it is climbing toward this limit.
  void note_growth(Bytes limit, bool is_cut_short) {
    constexpr double roomy_share = 0.9;
    constexpr Seconds least_age{2};  // Starting up takes a job this long, at whatever speed it grows.
    if (!is_cut_short && estimate_.recent() < share_of(limit, roomy_share)) roomy_at_ = sampled_at_;
    figures.clues.growth = (1 - roomy_share) * std::max(sampled_at_, least_age) /
                           std::max(sampled_at_ - roomy_at_, Seconds(0.001));
  }

  // For a job that ended by itself: says what may be missing from its need.
  void review(Decision& decision) {
    if (!figures.need) return;
    const Bytes spare = least_spare(*figures.need);
    const bool is_exact = by_kernel(limits_.enforcement) && estimate_.ceiling() <= *figures.need + spare;
    figures.need_is = is_exact && estimate_.doubtful() <= spare ? NeedIs::exact : NeedIs::sampled;
    if (estimate_.doubtful() > spare) {
      decision.warn(quietly,
                    "Up to {} of the need may have been a file that was deleted between two samples.",
                    human(estimate_.doubtful()));
    }
    for (std::size_t index = 0; index < with_unseen_.size(); ++index) {
      const auto kind = static_cast<Unseen>(index);
      const Bytes most = with_unseen_.of(kind);
      if (most <= *figures.need + spare) continue;
      figures.need_is = NeedIs::at_least;
      if (kind == Unseen::shared) figures.clues.with_tmpfs_files = most;
      const bool may_have_passed_limit = limits_.enforcement == Enforcement::poll &&
                                         kind != Unseen::between_looks &&
                                         most > limits_.hard.value_or(unlimited);
      decision.warn(may_have_passed_limit, "The job may have needed {}: {}.",
                    most < unlimited ? "about " + human(most) : "more", why_unseen.at(index));
    }
    figures.clues.files_in_use = crawl_.files_in_use(last(), sampled_at_);
    if (!figures.clues.files_in_use) return;
    figures.need_is = NeedIs::at_least;
    decision.warn(quietly,
                  "The job was slowed by reading the same pages of its mapped files again and again.");
  }

 private:
  static constexpr std::array why_unseen{
      "some of its processes hide their memory",
      "shared memory or tmpfs files that no process touches cannot be counted",
      "the kernel's own memory for it, as for sockets and pipes, cannot be counted",
      "files that are locked in memory cannot be counted",
      "huge pages from hugetlbfs are not counted",
      "it may have had a peak between two samples"};

  const LimitFacts& limits_;
  NeedEstimate estimate_;
  Crawl crawl_;
  UnseenSizes with_unseen_{};  // The most that the need can have been, with each kind.
  Seconds sampled_at_{};
  Seconds listed_at_{};
  Bytes faulted_at_listing_;
  Bytes need_at_listing_;
  std::pair<Runtime, Bytes> runtime_;  // The largest in that list.
  Seconds roomy_at_{};                 // When the job was last well below its limit.
  Bytes mapped_;
  Bytes unwritten_before_;
  Bytes largest_dead_;  // The high-water mark of those that have died since the last publish().
};

}  // namespace cgleash
