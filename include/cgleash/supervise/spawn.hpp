// Starting the job, so that none of it ever runs outside its enclosure.
#pragma once

#include <sys/types.h>

#include "cgleash/judge/evidence.hpp"
#include "cgleash/supervise/ledger.hpp"
#include "cgleash/supervise/signals.hpp"

namespace cgleash {

// As fork(), with the child in `cgroup` if there is one. Throws an Obstacle if it cannot be put there.
pid_t fork_into(Cgroup* cgroup);

// The job stays in the caller's process group and session. This process leaves the group, to outlive a
// SIGKILL to it.
void spawn_job(const Plan& plan, Enclosure& enclosure, const InheritedSignals& signals, Ledger& ledger);

std::optional<StartFailure> explain(const Misfire& misfire, const Plan& plan);

// The Failure for a fork that has just failed.
Failure fork_failure();

}  // namespace cgleash
