#include "htcondor/outcome.hpp"

#include <csignal>

#include "htcondor/records.hpp"

namespace cgleash::htcondor {
namespace {

constexpr Ending exit_as_killed{false, 128 + SIGKILL};

std::string_view choose_action(const Job& job, const History& history, const Report& report,
                               std::int64_t kills) {
  if (report.verdict == Verdict::running) {
    // A policy that goes by the subcode alone would release each hold for disk, without end.
    if (history.disk_hold_unmarked) return "none";
    // Under a kernel limit of ours, only a kill from outside can leave the verdict at `running`.
    return by_kernel(report.limits.enforcement) && report.limits.hard ? "rerun" : "none";
  }
  // An old starter requeues the job whatever we say, so there it is the next start that holds it.
  if (killed_from_outside(report.verdict)) {
    return kills > history.reruns_allowed && !job.requeues_small_kills ? "hold" : "rerun";
  }
  return asked_too_little(report.verdict) || report.verdict == Verdict::not_started ? "hold" : "none";
}

std::int64_t outside_kills(const History& history, Verdict verdict) {
  if (killed_from_outside(verdict)) return history.outside_kills + 1;
  return verdict == Verdict::running || history.refusal ? history.outside_kills : 0;
}

bool checkpoints(const Ad& job) {
  return job.expression("WantFTOnCheckpoint") || job.expression("WantCheckpointSignal");
}

enum class Role { policy, figure, record };

struct Row {
  const char* name;
  std::string expression;
  Role role;
};

}  // namespace

Attributes job_attributes(const Job& job, const History& history, const Report& report) {
  const auto kills = outside_kills(history, report.verdict);
  const auto action = choose_action(job, history, report, kills);
  const Verdict verdict = history.refusal ? history.refusal->verdict : report.verdict;
  const auto advice = report.advice ? std::optional(report.advice->request) : std::nullopt;
  const auto need_is = report.memory.need_is;
  const std::vector<Row> rows{
      {"ChirpCgleashAction", chirp_string(action), Role::policy},
      {"ChirpCgleashVerdict", chirp_string(name(verdict)), Role::policy},
      {"ChirpCgleashSummary", chirp_string(report.hold ? report.hold->reason : report.summary), Role::record},
      {"ChirpCgleashNeedMB", megabytes_or("undefined", report.memory.need), Role::figure},
      {"ChirpCgleashNeedIs", need_is ? chirp_string(name(*need_is)) : "undefined", Role::figure},
      {"ChirpCgleashAdviceMB", megabytes_or("undefined", advice), Role::figure},
      {"ChirpCgleashLimitMB", megabytes_or("undefined", report.limits.hard), Role::figure},
      {"ChirpCgleashOutsideKills", std::to_string(kills), Role::record},
      {"ChirpCgleashHolds", std::to_string(history.holds), Role::policy},
      {"ChirpCgleashRun", std::to_string(history.starts), Role::policy},
  };

  const bool running = report.verdict == Verdict::running;
  const bool keeps_figures = history.refusal && asked_too_little(verdict);
  Attributes attributes;
  for (const Row& row : rows) {
    if (keeps_figures && row.role == Role::figure) continue;
    // Each costs the schedd a transaction, so a start sends only what the policy needs or must not see again.
    if (running && row.role != Role::policy && kills == 0 && !job.ad.expression(row.name)) continue;
    attributes.push_back({row.name, row.expression});
  }
  if (running) return attributes;
  if (history.refusal) attributes.push_back({"ChirpCgleashRefusedRun", std::to_string(history.starts)});
  // A restart after a checkpoint keeps NumShadowStarts, so the policy would take its `rerun` for an end.
  const bool may_go_on = action == "none" && checkpoints(job.ad);
  // A policy that held the job before its exit would race with the starter, and lose its files.
  attributes.push_back({.name = "ChirpCgleashEndedRun",
                        .expression = may_go_on ? "undefined" : std::to_string(history.starts),
                        .never_at_once = true});
  return attributes;
}

Ending choose_ending(const Job& job, const Report& report, Ending ending, Delivery delivery) {
  // The starter holds, and says to ask for more, when we die by SIGKILL after any kill by the kernel.
  if (asked_too_little(report.verdict)) {
    // retry_request_memory acts only on that hold.
    const bool retries = job.ad.expression("TransformBody_RequestMemory").has_value();
    const bool ours =
        job.has_hold_policy() && delivery.attributes_taken && !delivery.outputs_missing && !retries;
    return ours ? exit_as_killed : ending;
  }
  const bool kernel_killed = killed_from_outside(report.verdict) || report.verdict == Verdict::inner_limit ||
                             report.memory.oom_killed == true;
  return kernel_killed && ending.by_signal && ending.number == SIGKILL ? exit_as_killed : ending;
}

}  // namespace cgleash::htcondor
