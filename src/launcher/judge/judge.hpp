// From the evidence to the report.
#pragma once

#include "cgleash/report.hpp"
#include "launcher/model/evidence.hpp"

namespace cgleash {

// The caller adds what only it knows: the user, the host, the date and the timeline's path.
Report judge(const Plan& plan, const Evidence& evidence);

// The same for a job that never ran.
Report judge_not_started(const Plan& plan, const Evidence& evidence, std::string why);

Verdict verdict_of(const Evidence& evidence);

// For a job that ran.
Ending ending_of(const Report& report);

}  // namespace cgleash
