#include "htcondor/ending.hpp"

#include <csignal>

#include "site/verdicts.hpp"

namespace cgleash::htcondor {
namespace {

// The starter holds, and says to ask for more, when we die by SIGKILL after any kill by the kernel.
constexpr Ending htcondors_hold{true, SIGKILL};
constexpr Ending exit_as_killed{false, 128 + SIGKILL};

constexpr Ending by(Token token) { return {true, token}; }

// Whether a policy is going to hold the job by our attributes.
bool is_heard(const Job& job, Receipt receipt) { return job.has_policy() && receipt == Receipt::by_schedd; }

// From a container, a signal could not be told from an exit code of the job's.
bool knows_tokens(const Job& job) { return job.has_policy() && !job.in_docker; }

// Our own processes are in the slot too, so of two equal limits the slot's runs out first.
bool filled_slot(const Job& job, const Report& report) {
  return report.verdict == Verdict::memory_limit && job.cgroup.limit &&
         by_kernel(report.limits.enforcement) && report.limits.hard >= job.cgroup.limit;
}

Exit after_overrun(const Job& job, const Report& report, Delivery delivery) {
  const bool heard = is_heard(job, delivery.receipt);
  // retry_request_memory acts only on HTCondor's hold.
  const bool wants_htcondors = delivery.outputs_missing || job.ad.expression("TransformBody_RequestMemory");
  if (job.in_docker) {
    return {.ending = exit_as_killed,
            .note = heard && !wants_htcondors ? DockerNote::policy : DockerNote::memory};
  }
  if (heard && !wants_htcondors) return {exit_as_killed};
  if (knows_tokens(job) && !heard) {
    // If the start was announced and the end was not, the policy would release HTCondor's hold.
    const bool htcondors_is_sure = !job.wants_remote_updates() && job.cgroup.limit &&
                                   report.limits.enforcement == Enforcement::cgroup_v2;
    const bool has_our_text = delivery.receipt == Receipt::by_starter && !wants_htcondors;
    if (has_our_text || !htcondors_is_sure) return {by(token_asked_too_little)};
  }
  if (!job.cgroup.watched_on_v1 || filled_slot(job, report)) return {htcondors_hold};
  // An old starter might judge that the slot was not full, and requeue the job.
  return {htcondors_hold, job.old_starter ? LastResort::fail_transfer : LastResort::fill_slot};
}

Exit after_outside_kill(const Job& job, Delivery delivery) {
  const bool heard = is_heard(job, delivery.receipt);
  if (job.in_docker) {
    return {.ending = exit_as_killed, .note = heard ? DockerNote::policy : DockerNote::outside};
  }
  return {knows_tokens(job) && !heard ? by(token_killed_from_outside) : exit_as_killed};
}

// For a limit on time or processes. SIGKILL is avoided, because the starter may take that for memory.
Exit after_other_limit(const Job& job, Ending ending, Receipt receipt) {
  if (ending.by_signal) ending = exit_as_killed;
  if (is_heard(job, receipt)) return {ending};
  if (knows_tokens(job)) return {by(token_other_limit)};
  return {ending, LastResort::fail_transfer};
}

Exit after_failed_start(const Job& job, const Plan& plan, Ending ending, Receipt receipt) {
  // Docker's own init exits with the same statuses, and HTCondor holds no such job.
  const bool as_without_us = plan.enforce == Enforce::off || !job.has_policy();
  if (job.in_docker && ending.exec_error != 0 && as_without_us) return {ending};
  if (is_heard(job, receipt)) return {ending};
  if (knows_tokens(job)) return {by(token_not_started)};
  return {ending, LastResort::fail_transfer};
}

// Only our attributes tell the policy that a signal is the job's own. Without them, it becomes the exit code
// that a shell would give.
Ending as_jobs_own(const Job& job, Ending ending, Receipt receipt) {
  const bool like_token =
      ending.by_signal && ending.number >= token_not_started && ending.number <= token_other_limit;
  const bool mistaken =
      like_token && knows_tokens(job) && receipt == Receipt::none && !job.is_checkpoint(ending);
  return mistaken ? Ending{false, 128 + ending.number} : ending;
}

}  // namespace

Exit choose_exit(const Job& job, const Plan& plan, const Report& report, Ending ending, Delivery delivery) {
  if (report.verdict == Verdict::not_started) return after_failed_start(job, plan, ending, delivery.receipt);
  ending = as_jobs_own(job, ending, delivery.receipt);
  // HTCondor then sees what it would have seen without us.
  if (plan.enforce == Enforce::off) {
    return {report.job.exit_code ? Ending{false, *report.job.exit_code} : ending};
  }
  if (asked_too_little(report.verdict)) return after_overrun(job, report, delivery);
  if (killed_from_outside(report.verdict)) return after_outside_kill(job, delivery);
  if (met_other_limit(report.verdict)) return after_other_limit(job, ending, delivery.receipt);
  const bool kernel_killed = report.verdict == Verdict::inner_limit || report.memory.oom_killed == true;
  return {kernel_killed && ending.by_signal && ending.number == SIGKILL ? exit_as_killed : ending};
}

}  // namespace cgleash::htcondor
