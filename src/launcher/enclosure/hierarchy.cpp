#include "launcher/enclosure/hierarchy.hpp"

#include "cgleash/files.hpp"

namespace cgleash {
namespace {

// mountinfo writes a space as \040.
std::string unescape(std::string_view field) {
  std::string text;
  for (std::size_t i = 0; i < field.size(); ++i) {
    const auto code = field[i] == '\\' ? to_integer(field.substr(i + 1, 3), 8) : std::nullopt;
    text += code ? static_cast<char>(*code) : field[i];
    if (code) i += 3;
  }
  return text;
}

// On a hybrid system a controller is wherever a v1 line names it.
std::optional<Hierarchy> own_membership(std::string_view own_cgroups, std::string_view controller) {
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

}  // namespace

std::string parent_of(std::string_view name) {
  return std::string(name.substr(0, std::max<std::size_t>(name.rfind('/'), 1)));
}

std::string child_of(std::string_view name, std::string_view leaf) {
  return fmt::format("{}/{}", name == "/" ? "" : name, leaf);
}

std::string_view leaf_of(std::string_view name) { return name.substr(name.rfind('/') + 1); }

std::string Hierarchy::path_of(std::string_view name) const {
  return name == top ? mount : mount + std::string(name.substr(top == "/" ? 0 : top.size()));
}

Hierarchy parse_hierarchy(std::string_view own_cgroups, std::string_view mountinfo,
                          std::string_view controller) {
  auto found = own_membership(own_cgroups, controller);
  for (const auto line : split(found ? mountinfo : "", "\n")) {
    const auto dash = line.find(" - cgroup");
    if (dash == std::string_view::npos) continue;
    const auto mount = split(line.substr(0, dash), " ");
    const auto system = split(line.substr(dash + 3), " ");
    if (!found || mount.size() < 6 || system.size() < 3) continue;
    const bool v2 = found->version == Enforcement::cgroup_v2;
    if (v2 ? system[0] != "cgroup2" : system[0] != "cgroup" || !has_word(system[2], controller, ",")) {
      continue;
    }
    const std::string top = unescape(mount[3]);
    const std::string point = unescape(mount[4]);
    const bool read_only = has_word(mount[5], "ro", ",") || has_word(system[2], "ro", ",");
    // A later mount covers an earlier one at the same point. Elsewhere, the first that shows the most wins.
    const bool better = found->mount.empty() || point == found->mount || top.size() < found->top.size();
    if (!top.starts_with('/') || !is_within(found->own, top) || !better) continue;
    found = Hierarchy{found->version,
                      found->own,
                      point,
                      top,
                      read_only,
                      has_word(system[2], "memory_localevents", ","),
                      has_word(system[2], "memory_hugetlb_accounting", ",")};
  }
  if (!found || found->mount.empty()) {
    const bool v1 = found && found->version == Enforcement::cgroup_v1;
    throw Obstacle(
        "cannot limit memory: no cgroup file system is mounted that shows this process's cgroup",
        fmt::format("As root, run \"mount -t {} none /sys/fs/cgroup\", or start the container with one.",
                    v1 ? "cgroup -o memory" : "cgroup2"));
  }
  return *found;
}

Hierarchy find_hierarchy(std::string_view controller) {
  const auto own = read_record(AT_FDCWD, "/proc/self/cgroup");
  const auto mounts = own ? read_file(AT_FDCWD, "/proc/self/mountinfo") : std::nullopt;
  if (own && mounts) return parse_hierarchy(*own, *mounts, controller);
  throw Obstacle(fmt::format("cannot limit memory: cannot read /proc/self/{}: {}",
                             own ? "mountinfo" : "cgroup", reason()),
                 "Mount /proc, on a kernel that has cgroups.");
}

bool has_memory_controller(const Hierarchy& hierarchy, const std::string& name) {
  return has_word(read_file(AT_FDCWD, hierarchy.path_of(name) + "/cgroup.controllers").value_or(""),
                  "memory");
}

}  // namespace cgleash
