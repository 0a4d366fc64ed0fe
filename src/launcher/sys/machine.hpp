// The machine as a whole, and its clocks.
#pragma once

#include <functional>
#include <optional>
#include <string>

#include "launcher/model/spare.hpp"

namespace cgleash {

// Both are `unlimited` if the kernel will not say.
Bytes machine_memory();
Bytes machine_swap();

int machine_cores();  // All of them: a job can leave those that it is bound to.

// The most that a page fault can bring in without being counted as a huge one. It is more than a page where
// transparent huge pages of other sizes are turned on.
Bytes largest_plain_fault();

Bytes huge_page_pool();  // All that is set aside for hugetlbfs.

// Nothing if /proc/meminfo cannot be read.
std::optional<Machine> read_machine();

std::optional<std::string> host_name();

std::string utc_now();   // As 2026-12-25T10:00:00Z.
Seconds now();           // On a clock that is never set.
Seconds own_cpu_time();  // Of this process.

// Repeats `attempt`, with ever longer naps, until it returns true. Only the naps use up the patience, because
// on a busy node one attempt can take longer than all of it.
bool retry_for(Seconds patience, const std::function<bool()>& attempt);

}  // namespace cgleash
