#include "htcondor/ending.hpp"

#include <csignal>

#include "site/verdicts.hpp"

namespace cgleash::htcondor {
namespace {

// The starter holds, and says to ask for more, when we die by SIGKILL after any kill by the kernel.
constexpr Ending htcondors_hold{true, SIGKILL};
constexpr Ending exit_as_killed{false, 128 + SIGKILL};

constexpr Ending by(Token token) { return {true, token}; }

// Whether a rule in the job's ad is going to hold it by our attributes.
bool is_heard(const Job& job, Receipt receipt) {
  return job.can_be_held_at_exit() && receipt == Receipt::by_schedd;
}

// From a container, a signal could not be told from an exit code of the job's.
bool knows_tokens(const Job& job) { return job.has_policy() && !job.in_docker; }

// Whether a failed transfer would come first, with a reason of its own.
bool transfer_hides_reason(const Job& job, Delivery delivery) {
  const bool is_replaced =
      is_heard(job, delivery.receipt) && keeps_vacate_reason(job.ad) && !job.retries_itself();
  return delivery.outputs_missing && !is_replaced;
}

// Whether the starter makes its own hold for memory, however we end.
bool starter_comes_first(const Job& job, const Report& report) {
  const bool was_kernels = by_kernel(report.limits.enforcement) || killed_from_outside(report.verdict);
  if (report.memory.oom_killed != true || !was_kernels) return false;
  if (!job.cgroup.watched_on_v1) return job.old_starter;
  // Our own processes are in the slot too, so of two equal limits the slot's runs out first.
  return report.verdict != Verdict::memory_limit ||
         (job.cgroup.limit && report.limits.hard >= job.cgroup.limit);
}

Exit after_overrun(const Job& job, const Report& report, Delivery delivery) {
  const bool heard = is_heard(job, delivery.receipt);
  const bool wants_htcondors = transfer_hides_reason(job, delivery) || job.retries_itself();
  if (job.in_docker) {
    return {.ending = exit_as_killed,
            .note = heard && !wants_htcondors ? DockerNote::policy : DockerNote::memory};
  }
  if (heard && !wants_htcondors) return {exit_as_killed, true};
  if (knows_tokens(job) && !heard) {
    // If the start was announced and the end was not, the policy would release HTCondor's hold.
    const bool htcondors_is_sure = !job.wants_remote_updates() && job.cgroup.limit &&
                                   report.limits.enforcement == Enforcement::cgroup_v2;
    const bool has_our_text = delivery.receipt == Receipt::by_starter && !wants_htcondors;
    if (has_our_text || !htcondors_is_sure) return {by(token_asked_too_little), has_our_text};
  }
  return {htcondors_hold};
}

// For a job that is not to be told to ask for more. `note` is for a Docker job that no policy holds.
Exit without_blame(const Job& job, Ending ending, Token token, DockerNote note, Receipt receipt) {
  const bool heard = is_heard(job, receipt);
  if (job.in_docker) return {.ending = ending, .note = heard ? DockerNote::policy : note};
  if (knows_tokens(job) && !heard) return {by(token), receipt == Receipt::by_starter};
  return {ending, heard};
}

Exit after_failed_start(const Job& job, const Plan& plan, Ending ending, Receipt receipt) {
  // Docker's own init exits with the same statuses, and HTCondor holds no such job.
  const bool as_without_us = plan.enforce == Enforce::off || !job.has_policy();
  if (job.in_docker && ending.exec_error != 0 && as_without_us) return {ending};
  return without_blame(job, ending, token_not_started, DockerNote::not_started, receipt);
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

Exit exit_for_verdict(const Job& job, const Plan& plan, const Report& report, Ending ending,
                      Delivery delivery) {
  if (report.verdict == Verdict::not_started) return after_failed_start(job, plan, ending, delivery.receipt);
  ending = as_jobs_own(job, ending, delivery.receipt);
  // HTCondor then sees what it would have seen without us.
  if (plan.enforce == Enforce::off) {
    return {report.job.exit_code ? Ending{false, *report.job.exit_code} : ending};
  }
  if (asked_too_little(report.verdict)) return after_overrun(job, report, delivery);
  if (killed_from_outside(report.verdict)) {
    return without_blame(job, exit_as_killed, token_killed_from_outside, DockerNote::outside,
                         delivery.receipt);
  }
  if (met_other_limit(report.verdict)) {
    // SIGKILL is avoided, because the starter may take that for memory.
    return without_blame(job, ending.by_signal ? exit_as_killed : ending, token_other_limit,
                         DockerNote::other_limit, delivery.receipt);
  }
  const bool kernel_killed = report.verdict == Verdict::inner_limit || report.memory.oom_killed == true;
  return {kernel_killed && ending.by_signal && ending.number == SIGKILL ? exit_as_killed : ending};
}

}  // namespace

Exit choose_exit(const Job& job, const Plan& plan, const Report& report, Ending ending, Delivery delivery) {
  Exit chosen = exit_for_verdict(job, plan, report, ending, delivery);
  // A trial's job that could not be executed is held already.
  const bool is_held = plan.enforce == Enforce::off && ending.exec_error != 0 && job.has_policy();
  if (!is_held && (transfer_hides_reason(job, delivery) || starter_comes_first(job, report))) {
    chosen.has_our_reason = false;
  }
  return chosen;
}

}  // namespace cgleash::htcondor
