// The advise command: from a history and a question to the text that answers it.
#pragma once

#include <string>
#include <vector>

#include "report/advise/advice_options.hpp"

namespace cgleash::report {

// Remarks go to standard error. Throws a Failure if there is no advice to give.
std::string advise_requests(const std::vector<std::string>& paths, const AdviceOptions& options);

}  // namespace cgleash::report
