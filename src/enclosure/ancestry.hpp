// Reading the cgroups above a job.
#pragma once

#include "enclosure/cgroup.hpp"

namespace cgleash {

class Ancestry {
 public:
  Ancestry() = default;  // Where there are no cgroups to read.
  Ancestry(const Hierarchy& hierarchy, const std::string& nearest);

  enum class Needs { where_launcher_is_killed, of_all_limited };
  Ancestors read(Needs needs = Needs::where_launcher_is_killed);

  // Fills in the ancestors' counts. Returns the kills in the nearest cgroup itself.
  std::optional<std::int64_t> count(OomCounts& counts);

 private:
  // A reading that fails leaves the last one standing.
  struct Level {
    std::unique_ptr<Cgroup> cgroup;
    bool holds_launcher = false;
    Bytes limit;
    std::optional<LocalCounts> counts;
  };

  std::vector<Level> levels_;
  bool hidden_ = true;
  bool just_opened_ = true;
};

// Those of this process's own cgroup, itself included.
Ancestors own_ancestors();

}  // namespace cgleash
