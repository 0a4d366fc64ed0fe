// Choosing the cgroup under which the job's own is made.
#pragma once

#include "cgleash/plan.hpp"
#include "launcher/enclosure/hierarchy.hpp"

namespace cgleash {

// Throws an Obstacle. In a login shell it may move this process to a new scope, and updates `hierarchy`.
std::string choose_parent(Hierarchy& hierarchy, const Plan& plan);

// How to give the memory controller to a cgroup of version 2 that lacks it.
std::string controller_fix(const Hierarchy& hierarchy, const std::string& name);

std::optional<uid_t> owner_of(const Hierarchy& hierarchy, const std::string& name);

Obstacle obstacle_in(std::string_view cgroup, std::string_view why, std::string_view fix);

// Explains the errno of a failed attempt to use `parent`.
Obstacle refusal(const Hierarchy& hierarchy, const std::string& parent, std::string_view attempt, int error);

}  // namespace cgleash
