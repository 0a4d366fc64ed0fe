#include "launcher/judge/pace.hpp"

#include <utility>

#include "launcher/judge/need.hpp"

namespace cgleash {
namespace {

constexpr Seconds while_growing{0.02};
constexpr Seconds while_busy{0.1};
constexpr Seconds while_flat{0.2};             // One look falls into each peak of 250 ms.
constexpr Seconds while_flat_with_peak{1.05};  // Just under one wake-up a second.
constexpr Seconds while_large{0.8};            // One look falls into each peak of a second.
constexpr Seconds shortest{0.002};
constexpr double sudden_growth = 2e9;      // Roughly the bytes a second that one core can touch.
constexpr int least_growth_pages = 128;    // Two of the batches in which the kernel charges memory.
constexpr std::size_t few_processes = 16;  // These are looked at on time, whatever that costs.

// The shares of a core that looking may take.
constexpr double idle_share = 0.0012;
constexpr double usual_share = 0.0066;
constexpr double share_for_other_limits = 0.02;
constexpr double share_for_any_size = 0.1;
constexpr double share_near_limit = 1.0 / 3;

}  // namespace

// What a quiet time leaves unspent is saved up, for the moments when the job changes.
Seconds Pace::affordable_wait(Seconds cost, Seconds span, Seconds longest) {
  constexpr Seconds most_saved{0.13};
  spent_ =
      std::min(std::max(spent_ - span * usual_share, Seconds{}) + cost, most_saved + longest * usual_share);
  return std::max(spent_ - most_saved, Seconds{}) / usual_share;
}

Seconds Pace::next(const LastLook& look) {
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
  constexpr double near_share = 2.0 / 3;
  const bool is_near = look.guard && look.need >= share_of(*look.guard, near_share);
  const Seconds longest = few       ? flat
                          : is_near ? std::max(flat, steady_cost / share_near_limit)
                                    : std::max(while_large, steady_cost / share_for_any_size);
  Seconds affordable = affordable_wait(cost, look.at - before.at, std::max(longest, while_large));
  if (interval_ >= flat) affordable = std::max(affordable, steady_cost / (few ? idle_share : usual_share));
  affordable = std::min(affordable, longest);
  const Seconds wait = std::min(std::max(interval_, affordable),
                                std::max(look.wanted_wait, steady_cost / share_for_other_limits));
  if (!look.guard) return wait;

  const auto headroom = static_cast<double>(std::max(*look.guard - look.need, Bytes{1}).count);
  const auto grown = static_cast<double>((look.need - before.need).count);
  Seconds safe =
      std::max({Seconds(headroom / sudden_growth), affordable, by_kernel_ ? while_busy : Seconds{}});
  // A job that is closing in on the limit is looked at again halfway there.
  if (grown > 0) safe = std::min(safe, (look.at - before.at) * (headroom / grown / 2));
  // One that has just been over it has lost some processes, and the others may well be growing too.
  if (look.need > *look.guard) over_at_ = look.at;
  if (over_at_ && look.at - *over_at_ < Seconds(1)) safe = std::min(safe, while_growing);
  return std::min(wait, std::max({safe, steady_cost / share_near_limit, shortest}));
}

}  // namespace cgleash
