// What a job sets for itself in its ad. Nothing here raises a limit. A bad value is only a warning, or a job
// could choose that way out of its limit.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "cgleash/plan.hpp"
#include "htcondor/ad.hpp"

namespace cgleash::htcondor {

// CgleashMemory.
std::optional<Bytes> own_limit(const Ad& job, std::vector<std::string>& warnings);

// CgleashOnOom, CgleashSoft and CgleashWarnSignal, once the plan has its hard limit.
void apply_job_settings(const Ad& job, Plan& plan, std::vector<std::string>& warnings);

}  // namespace cgleash::htcondor
