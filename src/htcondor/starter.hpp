// How the starter that runs us behaves, and what it has set up around us.
#pragma once

#include <optional>
#include <span>
#include <string>

#include "cgleash/limits.hpp"
#include "cgleash/report.hpp"
#include "htcondor/ad.hpp"

namespace cgleash::htcondor {

// An old starter acts on any kill by the kernel, however we end. It holds the job with its own text, or,
// below 90% of the slot, may requeue it without end. From 24.8 on, and in the long-term series from 24.0.8
// on, the starter acts only if we then die by SIGKILL.
bool is_old_starter(const Ad& machine);

// Whether the job's shadow, when a run fails, holds the job for a VacateReason that is already in the queue.
bool keeps_vacate_reason(const Ad& job);

struct SlotCgroup {
  std::optional<Bytes> limit;       // HTCondor's own, for this job.
  std::optional<OuterLimit> outer;  // The tightest of the others.
  // On cgroup v1 the starter holds the job if, and only if, this cgroup or one above it has run out.
  bool watched_on_v1 = false;
};

SlotCgroup find_slot_cgroup(Bytes slot, const Ad& machine);

// Whether another wrapper of ours stands between the starter and us, as when the program that `chain` names
// calls us in its turn.
bool is_already_wrapped();

// Whether the command is the sshd of condor_ssh_to_job. `job_pids` is $_CONDOR_JOB_PIDS.
bool is_ssh_session(std::span<const std::string> command, std::string_view job_pids);

// With USE_PID_NAMESPACES the starter puts condor_pid_ns_init before the job, and requeues the job unless
// that program leaves a status file. A kill of the job's cgroup would take it along, so we do its work.
bool starts_with_namespace_init(std::span<const std::string> command);

// As condor_pid_ns_init writes it.
void write_namespace_status(const std::string& path, Ending ending);

}  // namespace cgleash::htcondor
