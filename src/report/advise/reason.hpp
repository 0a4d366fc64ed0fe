// Why the advice is what it is.
#pragma once

#include <string>

#include "report/advise/choice.hpp"

namespace cgleash::report {

// The rest of a sentence that starts "Ask for 2 GiB, because".
std::string reason_for(const Choice& choice, const Question& question, std::size_t attempt);

}  // namespace cgleash::report
