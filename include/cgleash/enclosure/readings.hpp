// What an enclosure measures.
#pragma once

#include <array>
#include <cstdint>
#include <optional>

#include "cgleash/sys/units.hpp"

namespace cgleash {

struct Sample {
  Bytes need;  // What the kernel could not reclaim now.
  Bytes shared;
  std::optional<Bytes> cache;
  std::optional<Bytes> peak;
  Bytes mapped;  // The cache that is mapped into processes.
  Bytes freed;   // Lazily freed pages that are still resident. A cgroup's `cache` includes them.

  // Totals since the job started.
  Bytes faulted;  // The most that page faults can have added to the need.
  Bytes evicted;
  std::optional<Bytes> refaulted;
  std::int64_t major_faults = 0;
  std::int64_t hard_hits = 0;
  std::int64_t soft_hits = 0;
};

constexpr std::size_t most_ancestors = 32;

// Counts of kills, and of the times that each limit ran out with nothing left to reclaim.
struct OomReading {
  std::int64_t kills = 0;           // Of processes in the job's cgroup or below.
  std::int64_t launcher_kills = 0;  // Of processes in the launcher's cgroup.
  std::int64_t own = 0;
  std::int64_t inner = 0;
  std::array<std::int64_t, most_ancestors> outer{};  // The nearest first.
};

}  // namespace cgleash
