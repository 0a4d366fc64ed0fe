// How long to wait before looking at the job again.
#pragma once

#include "launcher/judge/need.hpp"

namespace cgleash {

// The one rule for what watching may cost: each kind of reading has the same small share of a core, and
// what a quiet time leaves unspent is saved up for the moments when the job changes.
struct Budget {
  static constexpr double share = 0.0066;
  static constexpr Seconds most_saved{0.13};
  Seconds due_at = long_ago;

  void charge(Seconds cost, Seconds at, Seconds longest_rest) {
    due_at = std::min(std::max(due_at, at - most_saved / share) + cost / share, at + longest_rest);
  }
};

class Pace {
 public:
  struct LastLook {
    Seconds at{};
    Seconds own_cpu{};  // All that the launcher has used.
    Bytes need;
    bool busy = false;  // The job may be hiding peaks, or it keeps waking us.
    bool kernel_keeps_peak = false;
    std::size_t processes_polled = 0;
    Bytes polled_limit = unlimited;  // One that only these looks can enforce.
    Seconds wanted_wait = for_ever;  // By what is not memory.
  };

  explicit Pace(bool by_kernel) : by_kernel_(by_kernel) {}

  [[nodiscard]] Seconds first() const { return Seconds(by_kernel_ ? 0.02 : 0.005); }

  Seconds next(const LastLook& look) {
    const LastLook before = std::exchange(before_, look);
    // What was used before the first look went to starting the job.
    const Seconds cost = before.at > Seconds{} ? look.own_cpu - before.own_cpu : Seconds{};
    const Seconds steady_cost = std::min(cost, std::exchange(cost_, cost));
    const Seconds flat = look.kernel_keeps_peak ? while_flat_with_peak : while_flat;
    const bool few = look.processes_polled <= few_processes;

    const Bytes least_growth = page_size() * least_growth_pages;
    const bool new_high = look.need > highest_ + std::max(share_of(highest_, noise_share), least_growth);
    if (new_high) highest_ = look.need;
    interval_ = new_high ? while_growing : std::min(interval_ * 2, look.busy ? while_busy : flat);
    // Near the limit, holding it comes before the cost.
    const bool is_near = look.need >= share_of(look.polled_limit, near_share);
    const Seconds longest = few       ? flat
                            : is_near ? std::max(flat, steady_cost * least_rest)
                                      : std::max(while_large, steady_cost * rest_at_any_size);
    budget_.charge(cost, look.at, std::max(longest, while_large));
    Seconds affordable = budget_.due_at - look.at;
    // A job that does nothing spends no savings, and a small one only a fifth of the share.
    if (interval_ >= flat) affordable = std::max(affordable, steady_cost / Budget::share * (few ? 5 : 1));
    // Nor does a polled one that stays below its peak, such as make with ever new compilers.
    const bool is_steady = !by_kernel_ && interval_ >= while_busy;
    if (is_steady) affordable = std::max(affordable, steady_cost / Budget::share);
    affordable = std::min(affordable, longest);
    const Seconds wait = std::min(std::max(interval_, affordable),
                                  std::max(look.wanted_wait, steady_cost * rest_for_other_limits));
    if (look.polled_limit >= unlimited) return wait;

    const auto headroom = static_cast<double>(std::max(look.polled_limit - look.need, Bytes{1}).count);
    const auto grown = static_cast<double>((look.need - before.need).count);
    Seconds safe =
        std::max({Seconds(headroom / sudden_growth), affordable, by_kernel_ ? while_busy : Seconds{}});
    // A job that is closing in on the limit is looked at again halfway there.
    if (grown > 0) safe = std::min(safe, (look.at - before.at) * (headroom / grown / 2));
    // One that has just been over it has lost some processes, and the others may well be growing too.
    if (look.need > look.polled_limit) over_at_ = look.at;
    if (look.at - over_at_ < Seconds(1)) safe = std::min(safe, while_growing);
    return std::min(wait, std::max({safe, steady_cost * least_rest, shortest}));
  }

 private:
  static constexpr Seconds shortest{0.002};
  static constexpr Seconds while_growing{0.02};
  static constexpr Seconds while_busy{0.1};
  static constexpr Seconds while_flat{0.2};             // One look falls into each peak of 250 ms.
  static constexpr Seconds while_large{0.8};            // One look falls into each peak of a second.
  static constexpr Seconds while_flat_with_peak{1.05};  // Just under one wake-up a second.
  static constexpr double sudden_growth = 2e9;          // Roughly the bytes a second that one core can touch.
  static constexpr double near_share = 2.0 / 3;
  static constexpr int least_growth_pages = 128;    // Two of the batches in which the kernel charges memory.
  static constexpr std::size_t few_processes = 16;  // These are looked at on time, whatever that costs.
  // Where a look cannot wait for the budget, the rest after it is still so many times its cost.
  static constexpr int least_rest = 3;
  static constexpr int rest_at_any_size = 10;
  static constexpr int rest_for_other_limits = 50;

  bool by_kernel_;
  Seconds interval_ = first();
  Budget budget_;
  Seconds cost_{};  // Of the look before.
  LastLook before_;
  Bytes highest_;
  Seconds over_at_ = long_ago;
};

}  // namespace cgleash
