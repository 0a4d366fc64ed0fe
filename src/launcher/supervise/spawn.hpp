// Starting the job, so that none of it ever runs outside its enclosure.
#pragma once

#include "launcher/supervise/outputs.hpp"
#include "launcher/sys/helper.hpp"

namespace cgleash {

// Writes the `running` report first. The job stays in the caller's session, and in its process group unless
// it gets a bomb guard, which is returned. This process leaves the group, to outlive a SIGKILL to it.
Helper spawn_job(const Run& run, Enclosure& enclosure, Outputs& outputs);

// Why the job's process never became the job, if it did not. Call it once that process has ended.
std::optional<StartFailure> start_failure(const Run& run);

}  // namespace cgleash
