#include "launcher/judge/need.hpp"

#include <algorithm>

namespace cgleash {

void NeedEstimate::reach(Bytes need, bool is_certain) {
  if (is_certain) certain_ = std::max(certain_, need);
  recent_[0] = std::max(recent_[0], need);
  if (need <= need_) return;
  need_ = need;
  shared_ = last_.shared;
}

void NeedEstimate::infer(Bytes mark, Bytes reachable, bool is_certain) {
  // What the faults cannot explain was a file. If it was mapped, it made faults too: one for each 64 KiB.
  const std::int64_t pages_without_fault = kibibytes(64).count / page_size().count - 1;
  const Bytes unexplained = std::max(mark - reachable, Bytes{});
  reach(mark - unexplained - (pages_without_fault > 0 ? unexplained / pages_without_fault : Bytes{}),
        is_certain);
}

void NeedEstimate::add(const Sample& sample) {
  const Sample before = last_;
  last_ = sample;
  last_.peak = std::max(sample.peak, before.peak);
  earlier_high_water_ = high_water_;
  most_freed_ = std::max(most_freed_, sample.freed);
  swapped_ = swapped_ || sample.swapped > Bytes{};
  recent_ = {Bytes{}, recent_[0], recent_[1]};
  reach(sample.need);

  const Bytes cache_before = before.cache.value_or(Bytes{});
  const Bytes inflow =
      std::max(sample.cache.value_or(Bytes{}) - cache_before + sample.evicted - before.evicted, Bytes{});
  // A file written and deleted between two samples raises the peak as a spike does, but makes no faults.
  const Bytes peak = kernel_keeps_peak() ? sample.peak.value_or(unlimited) : unlimited;
  reachable_ = std::min(before.need + (sample.faulted - before.faulted), peak);
  const Bytes cache_throughout =
      std::min(cache_before - (sample.evicted - before.evicted), sample.cache.value_or(Bytes{}));
  ceiling_ = std::max(ceiling_, std::min(reachable_, peak - std::max(cache_throughout, Bytes{})));
  if (reachable_ > need_) {
    // This is kept, because a process that is exiting gives its high-water mark only when it is reaped.
    suspected_ = reachable_;
    unseen_files_ = inflow + std::max(before.mapped - sample.mapped, Bytes{});
  }
  if (sample.peak && sample.peak > before.peak) {
    infer(*sample.peak - cache_before - inflow, reachable_, !sample.fault_sizes_vary);
  }
}

bool NeedEstimate::may_hide_peak() const {
  const Bytes known = need_.value_or(Bytes{});
  return reachable_ > known + std::max(share_of(known, noise_share), mebibytes(1));
}

void NeedEstimate::add_high_water(Bytes resident, Bytes files) {
  high_water_ = std::max(high_water_, resident);
  // An older mark may have been made of files that are no longer mapped.
  if (need_ && resident > earlier_high_water_) {
    infer(resident - files - unseen_files_ - most_freed_, suspected_);
  }
}

void NeedEstimate::add_kill(Bytes limit) {
  // The kernel had reclaimed all that it could, so what cache is left was there then, or came later.
  if (last_.cache) reach(std::min(limit, last_.peak.value_or(limit)) - *last_.cache);
}

}  // namespace cgleash
