// From making the enclosure to the last report.
#pragma once

#include "launcher/supervise/outputs.hpp"

namespace cgleash {

// The supervisor's whole life. `from_front` brings signals for the job, and ends when the front dies.
[[noreturn]] void supervise(const Run& run, Outputs& outputs, Fd from_front);

// In the front, after the supervisor was killed. The job's processes have become its own.
Ending take_over(const Run& run, Outputs& outputs, std::vector<int> other_processes);

// Has the job's orphans handed to this process. Throws a Failure.
void adopt_orphans();

}  // namespace cgleash
