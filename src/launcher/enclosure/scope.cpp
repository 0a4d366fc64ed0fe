#include "launcher/enclosure/scope.hpp"

#include <poll.h>
#include <sys/prctl.h>
#include <sys/xattr.h>
#include <unistd.h>

#include <cmath>
#include <csignal>

#include "cgleash/files.hpp"
#include "launcher/sys/machine.hpp"
#include "launcher/sys/tool.hpp"
#include "launcher/sys/users.hpp"

namespace cgleash {
namespace {

bool is_unit(const std::string& name) {
  return parent_of(name).ends_with(".slice") && (name.ends_with(".scope") || name.ends_with(".service")) &&
         exists(AT_FDCWD, "/run/systemd/system");
}

// This is how systemd's tools find the user's own manager.
std::string runtime_folder() { return fmt::format("XDG_RUNTIME_DIR=/run/user/{}", own_uid()); }

// Only newer managers leave this mark.
bool is_marked_delegated(const Hierarchy& hierarchy) {
  return getxattr(hierarchy.path_of(hierarchy.own).c_str(), "user.delegate", nullptr, 0) > 0;
}

std::string unit_property(const std::string& name, const std::string& property) {
  const bool users = parent_of(name).find("/user@") != std::string::npos;
  return run_tool({"systemctl", users ? "--user" : "--system", "show", "--value", "--property=" + property,
                   std::string(leaf_of(name))},
                  {runtime_folder()})
      .output;
}

}  // namespace

bool in_login_unit(const Hierarchy& hierarchy) {
  return hierarchy.own.starts_with("/user.slice/") && is_unit(hierarchy.own) &&
         !is_marked_delegated(hierarchy);
}

bool in_undelegated_unit(const Hierarchy& hierarchy) {
  return is_unit(hierarchy.own) && !is_marked_delegated(hierarchy) &&
         unit_property(hierarchy.own, "Delegate") == "no";
}

bool is_stopped_at_a_kill(const std::string& name) {
  return is_unit(name) && has_word("stop kill", unit_property(name, "OOMPolicy"));
}

// Each manager knows only its own slices, and after su or sudo we are in another user's.
std::string slice_for_scope(const Hierarchy& hierarchy) {
  const std::string& own = hierarchy.own;
  if (own_uid() == 0) return parent_of(own.substr(0, own.find(".service/")));
  const std::string manager = fmt::format("/user.slice/user-{0}.slice/user@{0}.service", own_uid());
  return is_within(parent_of(own), manager) ? parent_of(own) : child_of(manager, "app.slice");
}

// systemd-run would do this too, but it replaces the process, adds variables and expands "$" in arguments.
std::optional<Obstacle> enter_scope(Hierarchy& hierarchy) {
  const std::string unit = fmt::format("cgleash-{}-{:x}.scope", getpid(), std::lround(now().count()));
  const std::string call = fmt::format(
      "busctl --{} --quiet call org.freedesktop.systemd1 /org/freedesktop/systemd1 "
      "org.freedesktop.systemd1.Manager StartTransientUnit ssa(sv)a(sa(sv)) {} fail 5 "
      "PIDs au 1 {} Delegate b true Slice s {} CollectMode s inactive-or-failed Description s cgleash 0",
      own_uid() == 0 ? "system" : "user", unit, getpid(), leaf_of(slice_for_scope(hierarchy)));
  const auto words = split(call);  // A unit's name has no blanks.
  const auto result = run_tool({words.begin(), words.end()}, {runtime_folder()});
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

void keep_login_for_survivors(const std::string& cgroup) try {
  const std::string scope = parent_of(cgroup);
  if (own_uid() == 0 || !leaf_of(scope).starts_with("cgleash-") || !scope.ends_with(".scope")) return;
  const Hierarchy hierarchy = find_hierarchy();
  if (is_within(hierarchy.own, scope) || fork() != 0) return;
  prctl(PR_SET_NAME, "cgleash-login");
  setsid();
  for (const auto& name : list_directory(AT_FDCWD, "/proc/self/fd")) close(std::stoi(name));
  const Fd events = open_at(AT_FDCWD, hierarchy.path_of(scope) + "/cgroup.events", O_RDONLY);
  sigset_t none{};
  sigprocmask(SIG_SETMASK, &none, nullptr);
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
