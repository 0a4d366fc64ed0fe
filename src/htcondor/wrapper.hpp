// cgleash as HTCondor's USER_JOB_WRAPPER.
#pragma once

#include <string>
#include <vector>

namespace cgleash::htcondor {

// With our own name, which shows whether we stand in for Docker's init, and then the job's command.
[[noreturn]] void wrap(const std::vector<std::string>& arguments);

}  // namespace cgleash::htcondor
