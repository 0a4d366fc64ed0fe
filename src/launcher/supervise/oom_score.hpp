// Whom the kernel kills first, when an enclosing limit or the machine runs out.
#pragma once

#include <vector>

namespace cgleash {

// For the job's first process: it goes before the launcher.
void offer_to_oom_killer();

// A borrower's processes go before those of every other job, until it has given its loan back.
void set_first_choice(const std::vector<int>& processes, bool first);

}  // namespace cgleash
