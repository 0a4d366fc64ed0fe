#include "cgleash/htcondor/outcome.hpp"

#include <algorithm>
#include <csignal>

#include "cgleash/htcondor/chirp.hpp"
#include "cgleash/sys/text.hpp"

namespace cgleash::htcondor {
namespace {

constexpr std::int64_t default_reruns = 3;
constexpr Ending exit_as_killed{false, 128 + SIGKILL};

std::int64_t reruns(const Ad& job) { return job.count("CgleashReruns").value_or(default_reruns); }
std::int64_t holds(const Ad& job) { return job.count("NumHolds").value_or(0); }
std::int64_t starts(const Ad& job) { return job.count("NumShadowStarts").value_or(1); }

std::optional<Verdict> last_verdict(const Ad& job) {
  return verdict_named(job.string("ChirpCgleashVerdict").value_or(""));
}

// How many runs in a row, before this one, memory outside the job has ended.
std::int64_t outside_kills(const Ad& job, bool requeues) {
  const auto action = job.string("ChirpCgleashAction");
  // Whoever releases a job that was held for good wants a fresh start.
  if (action == "hold") return 0;
  // HTCondor kills the slot as a group, so the kill may have taken us along before we could count it.
  const bool held_since = job.count("ChirpCgleashHolds") < holds(job);
  const bool taken_along = last_verdict(job) == Verdict::running && action == "rerun" && held_since &&
                           job.count("LastHoldReasonCode") == out_of_resources &&
                           job.count("LastHoldReasonSubCode") != disk_subcode;
  // An old starter requeues such a run and records no cause, so there a hard vacate counts as well.
  const bool vanished = requeues && last_verdict(job) == Verdict::running && !held_since;
  return job.count("ChirpCgleashOutsideKills").value_or(0) + (taken_along || vanished ? 1 : 0);
}

std::string_view action(const Job& job, const Report& report, std::int64_t kills) {
  // Under a kernel limit of ours, only a kill from outside can leave the verdict at `running`.
  if (report.verdict == Verdict::running) {
    return by_kernel(report.limits.enforcement) && report.limits.hard ? "rerun" : "none";
  }
  // An old starter requeues the job whatever we say, so there it is the next start that holds it.
  if (killed_from_outside(report.verdict)) {
    return kills > reruns(job.ad) && !requeues_small_kills(job.machine) ? "hold" : "rerun";
  }
  return asked_too_little(report.verdict) || report.verdict == Verdict::not_started ? "hold" : "none";
}

std::string in_megabytes(std::optional<Bytes> size) {
  return size ? std::to_string(whole_mebibytes(*size)) : "undefined";
}

}  // namespace

bool has_hold_policy(const Ad& job) { return job.boolean("CgleashHolds") == true; }

bool wants_remote_updates(const Ad& job) {
  return job.boolean("WantRemoteUpdates").value_or(job.boolean("WantIOProxy") == true);
}

std::optional<std::string> reason_to_give_up(const Job& job) {
  const Ad& ad = job.ad;
  const bool requeues = requeues_small_kills(job.machine);
  const auto kills = outside_kills(ad, requeues);
  if ((has_hold_policy(ad) || requeues) && kills > reruns(ad)) {
    const bool known = killed_from_outside(last_verdict(ad).value_or(Verdict::running));
    if (requeues && !known) {
      return fmt::format(
          "Not started again: it was killed together with cgleash {} in a row, as happens when the machine "
          "runs out of memory.",
          kills == 1 ? "once" : fmt::format("{} times", kills));
    }
    return fmt::format(
        "Not started again: memory outside the job ended its last {}. {}",
        kills == 1 ? "run" : fmt::format("{} runs", kills),
        known ? ad.string("ChirpCgleashSummary").value_or("")
              : "The machine, or a limit above the slot, ran out while the job was within its own.");
  }
  // An ad that we could not write to shows the restarts, but not their cause. Each hold earns a new round.
  const auto& outer = job.cgroup.outer;
  const bool looping = starts(ad) / (reruns(ad) + 2) > holds(ad);
  if (looping && outer && outer->bytes && kill_would_requeue(job, *outer->bytes) &&
      !wants_remote_updates(ad)) {
    return fmt::format(
        "Not started again after {} runs: this node has a limit of {} above the slot ({}), and "
        "this HTCondor requeues each kill at that limit.",
        starts(ad) - 1, human(*outer->bytes), outer->cgroup.value_or("hidden"));
  }
  return std::nullopt;
}

Attributes job_attributes(const Job& job, const Report& report) {
  const Ad& ad = job.ad;
  const bool running = report.verdict == Verdict::running;
  const bool given_up = report.verdict == Verdict::not_started && reason_to_give_up(job);
  std::int64_t kills = outside_kills(ad, requeues_small_kills(job.machine));
  if (killed_from_outside(report.verdict)) {
    ++kills;
  } else if (!running && !given_up) {
    kills = 0;
  }
  // A job that is given up keeps the verdict that it earned.
  Verdict verdict = report.verdict;
  if (given_up) verdict = last_verdict(ad).value_or(Verdict::outside_memory);
  if (given_up && !killed_from_outside(verdict)) verdict = Verdict::outside_memory;

  Attributes attributes{
      {"ChirpCgleashAction", chirp_string(action(job, report, kills))},
      {"ChirpCgleashVerdict", chirp_string(name(verdict))},
      {"ChirpCgleashSummary", chirp_string(report.hold ? report.hold->reason : report.summary)},
      {"ChirpCgleashNeedMB", in_megabytes(report.memory.need)},
      {"ChirpCgleashAdviceMB", report.advice ? in_megabytes(report.advice->request) : "undefined"},
      {"ChirpCgleashLimitMB", in_megabytes(report.limits.hard)},
      {"ChirpCgleashOutsideKills", std::to_string(kills)},
      {"ChirpCgleashHolds", std::to_string(holds(ad))},
      {"ChirpCgleashRun", std::to_string(starts(ad))},
      // A policy that held the job before its exit would race with the starter, and lose its files.
      {"ChirpCgleashEndedRun", std::to_string(starts(ad)), true},
  };
  if (!running) return attributes;
  // Each one costs the schedd a transaction, so a start sends only what the policy needs or must not see
  // again.
  std::erase_if(attributes, [&](const Attribute& attribute) {
    constexpr std::string_view needed =
        "ChirpCgleashVerdict ChirpCgleashAction ChirpCgleashHolds ChirpCgleashRun";
    return !has_word(needed, attribute.name) && !ad.expression(attribute.name) && kills == 0;
  });
  return attributes;
}

Ending choose_ending(const Ad& job, const Report& report, Ending ending, Delivery delivery) {
  // The starter holds, and says to ask for more, when we die by SIGKILL after any kill by the kernel.
  if (asked_too_little(report.verdict)) {
    // retry_request_memory acts only on that hold.
    const bool retries = job.expression("TransformBody_RequestMemory").has_value();
    const bool ours =
        has_hold_policy(job) && delivery.attributes_taken && !delivery.outputs_missing && !retries;
    return ours ? exit_as_killed : ending;
  }
  const bool kernel_killed = killed_from_outside(report.verdict) || report.verdict == Verdict::inner_limit ||
                             report.memory.oom_killed == true;
  return kernel_killed && ending.by_signal && ending.number == SIGKILL ? exit_as_killed : ending;
}

}  // namespace cgleash::htcondor
