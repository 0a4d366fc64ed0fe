#include "launcher/enclosure/placement.hpp"

#include <sys/stat.h>

#include "launcher/enclosure/parent.hpp"
#include "launcher/enclosure/scope.hpp"
#include "launcher/sys/users.hpp"

namespace cgleash {
namespace {

bool may_move_within(const Hierarchy& hierarchy, const std::string& name) {
  return static_cast<bool>(open_at(AT_FDCWD, hierarchy.path_of(name) + "/cgroup.procs", O_WRONLY));
}

bool is_schedulers(std::string_view name) {
  const std::string lower = lowercase(name);
  return std::ranges::any_of(std::array{"slurm", "condor", "/lsf", "/pbs", "/torque", "/sge"},
                             [&](const char* mark) { return lower.find(mark) != std::string::npos; });
}

// HTCondor puts a job in X.slice/X.scope, and tracks and limits the slice.
bool is_scope_of_its_slice(std::string_view name) {
  const auto leaf = leaf_of(name);
  return leaf.ends_with(".scope") &&
         leaf_of(parent_of(name)) == fmt::format("{}.slice", leaf.substr(0, leaf.rfind('.')));
}

std::optional<std::string> limit_of(Cgroup& cgroup) {
  const Bytes limit = std::min(cgroup.limit().value_or(unlimited), cgroup.throttle());
  if (limit < unlimited) return fmt::format("the limit of {} on {}", human(limit), cgroup.name());
  const bool swap = cgroup.read_size("memory.swap.max").value_or(unlimited) < unlimited;
  const bool processor = !cgroup.read("cpu.max").value_or("max").starts_with("max") ||
                         !trim(cgroup.read("cpuset.cpus").value_or("")).empty();
  if (swap || processor) return fmt::format("the {} limit on {}", swap ? "swap" : "processor", cgroup.name());
  return std::nullopt;
}

// What a job made under `parent` would escape from.
std::optional<std::string> left_behind(const Hierarchy& hierarchy, const std::string& parent) {
  for (std::string name = hierarchy.own; !is_within(parent, name); name = parent_of(name)) {
    const auto cgroup = open_cgroup(hierarchy, name);
    if (auto limit = cgroup ? limit_of(*cgroup) : std::nullopt) return limit;
    const bool ours = leaf_of(name) == callers_leaf;
    if (is_schedulers(name) && !ours && !is_scope_of_its_slice(name)) return "the scheduler's cgroup " + name;
  }
  return std::nullopt;
}

std::string named_parent(const Hierarchy& hierarchy, const std::string& given) {
  const auto resolve = [&hierarchy](const std::string& path) -> std::optional<std::string> {
    // A cgroup file system holds no links, so most paths need no resolving.
    const bool plain = is_within(path, hierarchy.mount) && (path + "/").find("//") == std::string::npos &&
                       path.find("/.") == std::string::npos;
    std::array<char, PATH_MAX> buffer;
    const char* real = plain && exists(AT_FDCWD, path) ? path.c_str() : realpath(path.c_str(), buffer.data());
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

// The commands that hand the controller down to `name`, each followed by " && ".
std::string hand_down(const Hierarchy& hierarchy, std::string name) {
  std::string commands;
  while (name != hierarchy.top && !has_memory_controller(hierarchy, name)) {
    name = parent_of(name);
    commands.insert(
        0, fmt::format("echo +memory >{}/cgroup.subtree_control && ", shell_word(hierarchy.path_of(name))));
  }
  return commands;
}

// How root can hand our cgroup to this user. The files that hold its limits stay root's.
std::string chown_fix(const Hierarchy& hierarchy) {
  const std::string user = shell_word(user_name(own_uid()));
  const bool is_root = !exists(AT_FDCWD, hierarchy.path_of(hierarchy.own) + "/cgroup.type");
  const std::string name = is_root ? child_of(hierarchy.own, user_name(own_uid())) : hierarchy.own;
  return fmt::format("As root, run \"{0}{1}cd {2} && chown {3} . cgroup.procs cgroup.subtree_control{4}.",
                     hand_down(hierarchy, name),
                     is_root ? fmt::format("mkdir -p {} && ", shell_word(hierarchy.path_of(name))) : "",
                     shell_word(hierarchy.path_of(name)), user,
                     is_root ? " && echo PID >cgroup.procs\", with your shell's PID" : "\"");
}

// This does not suggest "--enforce poll" to silence the warning: on cgroup v1 that would cost the true
// verdict.
std::string_view scheduler_fix(const Hierarchy& hierarchy) {
  if (lowercase(hierarchy.own).find("condor") != std::string::npos) {
    return "HTCondor delegates a job's cgroup from 23.0.16 on, if it runs as root on cgroup v2 and "
           "BASE_CGROUP is not empty.";
  }
  return "This scheduler delegates no cgroup. The kernel enforces only the limit that the scheduler sets, so "
         "ask it for the memory that the job needs.";
}

std::string delegation_fix(const Hierarchy& hierarchy) {
  if (is_schedulers(hierarchy.own)) return std::string(scheduler_fix(hierarchy));
  const std::string user = user_name(own_uid());
  if (hierarchy.version == Enforcement::cgroup_v1) {
    return fmt::format("As root, run \"install -d -o {0} {1}\", then give \"--cgroup {1}\".",
                       shell_word(user), shell_word(hierarchy.path_of(child_of(hierarchy.own, user))));
  }
  if (!has_memory_controller(hierarchy, hierarchy.top)) return controller_fix(hierarchy, hierarchy.top);
  if (!hierarchy.own.ends_with(".service")) return chown_fix(hierarchy);
  return fmt::format(
      "If {0} runs as {1}, set \"Delegate=yes\" in it. Otherwise start from the shell that "
      "\"sudo systemd-run --uid={1} -p Delegate=yes --shell\" opens.",
      leaf_of(hierarchy.own), shell_word(user));
}

// Returns why systemd gave no scope, if it was the way to get one.
std::optional<Obstacle> try_scope(Hierarchy& hierarchy, const Plan& plan) {
  if (plan.in_batch || !in_login_unit(hierarchy)) return std::nullopt;
  if (const auto limit = left_behind(hierarchy, slice_for_scope(hierarchy))) {
    return Obstacle("a scope of its own would leave " + *limit, chown_fix(hierarchy));
  }
  return enter_scope(hierarchy);
}

}  // namespace

std::string controller_fix(const Hierarchy& hierarchy, const std::string& name) {
  if (!has_memory_controller(hierarchy, hierarchy.top)) {
    return "Delegate it to the container, or boot without cgroup_disable=memory.";
  }
  const std::string commands = hand_down(hierarchy, name);
  return fmt::format("As root, run \"{}\", or set Delegate=memory in its unit.",
                     commands.substr(0, commands.rfind(" && ")));
}

std::optional<uid_t> owner_of(const Hierarchy& hierarchy, const std::string& name) {
  struct stat procs {};
  const bool found = stat((hierarchy.path_of(name) + "/cgroup.procs").c_str(), &procs) == 0;
  return found ? std::optional(procs.st_uid) : std::nullopt;
}

Obstacle obstacle_in(std::string_view cgroup, std::string_view why, std::string_view fix) {
  return {fmt::format("cannot limit memory in {}: {}", cgroup, why), fix};
}

Obstacle refusal(const Hierarchy& hierarchy, const std::string& parent, std::string_view attempt, int error) {
  if (error == EROFS) {
    return obstacle_in(
        parent, fmt::format("{} is mounted read-only", hierarchy.mount),
        fmt::format("As root, run \"mount -o remount,bind,rw {}\". For a container, give Docker 28 or later "
                    "\"--security-opt writable-cgroups=true\", or Podman on cgroup v2 \"--security-opt "
                    "unmask=/sys/fs/cgroup\".",
                    shell_word(hierarchy.mount)));
  }
  const std::string why = fmt::format("{}: {}", attempt, reason(error));
  if (error != EACCES && error != EPERM) {
    return obstacle_in(parent, why, "Run \"cgleash --check\", or name another cgroup with --cgroup.");
  }
  const uid_t owner = owner_of(hierarchy, parent).value_or(own_uid());
  return obstacle_in(parent, owner != own_uid() ? "it belongs to " + user_name(owner) : why,
                     delegation_fix(hierarchy));
}

std::string choose_parent(Hierarchy& hierarchy, const Plan& plan) {
  if (hierarchy.read_only) throw refusal(hierarchy, plan.cgroup.value_or(hierarchy.own), "", EROFS);
  if (plan.cgroup) return named_parent(hierarchy, *plan.cgroup);
  if (hierarchy.version == Enforcement::cgroup_v1) return hierarchy.own;

  const auto no_scope = try_scope(hierarchy, plan);
  std::string above = hierarchy.own == hierarchy.top ? hierarchy.own : parent_of(hierarchy.own);
  if (leaf_of(hierarchy.own) == callers_leaf) return above;
  if (may_move_within(hierarchy, hierarchy.own)) {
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
