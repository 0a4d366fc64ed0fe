// Getting a delegated cgroup from systemd.
#pragma once

#include "launcher/enclosure/hierarchy.hpp"

namespace cgleash {

// Whether we are in a login session or a desktop application: a unit that systemd keeps to itself.
bool in_login_unit(const Hierarchy& hierarchy);

// systemd may take the controllers from such a unit's children at any time, and their limits with them.
bool in_undelegated_unit(const Hierarchy& hierarchy);

// Whether this cgroup is a unit that systemd stops when the kernel kills any process in it or below it.
bool is_stopped_at_a_kill(const std::string& name);

// The cgroup that a scope of ours would be made in.
std::string slice_for_scope(const Hierarchy& hierarchy);

// Moves this process into a new, delegated scope, and updates `hierarchy`. Returns why not, if that fails.
std::optional<Obstacle> enter_scope(Hierarchy& hierarchy);

// A login lasts while any process is left in it, and the user's scopes end with the last login. The survivors
// of a job in `cgroup` cannot be moved back from a scope of ours, so a process stays in the login for them.
void keep_login_for_survivors(const std::string& cgroup);

}  // namespace cgleash
