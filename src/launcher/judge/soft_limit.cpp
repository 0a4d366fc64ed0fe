#include "launcher/judge/soft_limit.hpp"

#include <fmt/format.h>

#include "cgleash/text.hpp"

namespace cgleash {

bool has_reached(const Sample& sample, Bytes soft) {
  // The statistics lag this far behind the charge that the kernel compares with the limit.
  constexpr double lag_share = 1.0 / 32;
  const Bytes lag = sample.soft_hits == 0 ? Bytes{} : std::min(share_of(soft, lag_share), mebibytes(1));
  return sample.need >= soft - lag;
}

// One of these two held in every job that was measured to crawl, and neither in one that streams files.
bool is_slowed(const Sample& sample, Bytes soft) {
  constexpr double least_cache_share = 0.1;
  constexpr std::int64_t most_refaults = 256;
  return sample.soft_hits > 0 &&
         (sample.cache < share_of(soft, least_cache_share) || sample.refaulted > page_size() * most_refaults);
}

bool SoftLimit::apply(const Sample& sample, Seconds at, Actions& actions) {
  const auto soft = evidence_.limits.soft;
  if (!soft) return false;
  if (!reached_at_ && has_reached(sample, *soft)) {
    reached_at_ = at;
    // The signal goes out while the kernel still holds the job back, so it arrives before the job grows.
    if (plan_.warn_signal) actions.add(WarnJob{*plan_.warn_signal});
    if (!plan_.warn_signal) record({.delivered = false}, at);
  }
  lifted_ = lifted_ || reached_at_ || is_slowed(sample, *soft);
  return stops_job() && (!plan_.warn_signal || reached_at_ <= at - time_to_save_work);
}

void SoftLimit::record(JobWarned warned, Seconds at) {
  const std::string sent =
      warned.delivered ? ", and was sent " + signal_name(plan_.warn_signal.value_or(0)) : "";
  evidence_.record(at, "soft-limit",
                   fmt::format("The job reached its soft limit of {}{}.",
                               human(evidence_.limits.soft.value_or(Bytes{})), sent));
}

}  // namespace cgleash
