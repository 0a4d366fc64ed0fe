#include "launcher/judge/stalls.hpp"

#include <algorithm>
#include <utility>

namespace cgleash {
namespace {

constexpr Seconds shortest_stall{3};
constexpr Seconds usual_gap{2};         // The longest time between two looks.
constexpr Seconds throttled_gap{30};    // Each of our own system calls can then sleep for 2 s.
constexpr double crowded_share = 0.75;  // A need above this share of a limit leaves files little room.
constexpr double working_share = 0.2;   // A job that uses this much of a core is getting work done.

// A job that writes is held just below its hard limit.
std::int64_t hits_of(const Sample& sample) { return sample.hard_hits + sample.soft_hits; }

}  // namespace

bool is_refaulting(const Sample& before, const Sample& after, Seconds span) {
  const bool faulting =
      static_cast<double>(after.major_faults - before.major_faults) / span.count() >= thrashing_faults;
  const Bytes evicted = after.evicted - before.evicted;
  if (evicted <= Bytes{}) return false;
  if (!before.refaulted || !after.refaulted) return faulting;
  const Bytes refaulted = *after.refaulted - *before.refaulted;
  // A crawling job is slow even to touch each page once, and until then few of its faults are refaults.
  constexpr double least_refaulted_share = 1.0 / 8;
  if (faulting) return refaulted >= share_of(evicted, least_refaulted_share);
  // Read-ahead hides the faults of a mapping that is read in order. A stream through read() maps nothing.
  constexpr double least_mapped_share = 0.25;
  return refaulted >= std::max(mebibytes(1), evicted / 2) &&
         after.mapped >= share_of(after.cache.value_or(Bytes{}), least_mapped_share);
}

bool StallClock::add(bool stalled, Seconds span) {
  if (stalled) {
    // A short let-up belongs to the stall around it.
    run_ += span + std::exchange(calm_, {});
    return run_ >= shortest_stall && !std::exchange(named_, true);
  }
  if (run_ > Seconds{}) calm_ += span;
  if (calm_ >= (named_ ? shortest_stall : shortest_stall / 2)) {
    earlier_ += current();
    run_ = calm_ = {};
    named_ = false;
  }
  return false;
}

void Stalls::count_throttles(std::int64_t total, Seconds at) {
  if (total > std::exchange(throttles_, total).value_or(total)) throttled_at_ = at;
}

bool Stalls::throttled_lately(Seconds at) const {
  constexpr Seconds lately{5};  // The kernel counts once for each sleep, and one lasts up to 2 s.
  return throttled_at_ && at - *throttled_at_ < lately;
}

bool Stalls::fills_hard_limit(const Sample& sample, std::optional<Bytes> hard) const {
  return hard && hits_of(sample) > hits_of(before_) && sample.need >= share_of(*hard, crowded_share);
}

bool Stalls::suspect(const Sample& sample, std::optional<Bytes> hard, Seconds at) const {
  // At its own limit, a job whose need leaves plenty of room is only reading more than fits.
  const bool only_reading = hits_of(sample) > hits_of(before_) && !fills_hard_limit(sample, hard);
  return throttled_lately(at) || (is_refaulting(before_, sample, at - before_at_) && !only_reading);
}

std::optional<Stalls::Stall> Stalls::diagnose(const Sample& sample, std::optional<Bytes> hard,
                                              const Activity& activity, Seconds span) const {
  constexpr double throttled_share = 0.97;  // Of memory.high: the kernel has nothing left to reclaim.
  const bool refaulting = is_refaulting(before_, sample, span);
  if (refaulting && fills_hard_limit(sample, hard)) return Stall{};
  for (const Ancestor& ancestor : activity.ancestors.all) {
    const Bytes bound = std::min(ancestor.throttle, ancestor.limit.bytes.value_or(unlimited));
    if (ancestor.need < share_of(bound, crowded_share)) continue;
    const bool throttled = ancestor.need >= share_of(ancestor.throttle, throttled_share);
    // A job that sleeps by choice under a throttled ancestor is not stalled.
    if (!refaulting && !(throttled && activity.blocked)) break;
    return Stall{OuterLimit{ancestor.limit.cgroup, bound}, throttled};
  }
  return std::nullopt;
}

std::optional<Stalls::Stall> Stalls::add(const Sample& sample, std::optional<Bytes> hard,
                                         const Activity& activity, Seconds at) {
  const Seconds span = at - before_at_;
  auto stall = diagnose(sample, hard, activity, span);
  const auto earlier_cpu = std::exchange(user_cpu_, stall ? std::optional(activity.user_cpu) : std::nullopt);
  // A long gap means that we were stopped and saw nothing, unless we were throttled along with the job.
  const Seconds longest_gap = stall && stall->throttled && earlier_cpu ? throttled_gap : usual_gap;
  if (earlier_cpu && activity.user_cpu - *earlier_cpu >= span * working_share) stall.reset();
  const bool is_new = clock_.add(stall.has_value(), std::min(span, longest_gap));
  if (stall) stall->is_new = is_new;
  before_ = sample;
  before_at_ = at;
  return stall;
}

}  // namespace cgleash
