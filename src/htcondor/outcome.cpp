#include "htcondor/outcome.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "htcondor/records.hpp"
#include "site/verdicts.hpp"

namespace cgleash::htcondor {
namespace {

// Whether a memory hold by HTCondor, with no last word from us, would not be this job's fault.
bool is_guarded(const Job& job, const Report& running) {
  // Where the job's own overrun can end in HTCondor's hold whatever we do, that hold is never released
  // unheard.
  const bool can_avoid_hold = job.has_policy() && !job.old_starter && !job.cgroup.watched_on_v1;
  if (job.is_last_start()) return false;  // Once released, it would wait for ever.
  // Under a kernel limit of ours, only a kill from outside can take us along.
  return can_avoid_hold && by_kernel(running.limits.enforcement) && running.limits.hard;
}

std::int64_t outside_kills(const History& history, Verdict verdict) {
  if (killed_from_outside(verdict)) return history.outside_kills + 1;
  return history.refusal ? history.outside_kills : 0;
}

std::string_view choose_action(const Job& job, const Plan& plan, const History& history,
                               const Report& report) {
  if (report.verdict == Verdict::not_started) return "hold";
  if (plan.enforce == Enforce::off) return "none";
  // An old starter may requeue the job whatever we say, so there it is the next start that holds it.
  if (killed_from_outside(report.verdict)) {
    const bool used_up = outside_kills(history, report.verdict) > history.reruns_allowed;
    const bool cannot_rerun = job.is_last_start() || (!job.has_policy() && job.node_can_hold());
    return cannot_rerun || (used_up && !job.old_starter) ? "hold" : "rerun";
  }
  return asked_too_little(report.verdict) || met_other_limit(report.verdict) ? "hold" : "none";
}

// Whether a job that asked too little runs again with more, as retry.sub and retry.conf let it.
struct Retry {
  std::optional<Bytes> request;  // For the next run. Without one, the job stays held.
  std::int64_t count = 0;        // How often the request has been raised, this time included.
  std::string text;              // A sentence for the hold reason.
};

// Nothing if the job does not ask for retries, or if its request was not what ended it.
std::optional<Retry> plan_retry(const Job& job, const Report& report) {
  const auto ceiling = job.ad.megabytes("CgleashMostMB");
  const auto tries = job.ad.count("CgleashTries");
  if (!ceiling || !tries || !job.has_policy()) return std::nullopt;
  if (!asked_too_little(report.verdict) || !report.advice) return std::nullopt;

  const auto count = job.ad.count("ChirpCgleashRetries").value_or(0) + 1;
  const auto stays = [](std::string_view why) {
    return Retry{.text = fmt::format("It is not run again: {}.", why)};
  };
  // In a slot that is larger than the request, the job has had the slot.
  const Bytes had = std::max(report.limits.requested, job.ad.megabytes("RequestMemory")).value_or(Bytes{});
  if (job.is_last_start()) return stays("its requirements allow no further start");
  if (report.limits.source == "CgleashMemory") return stays("CgleashMemory would keep the same limit");
  if (*ceiling <= had) return stays(fmt::format("it has reached its ceiling of {}", human(*ceiling)));
  if (report.advice->request <= had) return stays("a larger request would not help");
  if (count >= *tries) {
    return stays(fmt::format("it has had its {}", count == 1 ? "one try" : fmt::format("{} tries", count)));
  }
  // After a smaller request from sizes.conf, the job has its own again.
  const Bytes own = job.ad.megabytes("CgleashFirstMB").value_or(Bytes{});
  const Bytes request = std::max(std::min(report.advice->request, *ceiling), own);
  return Retry{request, count, fmt::format("It runs again with {}.", human(request))};
}

Attributes figures(const Report& report) {
  const auto advice = report.advice ? std::optional(report.advice->request) : std::nullopt;
  const auto need_is = report.memory.need_is;
  return {
      {"ChirpCgleashNeedMB", megabytes_or("undefined", report.memory.need)},
      {"ChirpCgleashNeedIs", need_is ? chirp_string(name(*need_is)) : "undefined"},
      {"ChirpCgleashAdviceMB", megabytes_or("undefined", advice)},
      {"ChirpCgleashLimitMB", megabytes_or("undefined", report.limits.hard)},
  };
}

void append(Attributes& attributes, const Attributes& more) {
  attributes.insert(attributes.end(), more.begin(), more.end());
}

// `kind` is "Hold" or "Vacate".
Attributes reason_with_codes(const std::string& kind, const std::string& summary, int code, int subcode) {
  return {{kind + "Reason", chirp_string("cgleash: " + summary), Route::at_once},
          {kind + "ReasonCode", std::to_string(code), Route::at_once},
          {kind + "ReasonSubCode", std::to_string(subcode), Route::at_once}};
}

}  // namespace

// At most one attribute for a job that has never been held or killed. An earlier run's verdict stays in the
// ad.
Attributes attributes_at_start(const Job& job, const Plan& plan, const History& history,
                               const Report& report) {
  Attributes attributes;
  if (plan.enforce == Enforce::off) return attributes;
  if (history.last_run_vanished) {
    const char* reason =
        job.old_starter
            ? "Killed together with cgleash, as when the machine runs out, or in a hard eviction."
            : "Killed together with cgleash, as when the machine or a limit above the slot runs out.";
    attributes.push_back({"ChirpCgleashRerunReason", chirp_string(reason)});
  }
  for (const auto& [name, count] : {std::pair("ChirpCgleashOutsideKills", history.outside_kills),
                                    std::pair("ChirpCgleashHolds", history.holds)}) {
    if (job.ad.count(name).value_or(0) != count) attributes.push_back({name, std::to_string(count)});
  }
  if (is_guarded(job, report)) {
    attributes.push_back({"ChirpCgleashGuardedRun", std::to_string(history.starts)});
  } else if (job.old_starter) {
    attributes.push_back({"ChirpCgleashStartedRun", std::to_string(history.starts)});
  }
  return attributes;
}

Attribute hold_attribute(const History& history, const NodeHold& hold) {
  const std::string numbers = fmt::format("{{{}, {}, ", history.starts, hold.subcode);
  return {"ChirpCgleashHold", numbers + chirp_string(hold.reason, numbers.size() + 1) + "}", Route::delayed};
}

Outcome outcome_of(const Job& job, const Plan& plan, const History& history, const Report& report,
                   Circumstances also) {
  constexpr int held_by_policy = 3;
  constexpr int failed_to_execute = 6;
  Attributes attributes;
  std::string_view action = choose_action(job, plan, history, report);
  const bool exec_failed_in_trial = also.exec_error != 0 && plan.enforce == Enforce::off;
  // Docker's own init only exits with 126 or 127.
  if (exec_failed_in_trial && job.in_docker) action = "none";
  std::string summary = report.hold ? report.hold->reason : report.summary;
  if (action == "rerun") attributes.push_back({"ChirpCgleashRerunReason", chirp_string(summary)});
  if (const auto retry = action == "hold" ? plan_retry(job, report) : std::nullopt) {
    summary += " " + retry->text;
    if (retry->request) {
      action = "retry";
      attributes.push_back({"ChirpCgleashRetries", std::to_string(retry->count)});
      attributes.push_back({"ChirpCgleashRetryMB", megabytes_or("undefined", retry->request)});
    }
  }
  const Verdict verdict = history.refusal ? history.refusal->verdict : report.verdict;
  const int subcode = asked_too_little(verdict) ? Hold::for_memory : 0;
  attributes.push_back({"ChirpCgleashAction", chirp_string(action)});
  attributes.push_back({"ChirpCgleashVerdict", chirp_string(name(verdict))});
  attributes.push_back({"ChirpCgleashSummary", chirp_string(summary)});
  const bool keeps_figures = history.refusal && asked_too_little(verdict);
  if (!keeps_figures) append(attributes, figures(report));
  attributes.push_back({"ChirpCgleashOutsideKills", std::to_string(outside_kills(history, report.verdict))});
  attributes.push_back({"ChirpCgleashHolds", std::to_string(history.holds)});
  // The policy believes the attributes above only once this names the present run.
  attributes.push_back({"ChirpCgleashRun", std::to_string(history.starts)});
  if (history.refusal) attributes.push_back({"ChirpCgleashRefusedRun", std::to_string(history.starts)});
  if (exec_failed_in_trial && !job.in_docker && job.has_policy()) {
    // The hold that the starter makes when it cannot execute a job itself. The shadow keeps the codes of a
    // job that is held already.
    if (also.outputs_missing) {
      append(attributes, reason_with_codes("Vacate", summary, failed_to_execute, also.exec_error));
    }
    append(attributes, reason_with_codes("Hold", summary, failed_to_execute, also.exec_error));
    attributes.push_back({"JobStatus", "5", Route::at_once});
  } else if (action != "none" && also.outputs_missing && job.can_be_held_at_exit() &&
             keeps_vacate_reason(job.ad) && !job.retries_itself()) {
    // The starter sends back what there is, and then fails for the rest. The hold for that gets this reason.
    append(attributes, reason_with_codes("Vacate", summary, held_by_policy, subcode));
  }
  if (action == "hold" && job.takes_exit_rule()) {
    attributes.push_back({"OnExitHoldReason", R"(strcat("cgleash: ", ChirpCgleashSummary))", Route::at_once});
    attributes.push_back({"OnExitHoldSubCode", std::to_string(subcode), Route::at_once});
    attributes.push_back({"OnExitHold", std::string(exit_rule), Route::at_once});
  }
  // A restart after a checkpoint keeps NumShadowStarts, so the policy would take its `rerun` for an end.
  const bool may_go_on = action == "none" && job.is_checkpoint(ending_of(report));
  // A policy that held the job before its exit would race with the starter, and lose its files.
  attributes.push_back(
      {"ChirpCgleashEndedRun", may_go_on ? "undefined" : std::to_string(history.starts), Route::delayed});
  if (action != "hold") return {attributes};
  return {attributes, NodeHold{"cgleash: " + summary, subcode}};
}

}  // namespace cgleash::htcondor
