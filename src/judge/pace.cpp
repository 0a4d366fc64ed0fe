#include "judge/pace.hpp"

#include <utility>

#include "judge/need.hpp"

namespace cgleash {
namespace {

constexpr Seconds while_growing{0.02};
constexpr Seconds while_busy{0.1};
constexpr Seconds while_flat_on_cgroup{1.05};  // Just under one wake-up a second.
constexpr Seconds while_flat_polled{0.25};
constexpr Seconds shortest{0.002};
constexpr double sudden_growth = 2e9;  // Roughly the bytes a second that one core can touch.

// The shares of a core that looking may take. The first seconds are all that a short job has.
constexpr double usual_share = 0.0066;
constexpr double early_share = 0.066;
constexpr double share_near_limit = 1.0 / 3;
constexpr Seconds first_seconds{2};
constexpr Seconds longest{5};                   // One dear look must not leave a job alone for minutes.
constexpr Bytes least_growth = kibibytes(512);  // Two of the batches in which the kernel charges memory.

Seconds affordable_wait(const Pace::LastLook& look) {
  const Seconds eager = look.cost / early_share;
  return look.at < first_seconds ? eager : std::clamp(longest, eager, look.cost / usual_share);
}

}  // namespace

Seconds Pace::next(const LastLook& look) {
  const LastLook before = std::exchange(before_, look);
  const Seconds while_flat = by_kernel_ ? while_flat_on_cgroup : while_flat_polled;
  const Seconds affordable = affordable_wait(look);

  const bool new_high = look.need > highest_ + std::max(share_of(highest_, noise_share), least_growth);
  if (new_high) highest_ = look.need;
  interval_ = new_high ? while_growing : std::min(interval_ * 2, look.busy ? while_busy : while_flat);
  // On a cgroup, stalls are judged a second at a time, whatever that costs.
  const Seconds wait = std::max(interval_, by_kernel_ ? std::min(affordable, while_flat) : affordable);
  if (!look.guard) return wait;

  const auto headroom = static_cast<double>(std::max(*look.guard - look.need, Bytes{1}).count);
  const auto grown = static_cast<double>((look.need - before.need).count);
  Seconds safe =
      std::max({Seconds(headroom / sudden_growth), affordable, by_kernel_ ? while_busy : Seconds{}});
  // A job that is closing in on the limit is looked at again halfway there.
  if (grown > 0) safe = std::min(safe, (look.at - before.at) * (headroom / grown / 2));
  return std::min(wait, std::max({safe, look.cost / share_near_limit, shortest}));
}

}  // namespace cgleash
