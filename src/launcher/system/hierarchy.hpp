// Where a controller is mounted, and where in it we are.
#pragma once

#include "cgleash/files.hpp"
#include "cgleash/text.hpp"

namespace cgleash {

// Why the kernel cannot enforce a limit here.
struct Obstacle : Failure {
  Obstacle(std::string_view why, std::string_view how) : Failure("{}. {}", why, how), cause(why), fix(how) {}

  std::string cause;
  std::string fix;  // Whole sentences.
};

// A cgroup's name is its path as /proc/self/cgroup spells it.
struct Hierarchy {
  Enforcement version = Enforcement::cgroup_v2;
  std::string own;  // The cgroup that this process is in.
  std::string mount;
  std::string top;  // The cgroup that shows at the mount point.
  bool read_only = false;
  bool local_events = false;       // Mounted with memory_localevents.
  bool counts_huge_pages = false;  // Mounted with memory_hugetlb_accounting.

  [[nodiscard]] bool is_v1() const { return version == Enforcement::cgroup_v1; }
  [[nodiscard]] std::string path_of(std::string_view name) const {
    return name == top ? mount : mount + std::string(name.substr(top == "/" ? 0 : top.size()));
  }
};

inline std::string parent_of(std::string_view name) {
  return std::string(name.substr(0, std::max<std::size_t>(name.rfind('/'), 1)));
}

inline std::string child_of(std::string_view name, std::string_view leaf) {
  return fmt::format("{}/{}", name == "/" ? "" : name, leaf);
}

inline std::string_view leaf_of(std::string_view name) { return name.substr(name.rfind('/') + 1); }

// mountinfo writes a space as \040.
inline std::string unescape(std::string_view field) {
  std::string text;
  for (std::size_t i = 0; i < field.size(); ++i) {
    const auto code = field[i] == '\\' ? to_integer(field.substr(i + 1, 3), 8) : std::nullopt;
    text += code ? static_cast<char>(*code) : field[i];
    if (code) i += 3;
  }
  return text;
}

// On a hybrid system a controller is wherever a v1 line names it.
inline std::optional<Hierarchy> own_membership(std::string_view own_cgroups, std::string_view controller) {
  std::optional<Hierarchy> found;
  for (const auto line : split(own_cgroups, "\n")) {
    const auto first = line.find(':');
    const auto second = line.find(':', first + 1);
    if (second == std::string_view::npos || !line.substr(second + 1).starts_with('/')) continue;
    const std::string own(line.substr(second + 1));
    const auto controllers = line.substr(first + 1, second - first - 1);
    if (has_word(controllers, controller, ",")) return Hierarchy{Enforcement::cgroup_v1, own};
    if (line.starts_with("0::")) found = Hierarchy{Enforcement::cgroup_v2, own};
  }
  return found;
}

// Both throw an Obstacle if there is none.
inline Hierarchy parse_hierarchy(std::string_view own_cgroups, std::string_view mountinfo,
                                 std::string_view controller = "memory") {
  auto found = own_membership(own_cgroups, controller);
  for (const auto line : split(found ? mountinfo : "", "\n")) {
    const auto dash = line.find(" - cgroup");
    if (dash == std::string_view::npos) continue;
    const auto mount = split(line.substr(0, dash), " ");
    const auto system = split(line.substr(dash + 3), " ");
    if (!found || mount.size() < 6 || system.size() < 3) continue;
    const auto has_option = [&](std::string_view option) { return has_word(system[2], option, ","); };
    if (found->is_v1() ? system[0] != "cgroup" || !has_option(controller) : system[0] != "cgroup2") continue;
    const std::string top = unescape(mount[3]);
    const std::string point = unescape(mount[4]);
    // A later mount covers an earlier one at the same point. Elsewhere, the first that shows the most wins.
    const bool better = found->mount.empty() || point == found->mount || top.size() < found->top.size();
    if (!top.starts_with('/') || !is_within(found->own, top) || !better) continue;
    found->mount = point;
    found->top = top;
    found->read_only = has_word(mount[5], "ro", ",") || has_option("ro");
    found->local_events = has_option("memory_localevents");
    found->counts_huge_pages = has_option("memory_hugetlb_accounting");
  }
  if (!found || found->mount.empty()) {
    throw Obstacle(
        "cannot limit memory: no cgroup file system is mounted that shows this process's cgroup",
        fmt::format("As root, run \"mount -t {} none /sys/fs/cgroup\", or start the container with one.",
                    found && found->is_v1() ? "cgroup -o memory" : "cgroup2"));
  }
  return *found;
}

inline Hierarchy find_hierarchy(std::string_view controller = "memory") {
  const auto own = read_record(AT_FDCWD, "/proc/self/cgroup");
  const auto mounts = own ? read_file(AT_FDCWD, "/proc/self/mountinfo") : std::nullopt;
  if (own && mounts) return parse_hierarchy(*own, *mounts, controller);
  throw Obstacle(fmt::format("cannot limit memory: cannot read /proc/self/{}: {}",
                             own ? "mountinfo" : "cgroup", reason()),
                 "Mount /proc, on a kernel that has cgroups.");
}

// Whether a cgroup of version 2 has been given it.
inline bool has_memory_controller(const Hierarchy& hierarchy, const std::string& name) {
  return has_word(read_file(AT_FDCWD, hierarchy.path_of(name) + "/cgroup.controllers").value_or(""),
                  "memory");
}

}  // namespace cgleash
