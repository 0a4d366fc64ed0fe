// Noticing a job that crawls, and whose limit it crawls under.
#pragma once

#include "launcher/judge/need.hpp"

namespace cgleash {

// Major faults a second. Thrashing jobs were measured at 35 or more, and healthy streams at 2 or fewer.
constexpr double thrashing_faults = 10;

inline bool is_faulting(const Sample& before, const Sample& after, Seconds span) {
  return static_cast<double>(after.major_faults - before.major_faults) >= thrashing_faults * span.count();
}

// Whether the job spent this time reading back pages that had just been taken from it.
inline bool is_refaulting(const Sample& before, const Sample& after, Seconds span) {
  const Bytes evicted = after.evicted - before.evicted;
  if (evicted <= Bytes{}) return false;
  if (!before.refaulted || !after.refaulted) return is_faulting(before, after, span);
  const Bytes refaulted = *after.refaulted - *before.refaulted;
  // A crawling job is slow even to touch each page once, and until then few of its faults are refaults.
  constexpr double least_refaulted_share = 1.0 / 8;
  if (is_faulting(before, after, span)) return refaulted >= share_of(evicted, least_refaulted_share);
  // Read-ahead hides the faults of a mapping that is read in order. A stream through read() maps nothing.
  constexpr double least_mapped_share = 0.25;
  return refaulted >= std::max(mebibytes(1), evicted / 2) &&
         after.mapped >= share_of(after.cache.value_or(Bytes{}), least_mapped_share);
}

// Adds up stalled time, once a stall has lasted long enough to be named.
class StallClock {
 public:
  // True when this span makes it a stall.
  bool add(bool stalled, Seconds span) {
    const bool was_named = current() > Seconds{};
    // A short let-up belongs to the stall around it.
    if (stalled) run_ += span + std::exchange(calm_, {});
    if (!stalled && run_ > Seconds{}) calm_ += span;
    if (calm_ >= (was_named ? shortest_stall : shortest_stall / 2)) {
      earlier_ += current();
      run_ = calm_ = {};
    }
    return !was_named && current() > Seconds{};
  }

  [[nodiscard]] Seconds current() const { return run_ >= shortest_stall ? run_ : Seconds{}; }
  [[nodiscard]] Seconds total() const { return earlier_ + current(); }

 private:
  static constexpr Seconds shortest_stall{3};
  Seconds run_{};
  Seconds calm_{};
  Seconds earlier_{};
};

class Stalls {
 public:
  struct Stall {
    std::optional<OuterLimit> outer;  // Nothing if it is the job's hard limit.
    bool throttled = false;           // By memory.high. Otherwise it thrashes.
    bool is_new = false;
  };
  StallClock clock;

  void count_throttles(std::int64_t total, Seconds at) {
    if (total > throttles_.value_or(total)) throttled_at_ = at;
    throttles_ = total;
  }

  // The kernel counts once for each sleep, and one lasts up to 2 s.
  [[nodiscard]] bool throttled_lately(Seconds at) const { return at - throttled_at_ < Seconds(5); }

  // The stall that the job is in. It is judged about a second at a time.
  std::optional<Stall> add(const Sample& sample, Bytes hard, const Snapshot& now, OuterNeeds& outer) {
    constexpr Seconds usual_gap{2};        // The longest time between two looks.
    constexpr Seconds throttled_gap{30};   // Each of our own system calls can then sleep for 2 s.
    constexpr double working_share = 0.2;  // A job that uses this much of a core is getting work done.
    const Seconds span = now.at - before_at_;
    if (span < Seconds(1)) return std::nullopt;
    auto stall = diagnose(sample, hard, now, outer);
    const auto cpu = stall ? std::optional(user_cpu(now)) : std::nullopt;
    const auto earlier_cpu = std::exchange(user_cpu_, cpu);
    // A long gap means that we were stopped and saw nothing, unless we were throttled along with the job.
    const Seconds longest_gap = stall && stall->throttled && earlier_cpu ? throttled_gap : usual_gap;
    if (cpu && earlier_cpu && *cpu - *earlier_cpu >= span * working_share) stall.reset();
    const bool is_new = clock.add(stall.has_value(), std::min(span, longest_gap));
    if (stall) stall->is_new = is_new;
    before_ = sample;
    before_at_ = now.at;
    return stall;
  }

