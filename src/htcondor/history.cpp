#include "htcondor/history.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "cgleash/report.hpp"
#include "site/verdicts.hpp"

namespace cgleash::htcondor {
namespace {

constexpr int disk_subcode = 104;  // Of the hold for a job that outgrew its request.

constexpr std::int64_t default_reruns = 3;
constexpr std::string_view not_again = "Not started again";

struct LastRun {
  std::optional<Verdict> verdict;
  std::optional<std::string> action;
  std::string summary;
  bool held_since = false;
  bool was_refused = false;
};

LastRun read_last_run(const Ad& job, std::int64_t holds) {
  const bool held_since = job.count("ChirpCgleashHolds").value_or(0) < holds;
  const auto ended = job.count("ChirpCgleashRun");
  const auto guarded = job.count("ChirpCgleashGuardedRun");
  const auto started = std::max(guarded, job.count("ChirpCgleashStartedRun"));
  if (started > ended) {
    return {.verdict = Verdict::running,
            .action = started == guarded ? "rerun" : "none",
            .held_since = held_since};
  }
  return {.verdict = value_named<Verdict>(job.string("ChirpCgleashVerdict").value_or(""), verdict_names),
          .action = job.string("ChirpCgleashAction"),
          .summary = job.string("ChirpCgleashSummary").value_or(""),
          .held_since = held_since,
          .was_refused = ended && job.count("ChirpCgleashRefusedRun") == ended};
}

bool was_held_for_memory(const Ad& job) {
  // A hold for disk has the same code. Before 24.0.12 and 24.12, only the text tells the two apart.
  const std::string reason = job.string("LastHoldReason").value_or("");
  const auto says = [&reason](std::string_view words) { return reason.find(words) != std::string::npos; };
  const bool for_disk =
      job.count("LastHoldReasonSubCode") == disk_subcode || says("request_disk") || says("KB of space");
  return job.count("LastHoldReasonCode") == Hold::out_of_resources && !for_disk;
}

// Whether memory outside the job ended the last run, before the wrapper could count that.
bool vanished(const Job& job, const LastRun& last) {
  // HTCondor kills the slot as a group, so the kill may have taken us along.
  const bool taken_along = last.held_since && last.action == "rerun" && was_held_for_memory(job.ad);
  // An old starter may requeue such a run and record no cause, so there a hard eviction counts as well.
  const bool requeued = job.old_starter && !last.held_since;
  return last.verdict == Verdict::running && (taken_along || requeued);
}

std::optional<Refusal> out_of_reruns(const Job& job, const History& history, const LastRun& last) {
  const auto kills = history.outside_kills;
  if (kills <= history.reruns_allowed || (!job.has_policy() && !job.old_starter)) {
    return std::nullopt;
  }
  const auto ended = fmt::format("{}: memory outside the job ended its last {}.", not_again,
                                 kills == 1 ? "run" : fmt::format("{} runs", kills));
  if (last.verdict && killed_from_outside(*last.verdict)) {
    return Refusal{*last.verdict, fmt::format("{} {}", ended, last.summary)};
  }
  if (!job.old_starter) {
    return Refusal{
        Verdict::outside_memory,
        ended + " The machine, or a limit above the slot, ran out while the job was within its own."};
  }
  return Refusal{Verdict::outside_memory,
                 fmt::format("{}: it was killed together with cgleash {} in a row, "
                             "as happens when the machine runs out of memory, or in a hard eviction.",
                             not_again, kills == 1 ? "once" : fmt::format("{} times", kills))};
}

// Some old starters judge a kill by their highest sample, and so requeue a job that jumps to its limit.
std::optional<Refusal> hold_was_missed(const Job& job, const Plan& plan, const LastRun& last) {
  if (!job.old_starter || last.verdict != Verdict::memory_limit || last.held_since) {
    return std::nullopt;
  }
  // After a polled kill the restart is the job's own retry, and in a larger slot the job may fit.
  const bool by_kernel = job.cgroup.limit && plan.allows_cgroup();
  const auto limit = job.ad.megabytes("ChirpCgleashLimitMB");
  if (!by_kernel || !limit || kill_may_requeue(job, *limit)) return std::nullopt;
  return Refusal{Verdict::memory_limit,
                 last.was_refused ? last.summary : fmt::format("{}. {}", not_again, last.summary)};
}

// An ad that we could not write to shows the restarts, but not their cause. Each hold earns a new round.
std::optional<Refusal> loops_at_outer_limit(const Job& job, const History& history) {
  const auto& outer = job.cgroup.outer;
  const bool looping = history.starts / (history.reruns_allowed + 2) > history.holds;
  if (!looping || job.wants_remote_updates()) return std::nullopt;
  if (!outer || !outer->bytes || !kill_may_requeue(job, *outer->bytes)) return std::nullopt;
  return Refusal{
      Verdict::outside_memory,
      fmt::format("{} after {} runs: this node has a limit of {} above the slot ({}), "
                  "and this HTCondor may requeue each kill at that limit.",
                  not_again, history.starts - 1, human(*outer->bytes), outer->cgroup.value_or("hidden"))};
}

}  // namespace

History read_history(const Job& job, const Plan& plan) {
  History history{.starts = job.ad.count("NumShadowStarts").value_or(1),
                  .holds = job.ad.count("NumHolds").value_or(0),
                  .reruns_allowed = job.ad.count("CgleashReruns").value_or(default_reruns)};
  // A job that is only measured is never counted, or refused.
  if (plan.enforce == Enforce::off) return history;
  const LastRun last = read_last_run(job.ad, history.holds);
  history.last_run_vanished = vanished(job, last);
  // Whoever releases a job that was held for good wants a fresh start.
  if (last.action != "hold") {
    history.outside_kills =
        job.ad.count("ChirpCgleashOutsideKills").value_or(0) + (history.last_run_vanished ? 1 : 0);
  }
  history.refusal = out_of_reruns(job, history, last);
  if (!history.refusal) history.refusal = hold_was_missed(job, plan, last);
  if (!history.refusal) history.refusal = loops_at_outer_limit(job, history);
  return history;
}

}  // namespace cgleash::htcondor
