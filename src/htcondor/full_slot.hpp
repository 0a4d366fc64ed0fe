// Bringing about HTCondor's own memory hold on cgroup v1. There the starter holds a job only if the slot's
// cgroup has run out, and a kill at a lower limit inside it goes unseen.
#pragma once

#include "htcondor/starter.hpp"

namespace cgleash::htcondor {

// Once the job is gone, a child takes the slot's memory until the kernel kills it. Returns false, and takes
// nothing, unless the machine and every limit above the slot have ample room for that.
bool run_slot_out(const SlotCgroup& slot);

}  // namespace cgleash::htcondor
