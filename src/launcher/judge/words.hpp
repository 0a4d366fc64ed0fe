// The words for each ending.
#pragma once

#include "cgleash/report.hpp"
#include "launcher/model/evidence.hpp"

namespace cgleash {

// One or two sentences for the job's owner.
std::string summarize(const Report& report, const Evidence& evidence, const Plan& plan);

// "It ran 2 s, and used 3.9 s of CPU time." Empty where neither is known.
std::string describe_times(const JobFacts& job);

// Where a process was killed or held back: "its memory limit of 64 MiB", "the limit of 1 GiB on /batch".
std::string describe(const Finding& finding, const JobLimits& limits);

// The same for a limit on time or processes: "its time limit of 5 min (--time)".
std::string describe(Cause limit, const Plan& plan);

std::string describe_kill(const Finding& finding, const Evidence& evidence);
std::string describe_shortage(const Finding& finding);  // Why a loan was recalled.
std::string describe_stall(const Finding& finding, const JobLimits& limits, bool throttled);

// Why the need may be about `most`, above the figure given.
std::string describe_unseen(Unseen kind, Bytes most);

}  // namespace cgleash
