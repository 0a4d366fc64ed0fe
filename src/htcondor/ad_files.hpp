// The two ads that the starter writes for a job.
#pragma once

#include "cgleash/ad.hpp"

namespace cgleash::htcondor {

// Both throw a Failure that names the ad and its file. `path` is the variable's value, and may be null.
Ad read_job_ad(const char* path);
Ad read_machine_ad(const char* path);

}  // namespace cgleash::htcondor
