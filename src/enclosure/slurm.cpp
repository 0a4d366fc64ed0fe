#include "cgleash/enclosure/slurm.hpp"

#include <algorithm>

#include "cgleash/enclosure/ancestry.hpp"
#include "cgleash/enclosure/obstacle.hpp"

namespace cgleash {
namespace {

// The cgroups above these hold all of a node's jobs, or all of a user's.
bool is_job_or_step(const std::string& name) {
  const auto slurm = name.find("slurm");
  return std::min(name.find("/job_", slurm), name.find("/step_", slurm)) != std::string::npos;
}

}  // namespace

std::optional<Bytes> slurm_limit() {
  std::optional<Bytes> tightest;
  try {
    const Hierarchy hierarchy = find_hierarchy();
    for (const auto& [level, limit] : Ancestry(hierarchy, hierarchy.own).limits()) {
      if (is_job_or_step(limit.cgroup.value_or("")) && (!tightest || limit.bytes < tightest)) {
        tightest = limit.bytes;
      }
    }
  } catch (const Obstacle&) {
    return std::nullopt;
  }
  return tightest;
}

}  // namespace cgleash
