#include "htcondor/retry.hpp"

#include <fmt/format.h>

#include <algorithm>

namespace cgleash::htcondor {

std::optional<Retry> plan_retry(const Job& job, const Report& report) {
  const auto ceiling = job.ad.megabytes("CgleashMostMB");
  const auto tries = job.ad.count("CgleashTries");
  if (!ceiling || !tries || !job.has_policy()) return std::nullopt;
  if (!asked_too_little(report.verdict) || !report.advice) return std::nullopt;

  const auto count = job.ad.count("ChirpCgleashRetries").value_or(0) + 1;
  const auto stays = [](std::string_view why) {
    return Retry{.text = fmt::format("It is not run again: {}.", why)};
  };
  // In a slot that is larger than the request, the job has had the slot.
  const Bytes had = std::max(report.limits.requested, job.ad.megabytes("RequestMemory")).value_or(Bytes{});
  if (report.limits.source == "CgleashMemory") return stays("CgleashMemory would keep the same limit");
  if (*ceiling <= had) return stays(fmt::format("it has reached its ceiling of {}", human(*ceiling)));
  if (report.advice->request <= had) return stays("a larger request would not help");
  if (count >= *tries) {
    return stays(fmt::format("it has had its {}", count == 1 ? "one try" : fmt::format("{} tries", count)));
  }
  const Bytes request = std::min(report.advice->request, *ceiling);
  return Retry{request, count, fmt::format("It runs again with {}.", human(request))};
}

}  // namespace cgleash::htcondor
