// cgleash as HTCondor's USER_JOB_WRAPPER.
#pragma once

#include <string>
#include <vector>

namespace cgleash::htcondor {

[[noreturn]] void wrap(const std::vector<std::string>& command);

}  // namespace cgleash::htcondor
