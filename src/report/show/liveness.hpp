// Whether the job of a `running` report still runs. A SIGKILL to all of cgleash leaves such a report too.
#pragma once

#include <string>

#include "cgleash/report.hpp"

namespace cgleash::report {

// A sentence or two. On the job's own machine it looks for the launcher, and elsewhere it asks Slurm.
std::string describe_liveness(const JobFacts& job);

}  // namespace cgleash::report
