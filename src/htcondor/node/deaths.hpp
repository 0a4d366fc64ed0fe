// Why a wrapper died without a word. Pure functions.
#pragma once

#include "cgleash/report.hpp"
#include "htcondor/node_message.hpp"

namespace cgleash::htcondor {

// What the kernel's counters showed just after the death.
struct Traces {
  // Whether the kernel has killed in the wrapper's own cgroup. Nothing if the starter had removed that.
  std::optional<bool> wrapper_killed;
  std::optional<OuterLimit> full_slot;  // HTCondor's limit on this job, if that has run out.

  // These are of the last few seconds, and of all the slots together.
  std::optional<OuterLimit> full_above;  // The nearest limit above the slots that has run out.
  bool any_kill = false;
  bool any_full_below = false;  // A limit of some slot, or of some job, has run out.

  bool limits_hidden = false;  // There may be limits that the node cannot see.
};

// The node's record of the run. It has the verdict `lost` unless the traces show a kill for memory.
Report explain_death(const NodeMessage& last, const Traces& traces);

}  // namespace cgleash::htcondor
