// Where a controller is mounted, and where in it we are.
// A cgroup's name is its path as /proc/self/cgroup spells it.
#pragma once

#include "cgleash/limits.hpp"
#include "cgleash/text.hpp"

namespace cgleash {

// Why the kernel cannot enforce a limit here.
struct Obstacle : Failure {
  Obstacle(std::string_view why, std::string_view how) : Failure("{}. {}", why, how), cause(why), fix(how) {}

  std::string cause;
  std::string fix;  // Whole sentences.
};

struct Hierarchy {
  Enforcement version = Enforcement::cgroup_v2;
  std::string own;  // The cgroup that this process is in.
  std::string mount;
  std::string top;  // The cgroup that shows at the mount point.
  bool read_only = false;
  bool local_events = false;       // Mounted with memory_localevents.
  bool counts_huge_pages = false;  // Mounted with memory_hugetlb_accounting.

  [[nodiscard]] std::string path_of(std::string_view name) const;
};

// Both throw an Obstacle if there is none.
Hierarchy parse_hierarchy(std::string_view own_cgroups, std::string_view mountinfo,
                          std::string_view controller = "memory");
Hierarchy find_hierarchy(std::string_view controller = "memory");

// Whether a cgroup of version 2 has been given it.
bool has_memory_controller(const Hierarchy& hierarchy, const std::string& name);

std::string parent_of(std::string_view name);
std::string child_of(std::string_view name, std::string_view leaf);
std::string_view leaf_of(std::string_view name);

}  // namespace cgleash