 private:
  // Where the cgroup does not count it, that of the processes which are there now.
  static Seconds user_cpu(const Snapshot& now) {
    if (now.cpu()) return now.cpu()->user;
    Seconds sum{};
    for (const int pid : now.pids()) {
      const ProcessStat stat = now.read.stat(pid).value_or(ProcessStat{});
      sum += stat.cpu.user + stat.children_cpu.user;
    }
    return sum;
  }

  std::optional<Stall> diagnose(const Sample& sample, Bytes hard, const Snapshot& now,
                                OuterNeeds& outer) const {
    constexpr double crowded_share = 0.75;    // A need above this share of a limit leaves files little room.
    constexpr double throttled_share = 0.97;  // Of memory.high: the kernel has nothing left to reclaim.
    const bool refaulting = is_refaulting(before_, sample, now.at - before_at_);
    // A job that writes is held just below its hard limit.
    const bool at_own_limit = sample.hard_hits + sample.soft_hits > before_.hard_hits + before_.soft_hits;
    if (refaulting && at_own_limit && sample.need >= share_of(hard, crowded_share)) return Stall{};
    // At its own limit, a job whose need leaves plenty of room is only reading more than fits.
    if (!throttled_lately(now.at) && (!refaulting || at_own_limit)) return std::nullopt;
    for (const Ancestor& ancestor : outer.read(now).all) {
      if (ancestor.need < share_of(ancestor.bound(), crowded_share)) continue;
      const bool throttled = ancestor.need >= share_of(ancestor.throttle, throttled_share);
      // A job that sleeps by choice under a throttled ancestor is not stalled.
      if (!refaulting && !(throttled && std::ranges::any_of(now.pids(), now.read.is_blocked))) break;
      return Stall{OuterLimit{ancestor.limit.cgroup, ancestor.bound()}, throttled};
    }
    return std::nullopt;
  }

  Sample before_;
  Seconds before_at_{};
  std::optional<Seconds> user_cpu_;
  std::optional<std::int64_t> throttles_;
  Seconds throttled_at_ = long_ago;
};

// A job that finished may have been slow because its mapped files did not fit. Unlike a stall, this takes no
// large need, and never ends the job.
class Crawl {
 public:
  void add(const Sample& before, const Sample& after, Seconds span) {
    const std::int64_t faults = after.major_faults - before.major_faults;
    // Pages are taken from its mappings as fast as it reads them in.
    const bool gains_nothing =
        after.mapped - before.mapped < page_size() * faults / 2 + (after.evicted - before.evicted) / 2;
    if (!is_faulting(before, after, span) || !gains_nothing) return;
    time_ += span;
    faults_ += faults;
    mapped_ = std::max(mapped_, after.mapped);
  }

  // If the job crawled: how much of its files it has read at least once.
  [[nodiscard]] std::optional<Bytes> files_in_use(const Sample& last, Seconds age) const {
    constexpr std::int64_t fewest_faults = 100;  // Starting a program from a cold disk can make fewer.
    constexpr double least_share_of_time = 0.1;
    const Bytes read_again = page_size() * faults_ / 2;
    const bool crawled = faults_ >= fewest_faults && time_ >= age * least_share_of_time &&
                         last.evicted >= read_again && last.refaulted.value_or(unlimited) >= read_again;
    if (!crawled) return std::nullopt;
    return mapped_ + not_negative(last.evicted - last.refaulted.value_or(last.evicted));
  }

 private:
  Seconds time_{};
  std::int64_t faults_ = 0;
  Bytes mapped_;
};

}  // namespace cgleash
