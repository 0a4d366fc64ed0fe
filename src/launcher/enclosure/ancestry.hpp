// Reading the cgroups above a job.
#pragma once

#include "launcher/enclosure/cgroup.hpp"

namespace cgleash {

class Ancestry {
 public:
  Ancestry() = default;  // Where there are no cgroups to read.
  Ancestry(const Hierarchy& hierarchy, const std::string& nearest);

  // Whose need is read. To explain a kill, cgroup v1 adds that of each cgroup that has been full.
  enum class Needs { where_launcher_is_killed, to_explain_a_kill, of_all_limited };
  Ancestors read(Needs needs = Needs::where_launcher_is_killed);

  // Marks those that hold a cgroup which leads to neither of these two.
  void find_other_cgroups(Ancestors& ancestors, std::string_view job, std::string_view launcher) const;

  // Fills in the ancestors' counts. Returns the kills in the nearest cgroup itself.
  std::optional<std::int64_t> count(OomCounts& counts);

  // It is raised at a kill in the nearest cgroup, among other events. Counting resets it.
  pollfd kill_alarm() { return levels_.empty() ? pollfd{-1} : levels_.front().cgroup->kill_alarm(); }

  // Of all that is in one of them.
  std::optional<Sample> sample(std::size_t level);

 private:
  // A reading that fails leaves the last one standing.
  struct Level {
    std::unique_ptr<Cgroup> cgroup;
    bool holds_launcher = false;
    Bytes limit;
    std::optional<LocalCounts> counts;
  };

  std::vector<Level> levels_;
  std::string launchers_;  // The cgroup that this process is in.
  bool hidden_ = true;
  bool just_opened_ = true;
};

// From this process's own cgroup up. Cgroup v1 tells which limit ran out only to those who write to its
// cgroup.event_control.
Ancestry own_ancestry(bool may_write);
inline Ancestors own_ancestors() { return own_ancestry(false).read(); }

}  // namespace cgleash
