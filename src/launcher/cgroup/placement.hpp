// Choosing the cgroup under which the job's own is made.
#pragma once

#include "launcher/cgroup/ancestry.hpp"
#include "launcher/cgroup/scope.hpp"

namespace cgleash {

// Cgroup v2 gives a controller only to the children of a cgroup that holds no process. So while any run is
// live, the parent is split: the processes that share it wait in this child.
constexpr const char* callers_leaf = "cgleash.callers";

// Where a run's cgroup is, or is about to be. It lies in shared memory, for the front to find it by.
struct CgroupAddress {
  int owner = 0;               // The PID that the caller knows, which names the cgroup.
  bool among_callers = false;  // The supervisor is in the parent's leaf for callers.
  std::size_t size = 0;
  std::array<char, PATH_MAX> letters;

  [[nodiscard]] std::string name() const { return {letters.data(), size}; }
  void set(std::string_view name) { size = name.copy(letters.data(), letters.size()); }
};

inline bool may_move_within(const Hierarchy& hierarchy, const std::string& name) {
  return static_cast<bool>(open_at(AT_FDCWD, hierarchy.path_of(name) + "/cgroup.procs", O_WRONLY));
}

// HTCondor puts a job in X.slice/X.scope, and tracks and limits the slice.
inline bool is_scope_of_its_slice(std::string_view name) {
  const auto leaf = leaf_of(name);
  return leaf.ends_with(".scope") &&
         leaf_of(parent_of(name)) == fmt::format("{}.slice", leaf.substr(0, leaf.rfind('.')));
}

inline std::optional<std::string> limit_of(Cgroup& cgroup) {
  const Bytes limit =
      std::min(cgroup.limit().value_or(unlimited), cgroup.read_size("memory.high").value_or(unlimited));
  if (limit < unlimited) return fmt::format("the limit of {} on {}", human(limit), cgroup.name());
  const bool swap = cgroup.read_size("memory.swap.max").value_or(unlimited) < unlimited;
  const bool processor = !cgroup.read("cpu.max").value_or("max").starts_with("max") ||
                         !trim(cgroup.read("cpuset.cpus").value_or("")).empty();
  if (swap || processor) return fmt::format("the {} limit on {}", swap ? "swap" : "processor", cgroup.name());
  return std::nullopt;
}

// What a job made under `parent` would escape from.
inline std::optional<std::string> left_behind(const Hierarchy& hierarchy, const std::string& parent) {
  for (std::string name = hierarchy.own; !is_within(parent, name); name = parent_of(name)) {
    const auto cgroup = open_cgroup(hierarchy, name);
    if (auto limit = cgroup ? limit_of(*cgroup) : std::nullopt) return limit;
    const bool ours = leaf_of(name) == callers_leaf;
    if (is_schedulers(name) && !ours && !is_scope_of_its_slice(name)) return "the scheduler's cgroup " + name;
  }
  return std::nullopt;
}

inline std::string named_parent(const Hierarchy& hierarchy, const std::string& given) {
  const auto resolve = [&hierarchy](const std::string& path) -> std::optional<std::string> {
    std::array<char, PATH_MAX> buffer;
    // There are no links among cgroups.
    const bool is_real = is_within(path, hierarchy.mount) && !path.ends_with('/') &&
                         path.find("/.") == path.npos && path.find("//") == path.npos;
    const char* real =
        is_real && exists(AT_FDCWD, path) ? path.c_str() : realpath(path.c_str(), buffer.data());
    if (real == nullptr || !is_within(real, hierarchy.mount)) return {};
    const std::string_view below = std::string_view(real).substr(hierarchy.mount.size());
    return below.empty() ? hierarchy.top : child_of(hierarchy.top, below.substr(1));
  };
  const std::string absolute = given.starts_with('/') ? given : "/" + given;
  auto name = resolve(given);
  if (!name && is_within(absolute, hierarchy.top)) name = resolve(hierarchy.path_of(absolute));
  if (!name) {
    throw obstacle_in(in_quotes(given), fmt::format("there is no such cgroup under {}", hierarchy.mount),
                      "Create and delegate it, or leave --cgroup out.");
  }
  if (const auto limit = left_behind(hierarchy, *name)) {
    throw obstacle_in(*name, "the job would leave " + *limit,
                      "Name a cgroup below that one, or leave --cgroup out.");
  }
  return *name;
}

// Returns why systemd gave no scope, if it was the way to get one.
inline std::optional<Obstacle> try_scope(Hierarchy& hierarchy, const Plan& plan) {
  if (plan.in_batch || !in_login_unit(hierarchy)) return std::nullopt;
  if (const auto limit = left_behind(hierarchy, slice_for_scope(hierarchy))) {
    return Obstacle("a scope of its own would leave " + *limit, chown_fix(hierarchy));
  }
  return enter_scope(hierarchy);
}

// Throws an Obstacle. In a login shell it may move this process to a new scope, and updates `hierarchy`.
inline std::string choose_parent(Hierarchy& hierarchy, const Plan& plan) {
  if (hierarchy.read_only) throw refusal(hierarchy, plan.cgroup.value_or(hierarchy.own), "", EROFS);
  if (plan.cgroup) return named_parent(hierarchy, *plan.cgroup);
  if (hierarchy.is_v1()) return hierarchy.own;

  const auto no_scope = try_scope(hierarchy, plan);
  std::string above = hierarchy.own == hierarchy.top ? hierarchy.own : parent_of(hierarchy.own);
  if (leaf_of(hierarchy.own) == callers_leaf) return above;
  // An HTCondor that is not root leaves the scope ours as well, but its slice is still the place for
  // children.
  const bool has_slice = is_scope_of_its_slice(hierarchy.own) && may_move_within(hierarchy, above);
  if (!has_slice && may_move_within(hierarchy, hierarchy.own)) {
    // A login session has no Delegate= to set, so if systemd gave it no scope, its own cgroup must do.
    if (no_scope || !in_undelegated_unit(hierarchy)) return hierarchy.own;
    throw obstacle_in(hierarchy.own, "systemd has not delegated it",
                      fmt::format("Set \"Delegate=yes\" in {}.", leaf_of(hierarchy.own)));
  }
  const int error = errno;
  // A manager may keep our cgroup to itself and delegate the one above.
  if (may_move_within(hierarchy, above) && !left_behind(hierarchy, above)) return above;
  const Obstacle refused = refusal(hierarchy, hierarchy.own, "cannot write to it", error);
  if (no_scope) throw Obstacle(fmt::format("{}, and {}", refused.cause, no_scope->cause), no_scope->fix);
  throw Obstacle(refused.cause, plan.in_batch ? scheduler_fix(hierarchy) : refused.fix);
}

}  // namespace cgleash
