// The uses of memory.high, at which the kernel holds a job back and wakes us.
#pragma once

#include "launcher/judge/evidence.hpp"

namespace cgleash {

constexpr std::int64_t most_refaulted_pages = 256;  // A job that crawls under memory.high has more.

// Whether the job's need has come to the brake.
inline bool has_reached(const Sample& sample, Bytes brake) {
  // The statistics lag this far behind the charge that the kernel compares with the limit.
  constexpr double lag_share = 1.0 / 32;
  const Bytes lag = sample.soft_hits == 0 ? Bytes{} : std::min(share_of(brake, lag_share), mebibytes(1));
  return sample.need >= brake - lag;
}

// One of these two held in every job that was measured to crawl, and neither in one that streams files.
inline bool is_slowed(const Sample& sample, Bytes brake) {
  constexpr double least_cache_share = 0.1;
  return sample.soft_hits > 0 && (sample.cache.value_or(Bytes{}) < share_of(brake, least_cache_share) ||
                                  sample.refaulted.value_or(Bytes{}) > page_size() * most_refaulted_pages);
}

// With swap off, a job that the kernel holds at memory.high crawls for ever. So for the soft limit that
// setting serves only to wake us, and is lifted as soon as the job reaches it or is slowed by it.
struct SoftLimit {
  Bytes limit = unlimited;
  Bytes brake = limit;
  std::optional<Seconds> reached_at;

  // True when the job first reaches it.
  bool add(const Sample& sample, Seconds at) {
    const bool is_new = !reached_at && has_reached(sample, limit);
    if (is_new) reached_at = at;
    if (is_new || is_slowed(sample, limit)) brake = unlimited;
    return is_new;
  }
};

// The kernel cannot drop cache that the disk has yet to take, and kills a job that fits instead of waiting
// for a slow one. While there is such cache, memory.high just below the limit makes the job wait.
struct WriteBrake {
  Bytes brake = unlimited;
  Bytes refaulted;

  void add(const Sample& sample, Bytes limit) {
    const Bytes before = std::exchange(refaulted, sample.refaulted.value_or(Bytes{}));
    const bool lacks_room_for_files = refaulted - before > page_size() * most_refaulted_pages &&
                                      sample.unwritten * 2 < sample.cache.value_or(Bytes{});
    if (sample.unwritten < std::max(charge_batch(), limit / 64) || lacks_room_for_files) {
      brake = unlimited;
      return;
    }
    // Node.js sizes its heap from memory.high too, so it is kept high until there is danger. At a tenth above
    // it, the kernel lets a process take under 1 MB a second.
    const bool is_crowded = sample.need + sample.unwritten > limit * 3 / 4;
    const Bytes lowest = std::min(brake_below(limit), is_crowded ? limit * 9 / 10 : limit);
    // It stays above the need, which no wait would bring down.
    const Bytes wanted = std::max(lowest, sample.need + (limit - sample.need) / 3);
    const Bytes change = std::max(wanted, brake) - std::min(wanted, brake);
    if (change > (limit - sample.need) / 16) brake = whole_pages(wanted);
  }
};

}  // namespace cgleash
