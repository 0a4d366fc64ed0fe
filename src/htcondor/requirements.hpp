// What a job's Requirements say of its own starts.
#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

namespace cgleash::htcondor {

// How often the job can start, if a condition that must hold limits that: 1 for "NumJobStarts == 0 && ...".
std::optional<std::int64_t> most_starts(std::string_view requirements);

}  // namespace cgleash::htcondor
