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

// The shortest wait that keeps looking cheap: under 1% of a core, or 7% in the first seconds, which are all
// that a short job has. One dear look must still not leave a job alone for minutes.
Seconds affordable_wait(const Pace::LastLook& look) {
  constexpr Seconds first_seconds{2};
  constexpr Seconds longest{5};
  const Seconds eager = look.cost / 0.066;
  return look.at < first_seconds ? eager : std::clamp(longest, eager, look.cost / 0.0066);
}

}  // namespace

Seconds Pace::next(const LastLook& look) {
  const LastLook before = std::exchange(before_, look);
  const Seconds while_flat = by_kernel_ ? while_flat_on_cgroup : while_flat_polled;
  const Seconds affordable = affordable_wait(look);

  const bool new_high = look.need > highest_ + std::max(share_of(highest_, noise_share), kibibytes(512));
  if (new_high) highest_ = look.need;
  interval_ = new_high ? while_growing : std::min(interval_ * 2, look.busy ? while_busy : while_flat);
  // On a cgroup, stalls are judged a second at a time, whatever that costs.
  const Seconds wait = std::max(interval_, by_kernel_ ? std::min(affordable, while_flat) : affordable);
  if (!look.guard) return wait;

  const auto headroom = static_cast<double>(std::max(*look.guard - look.need, Bytes{1}).count);
  const auto grown = static_cast<double>((look.need - before.need).count);
  Seconds safe =
      std::max({Seconds(headroom / sudden_growth), affordable, by_kernel_ ? while_busy : Seconds{}});
  // A job that is closing in on the limit is looked at again halfway there, for up to a quarter of a core.
  if (grown > 0) safe = std::min(safe, (look.at - before.at) * (headroom / grown / 2));
  return std::min(wait, std::max({safe, look.cost * 3, shortest}));
}

}  // namespace cgleash
