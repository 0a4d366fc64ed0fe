// What HTCondor says when it stops a job for memory.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "cgleash/units.hpp"

namespace cgleash::report {

// Memory is counted as HTCondor prints it. Its "megabytes" are MiB.
using Megabytes = std::int64_t;
constexpr Megabytes most_megabytes = whole_mebibytes(unlimited);

struct HoldMessage {
  enum class Wording {
    cgroup,            // Job has gone over [cgroup] memory limit of N megabytes.
    docker,            // Docker job has gone over memory limit of N Mb
    no_figures,        // Job has encountered an out-of-memory event.
    worker_node,       // Worker node is out of memory
    before_start,      // Job was OOM killed by cgroup memory limit before it could start.
    cannot_allocate,   // Failed to execute '...': (errno=12: 'Cannot allocate memory')
    startd_policy,     // memory usage exceeded request_memory
    ours,              // cgleash: Killed at ...
    other_expression,  // Whatever a site's or a submitter's policy says.
  };

  Wording wording = Wording::cgroup;
  std::optional<Megabytes> limit;  // Never 0.
  std::optional<Megabytes> usage;
  bool usage_is_peak = false;
  bool checkpointing = false;
  std::string slot;  // As slot1_2@node, or empty.

  friend bool operator==(const HoldMessage&, const HoldMessage&) = default;
};

// HTCondor's wordings and ours, wherever they stand and however they are wrapped.
std::vector<HoldMessage> find_hold_messages(std::string_view text);

}  // namespace cgleash::report
