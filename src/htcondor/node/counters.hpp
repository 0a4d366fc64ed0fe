// The counts of kills in the cgroups of the slots, and above them. It only reads, and only cgroup v2, since
// only there does HTCondor have the kernel kill a slot as a group.
#pragma once

#include <map>

#include "htcondor/node/deaths.hpp"
#include "launcher/system/hierarchy.hpp"

namespace cgleash::htcondor {

struct SlotPlace {
  std::string wrapper;  // The wrapper's own cgroup.
  std::string slot;     // That one, or the one above it which is killed as a group.
};

class Counters {
 public:
  Counters();

  // From now on, the cgroups above that slot are followed. Nothing if this process is in no slot's cgroup.
  std::optional<SlotPlace> follow(int pid);

  // Call this about once a second.
  void read_shared(Seconds at);

  // Call this as soon as the wrapper is gone, before the starter removes its cgroup.
  Traces traces(const SlotPlace& place, Seconds at);

 private:
  // A count that all slots add to. Only its rise at the time of a death says something of one job.
  struct Count {
    std::optional<std::int64_t> value;
    std::optional<Seconds> rose_at;

    void take(std::optional<std::int64_t> fresh, Seconds at);
    [[nodiscard]] bool has_just_risen(Seconds at) const;
  };
  struct Shared {
    Count full;  // Its own limit has run out.
    Count full_below;
    Count kills;
  };

  void read(const std::string& name, Shared& shared, Seconds at) const;
  [[nodiscard]] std::optional<std::string> file(const std::string& cgroup, std::string_view name) const;
  [[nodiscard]] OuterLimit limit_of(const std::string& cgroup) const;

  std::optional<Hierarchy> hierarchy_;
  std::map<std::string, Shared> shared_;
};

}  // namespace cgleash::htcondor
