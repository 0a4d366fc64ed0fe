// The kernel cannot drop cache that the disk has yet to take, and kills a job that fits instead of waiting
// for a slow one. While there is such cache, memory.high just below the limit makes the job wait.
#pragma once

#include <utility>

#include "launcher/model/observation.hpp"

namespace cgleash {

class WriteBrake {
 public:
  [[nodiscard]] Bytes brake() const { return brake_; }

  void apply(const Sample& sample, Bytes limit) {
    constexpr std::int64_t most_refaults = 256;  // A job that crawls under memory.high has more.
    const Bytes refaulted = sample.refaulted.value_or(Bytes{});
    const bool lacks_room_for_files = refaulted - refaulted_ > page_size() * most_refaults &&
                                      sample.unwritten * 2 < sample.cache.value_or(Bytes{});
    refaulted_ = refaulted;
    if (sample.unwritten < std::max(charge_batch(), limit / 64) || lacks_room_for_files) {
      brake_ = unlimited;
      return;
    }
    // Node.js sizes its heap from memory.high too, so it is kept high until there is danger. At a tenth above
    // it, the kernel lets a process take under 1 MB a second.
    const bool is_crowded = sample.need + sample.unwritten > limit * 3 / 4;
    const Bytes lowest = std::min(brake_below(limit), is_crowded ? limit * 9 / 10 : limit);
    // It stays above the need, which no wait would bring down.
    const Bytes wanted = std::max(lowest, sample.need + (limit - sample.need) / 3);
    const Bytes change = std::max(wanted, brake_) - std::min(wanted, brake_);
    if (change > (limit - sample.need) / 16) brake_ = whole_pages(wanted);
  }

 private:
  Bytes brake_ = unlimited;
  Bytes refaulted_;
};

}  // namespace cgleash
