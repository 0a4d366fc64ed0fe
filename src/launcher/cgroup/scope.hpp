// Getting a delegated cgroup from systemd.
#pragma once

#include <sys/xattr.h>

#include "launcher/cgroup/obstacles.hpp"

namespace cgleash {

// A slice with an @ in its name is a slot of HTCondor's, of which systemd knows nothing.
inline bool is_unit(const std::string& name) {
  const std::string slice(leaf_of(parent_of(name)));
  return slice.ends_with(".slice") && slice.find('@') == std::string::npos &&
         (name.ends_with(".scope") || name.ends_with(".service")) && exists(AT_FDCWD, "/run/systemd/system");
}

// Only newer managers mark a unit that they have delegated.
inline bool in_unmarked_unit(const Hierarchy& hierarchy) {
  if (!is_unit(hierarchy.own)) return false;
  return getxattr(hierarchy.path_of(hierarchy.own).c_str(), "user.delegate", nullptr, 0) <= 0;
}

inline std::string unit_property(const std::string& name, const std::string& property) {
  const bool users = parent_of(name).find("/user@") != std::string::npos;
  return run_tool({"systemctl", users ? "--user" : "--system", "show", "--value", "--property=" + property,
                   std::string(leaf_of(name))})
      .output;
}

// Whether we are in a login session or a desktop application: a unit that systemd keeps to itself.
inline bool in_login_unit(const Hierarchy& hierarchy) {
  return hierarchy.own.starts_with("/user.slice/") && in_unmarked_unit(hierarchy);
}

// systemd may take the controllers from such a unit's children at any time, and their limits with them.
inline bool in_undelegated_unit(const Hierarchy& hierarchy) {
  return in_unmarked_unit(hierarchy) && unit_property(hierarchy.own, "Delegate") == "no";
}

// Whether this cgroup is a unit that systemd stops when the kernel kills any process in it or below it.
inline bool is_stopped_at_a_kill(const std::string& name) {
  return is_unit(name) && has_word("stop kill", unit_property(name, "OOMPolicy"));
}

// The cgroup that a scope of ours would be made in.
// Each manager knows only its own slices, and after su or sudo we are in another user's.
inline std::string slice_for_scope(const Hierarchy& hierarchy) {
  const std::string& own = hierarchy.own;
  if (own_uid() == 0) return parent_of(own.substr(0, own.find(".service/")));
  const std::string manager = fmt::format("/user.slice/user-{0}.slice/user@{0}.service", own_uid());
  return is_within(parent_of(own), manager) ? parent_of(own) : child_of(manager, "app.slice");
}

// Moves this process into a new, delegated scope, and updates `hierarchy`. Returns why not, if that fails.
// systemd-run would do this too, but it replaces the process, adds variables and expands "$" in arguments.
inline std::optional<Obstacle> enter_scope(Hierarchy& hierarchy) {
  const std::string unit = fmt::format("cgleash-{}-{:x}.scope", getpid(), std::lround(now().count()));
  const std::string call = fmt::format(
      "busctl --{} --quiet call org.freedesktop.systemd1 /org/freedesktop/systemd1 "
      "org.freedesktop.systemd1.Manager StartTransientUnit ssa(sv)a(sa(sv)) {} fail 5 "
      "PIDs au 1 {} Delegate b true Slice s {} CollectMode s inactive-or-failed Description s cgleash 0",
      own_uid() == 0 ? "system" : "user", unit, getpid(), leaf_of(slice_for_scope(hierarchy)));
  const auto words = split(call);  // A unit's name has no blanks.
  const auto result = run_tool({words.begin(), words.end()});
  if (!result.succeeded) {
    return Obstacle(fmt::format("systemd gave no scope ({})", result.output),
                    fmt::format("As root, run \"loginctl enable-linger {}\". That needs the package "
                                "dbus-user-session, where there is one.",
                                own_uid()));
  }
  // The call returns when the job is queued; systemd moves us a moment later.
  const auto moved = [&] { return leaf_of((hierarchy = find_hierarchy()).own) == unit; };
  if (retry_for(Seconds(10), moved)) return std::nullopt;
  return Obstacle("systemd did not start " + unit, "Its journal says why.");
}

// A login lasts while any process is left in it, and the user's scopes end with the last login. The survivors
// of a job in `cgroup` cannot be moved back from a scope of ours, so a process stays in the login for them.
inline void keep_login_for_survivors(const std::string& cgroup) try {
  const std::string scope = parent_of(cgroup);
  if (own_uid() == 0 || !leaf_of(scope).starts_with("cgleash-") || !scope.ends_with(".scope")) return;
  const Hierarchy hierarchy = find_hierarchy();
  if (is_within(hierarchy.own, scope) || fork() != 0) return;
  prctl(PR_SET_NAME, "cgleash-login");
  setsid();
  for (const auto& name : list_directory(AT_FDCWD, "/proc/self/fd")) close(std::stoi(name));
  const Fd events = open_at(AT_FDCWD, hierarchy.path_of(scope) + "/cgroup.events", O_RDONLY);
  restore_signals({});
  // It must not keep the caller's file system busy.
  for (const int moved = chdir("/");
       moved == 0 && counter(read_record(events.get()).value_or(""), "populated") > 0;) {
    pollfd change{events.get(), POLLPRI, 0};
    poll(&change, 1, 60'000);  // A notice can be lost if systemd removes the scope at once.
  }
  _exit(0);
} catch (const Obstacle&) {
  // With no cgroups to be seen, there is no scope either.
}

}  // namespace cgleash
