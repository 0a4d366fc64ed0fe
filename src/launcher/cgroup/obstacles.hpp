// What keeps the kernel from enforcing a limit here, and what to do about it.
#pragma once

#include <sys/stat.h>

#include "launcher/run/processes.hpp"
#include "launcher/system/hierarchy.hpp"

namespace cgleash {

inline bool is_schedulers(std::string_view name) {
  const std::string lower = lowercase(name);
  return std::ranges::any_of(std::array{"slurm", "condor", "/lsf", "/pbs", "/torque", "/sge"},
                             [&](const char* mark) { return lower.find(mark) != std::string::npos; });
}

// The commands that hand the controller down to `name`, each followed by " && ".
inline std::string hand_down(const Hierarchy& hierarchy, std::string name) {
  std::string commands;
  while (name != hierarchy.top && !has_memory_controller(hierarchy, name)) {
    name = parent_of(name);
    commands.insert(
        0, fmt::format("echo +memory >{}/cgroup.subtree_control && ", shell_word(hierarchy.path_of(name))));
  }
  return commands;
}

// How to give the memory controller to a cgroup of version 2 that lacks it.
inline std::string controller_fix(const Hierarchy& hierarchy, const std::string& name) {
  if (!has_memory_controller(hierarchy, hierarchy.top)) {
    return "Delegate it to the container, or boot without cgroup_disable=memory.";
  }
  const std::string commands = hand_down(hierarchy, name);
  return fmt::format("As root, run \"{}\", or set Delegate=memory in its unit.",
                     commands.substr(0, commands.rfind(" && ")));
}

// How root can hand our cgroup to this user. The files that hold its limits stay root's.
inline std::string chown_fix(const Hierarchy& hierarchy) {
  const std::string user = shell_word(user_name(own_uid()));
  const bool is_root = !exists(AT_FDCWD, hierarchy.path_of(hierarchy.own) + "/cgroup.type");
  const std::string name = is_root ? child_of(hierarchy.own, user_name(own_uid())) : hierarchy.own;
  return fmt::format("As root, run \"{0}{1}cd {2} && chown {3} . cgroup.procs cgroup.subtree_control{4}.",
                     hand_down(hierarchy, name),
                     is_root ? fmt::format("mkdir -p {} && ", shell_word(hierarchy.path_of(name))) : "",
                     shell_word(hierarchy.path_of(name)), user,
                     is_root ? " && echo PID >cgroup.procs\", with your shell's PID" : "\"");
}

// "--enforce poll" would silence the warning, but on cgroup v1 it would cost the true verdict.
inline std::string_view scheduler_fix(const Hierarchy& hierarchy) {
  if (lowercase(hierarchy.own).find("condor") != std::string::npos) {
    return "HTCondor delegates a job's cgroup from 23.0.16 on, if it runs as root on cgroup v2 and "
           "BASE_CGROUP is not empty.";
  }
  return "This scheduler delegates no cgroup. The kernel enforces only the limit that the scheduler sets, so "
         "ask it for the memory that the job needs. A Slurm site can install cgleash-spank.so.";
}

inline std::string delegation_fix(const Hierarchy& hierarchy) {
  if (is_schedulers(hierarchy.own)) return std::string(scheduler_fix(hierarchy));
  const std::string user = user_name(own_uid());
  if (hierarchy.is_v1()) {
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

inline std::optional<uid_t> owner_of(const Hierarchy& hierarchy, const std::string& name) {
  struct stat procs {};
  const bool found = stat((hierarchy.path_of(name) + "/cgroup.procs").c_str(), &procs) == 0;
  return found ? std::optional(procs.st_uid) : std::nullopt;
}

inline Obstacle obstacle_in(std::string_view cgroup, std::string_view why, std::string_view fix) {
  return {fmt::format("cannot limit memory in {}: {}", cgroup, why), fix};
}

// Explains the errno of a failed attempt to use `parent`.
inline Obstacle refusal(const Hierarchy& hierarchy, const std::string& parent, std::string_view attempt,
                        int error) {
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

}  // namespace cgleash
