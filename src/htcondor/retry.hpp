// Whether a job that asked too little runs again with more, as retry.sub and retry.conf let it.
#pragma once

#include <optional>
#include <string>

#include "cgleash/report.hpp"
#include "htcondor/job.hpp"

namespace cgleash::htcondor {

struct Retry {
  std::optional<Bytes> request;  // For the next run. Without one, the job stays held.
  std::int64_t count = 0;        // How often the request has been raised, this time included.
  std::string text;              // A sentence for the hold reason.
};

// Nothing if the job does not ask for retries, or if its request was not what ended it.
std::optional<Retry> plan_retry(const Job& job, const Report& report);

}  // namespace cgleash::htcondor
