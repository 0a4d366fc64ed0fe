// What Slurm's cgroups say of a request.
#pragma once

#include <optional>

#include "cgleash/sys/units.hpp"

namespace cgleash {

// The tightest limit on the Slurm job or step that this process is in, if it is in one.
std::optional<Bytes> slurm_limit();

}  // namespace cgleash
