// The most memory that a job needed, between samples too. Each source gives a figure that the need reached
// at some moment, so the estimate is the highest of them. Beside it runs the most that it can have been.
#pragma once

#include "launcher/judge/evidence.hpp"

namespace cgleash {

constexpr double noise_share = 0.02;  // Two readings of one amount differ by less than this share of it.
constexpr Seconds lasting_peak{1};    // Polling finds a peak this long, or says that it may not have.

inline Bytes noise_at(Bytes size) { return std::max(share_of(size, noise_share), mebibytes(1)); }

class NeedEstimate {
 public:
  explicit NeedEstimate(const MemoryFigures& so_far = {})
      : need_(so_far.need.value_or(Bytes{})), recent_{so_far.recent_need}, last_(so_far.last_sample) {}

  void add(const Sample& sample) {
    const Sample before = std::exchange(last_, sample);
    const Bytes peak_before = before.peak.value_or(Bytes{});
    if (before.peak) last_.peak = std::max(sample.peak.value_or(Bytes{}), peak_before);
    earlier_high_water_ = high_water_;
    most_freed_ = std::max(most_freed_, sample.freed);
    swapped_ = swapped_ || sample.swapped > Bytes{};
    recent_ = {Bytes{}, recent_[0], recent_[1]};
    reach(sample.need);

    const Bytes cache = sample.cache.value_or(Bytes{});
    const Bytes cache_before = before.cache.value_or(Bytes{});
    const Bytes evicted = sample.evicted - before.evicted;
    const Bytes inflow = not_negative(cache - cache_before + evicted);
    // A file written and deleted between two samples raises the peak as a spike does, but makes no faults.
    const Bytes peak = kernel_keeps_peak() ? sample.peak.value_or(unlimited) : unlimited;
    reachable_ = std::min(before.need + (sample.faulted - before.faulted), peak);
    const Bytes cache_throughout = not_negative(std::min(cache_before - evicted, cache));
    ceiling_ = std::max(ceiling_, std::min(reachable_, peak - cache_throughout));
    if (reachable_ > need_) {
      // This is kept, because a process that is exiting gives its high-water mark only when it is reaped.
      suspected_ = reachable_;
      unseen_files_ = inflow + not_negative(before.mapped - sample.mapped);
    }
    if (sample.peak && *sample.peak > peak_before) {
      infer(*sample.peak - cache_before - inflow, reachable_, !sample.fault_sizes_vary);
    }
  }

  // The highest resident size that one process has had, and the file pages that it was last seen to map.
  void add_high_water(Bytes resident, Bytes files) {
    high_water_ = std::max(high_water_, resident);
    // An older mark may have been made of files that are no longer mapped.
    if (resident > earlier_high_water_) infer(resident - files - unseen_files_ - most_freed_, suspected_);
  }

  // The job has just run out at this limit.
  void add_kill(Bytes limit) {
    // The kernel had reclaimed all that it could, so what cache is left was there then, or came later.
    if (last_.cache) reach(std::min(limit, last_.peak.value_or(limit)) - *last_.cache);
  }

  [[nodiscard]] Bytes need() const { return need_; }
  [[nodiscard]] Bytes shared() const { return shared_; }  // When the need was highest.
  [[nodiscard]] const Sample& last() const { return last_; }
  [[nodiscard]] Bytes recent() const { return std::ranges::max(recent_); }

  // Upper bounds on what can be counted: since the sample before, and ever.
  [[nodiscard]] Bytes reachable() const { return reachable_; }
  [[nodiscard]] Bytes ceiling() const { return ceiling_; }
  [[nodiscard]] bool may_hide_peak() const { return reachable_ > need_ + noise_at(need_); }

  // The part of the need that may have been a file, written and deleted between two samples.
  [[nodiscard]] Bytes doubtful() const { return need_ - certain_; }

  // A cgroup's peak leaves out what is swapped.
  [[nodiscard]] bool kernel_keeps_peak() const { return last_.peak && !swapped_; }

 private:
  void reach(Bytes need, bool is_certain = true) {
    if (is_certain) certain_ = std::max(certain_, need);
    recent_[0] = std::max(recent_[0], need);
    if (need > need_) shared_ = last_.shared;
    need_ = std::max(need_, need);
  }

  // What the faults cannot explain was a file. If it was mapped, it made faults too: one for each 64 KiB.
  void infer(Bytes mark, Bytes reachable, bool is_certain = true) {
    const std::int64_t pages_without_fault = kibibytes(64).count / page_size().count - 1;
    const Bytes unexplained = not_negative(mark - reachable);
    reach(mark - unexplained - (pages_without_fault > 0 ? unexplained / pages_without_fault : Bytes{}),
          is_certain);
  }

  Bytes need_;
  std::array<Bytes, 3> recent_{};  // The need in each of the last intervals.
  Bytes certain_;
  Bytes ceiling_;
  bool swapped_ = false;
  Bytes shared_;
  Sample last_;
  Bytes most_freed_;
  Bytes high_water_;
  Bytes earlier_high_water_;
  Bytes reachable_;     // The most that the need can have been since the sample before.
  Bytes suspected_;     // The same, for the last interval that could hide a new peak.
  Bytes unseen_files_;  // The most file pages that can have been mapped and dropped again in that time.
};

// The need of the enclosing cgroups that have a limit. On Linux 7.2, while only one cgroup below another is
// busy, memory.stat of the upper one can stand still for 2 s. Its total and its events never do, so they give
// that away. Nor do the statistics of the lowest cgroups.
class OuterNeeds {
 public:
  Ancestors read(const Snapshot& now) {
    Ancestors ancestors = now.ancestors();
    for (Ancestor& one : ancestors.all) {
      if (one.bound() >= unlimited || one.is_hidden) continue;
      one.need = sample(one.level, now).value_or(Sample{}).need;
    }
    return ancestors;
  }

  std::optional<Sample> sample(std::size_t level, const Snapshot& now) {
    auto found = now.read.sample_above(level);
    if (!found || !found->totals) return found;
    Sample& own = *found;
    const auto [least, most] = std::ranges::minmax(*own.totals);
    const Bytes listed = own.need + own.cache.value_or(Bytes{});
    const Bytes usual_lag = charge_batch() * now.cores();
    // At its limit the total stays as it is, while the need takes the place of the cache.
    const std::int64_t hits = own.hard_hits + own.soft_hits;
    auto& [activity, hits_then] = last_change_.at(level);
    if (activity != own.faulted + own.evicted) last_change_.at(level) = {own.faulted + own.evicted, hits};
    if (listed >= least - usual_lag && listed <= most + usual_lag && hits == hits_then) return own;
    // Jobs that have ended may have left files in tmpfs, which are in no cgroup below.
    const Sample leaves = now.read.sum_of_leaves(level).value_or(own);
    own.need = leaves.need + not_negative(own.shared - leaves.shared);
    return own;
  }

 private:
  // The statistics' totals when they last moved, and the events at that time.
  std::array<std::pair<Bytes, std::int64_t>, most_ancestors> last_change_{};
};

}  // namespace cgleash
