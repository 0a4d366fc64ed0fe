// What an HTCondor job ad tells of the job's last run.
#include <csignal>

#include "cgleash/advice.hpp"
#include "cgleash/text.hpp"
#include "report/history/job_run.hpp"
#include "report/history/readers.hpp"
#include "report/read/ads.hpp"
#include "report/read/input.hpp"
#include "report/why/holds.hpp"
#include "site/verdicts.hpp"

namespace cgleash::report {
namespace {

// The starter keeps the highest of its frequent samples in ImageSize. ResidentSetSize has only the rare ones.
constexpr Seconds image_sampling{5};
constexpr Seconds resident_sampling{300};

std::optional<Seconds> seconds_in(const Ad& ad, std::string_view name) {
  const double seconds = evaluate(ad, name).value_or(0);
  return seconds > 0 && seconds <= longest_time.count() ? std::optional(Seconds(seconds)) : std::nullopt;
}

std::string command_in(const Ad& ad) {
  const auto program = ad.string("Cmd");
  if (!program) return "";
  // Only the newer attribute has quotes.
  std::vector<std::string> words = shell_commands(ad.string("Arguments").value_or("")).front();
  const std::string plain = ad.string("Args").value_or("");
  if (words.empty()) {
    for (const std::string_view word : split(plain)) words.emplace_back(word);
  }
  words.insert(words.begin(), *program);
  return command_name(words);
}

void set_names(JobRun& run, const Ad& ad) {
  run.id = fmt::format("{}.{}", text_of(ad, "ClusterId"), ad.count("ProcId").value_or(0));
  run.command = command_in(ad);
  run.label = text_of(ad, "CgleashLabel");
  if (run.label.empty()) run.label = kind_of_node(text_of(ad, "DAGNodeName"));
  if (run.label.empty()) run.label = text_of(ad, "JobBatchName");
  if (run.command.empty()) run.command = run.label;
  if (run.label.empty()) run.label = run.command;
  run.user = text_of(ad, "Owner");
  run.folder = text_of(ad, "Iwd");
  // "slot1_2@node"
  const std::string slot = ad.string("RemoteHost").value_or(text_of(ad, "LastRemoteHost"));
  run.host = slot.substr(slot.rfind('@') + 1);
  // "group_physics.user"
  const std::string charged = text_of(ad, "AccountingGroup");
  const bool has_user = charged.ends_with("." + run.user);
  run.group =
      ad.string("AcctGroup").value_or(charged.substr(0, has_user ? charged.rfind('.') : charged.size()));
}

void set_resources(JobRun& run, const Ad& ad, std::int64_t status) {
  // A job of the scheduler or the local universe, such as DAGMan, holds no slot.
  const std::int64_t universe = ad.count("JobUniverse").value_or(0);
  if (universe != 7 && universe != 12) {
    run.requested = size_in(ad, "RequestMemory", mebibytes(1));
    if (!run.requested) run.requested = size_in(ad, "MemoryProvisioned", mebibytes(1));
  }
  run.input = size_in(ad, "TransferInputSizeMB", mebibytes(1));
  run.cpus = evaluate(ad, "RequestCpus");
  // While a job runs, these are of the run before.
  if (status != running) {
    run.wall = seconds_in(ad, "LastRemoteWallClockTime");
    if (!run.wall) run.wall = seconds_in(ad, "RemoteWallClockTime");
  }
  if (status == completed && ad.expression("RemoteUserCpu")) {
    run.cpu = seconds_in(ad, "RemoteUserCpu").value_or(Seconds{}) +
              seconds_in(ad, "RemoteSysCpu").value_or(Seconds{});
  }
  run.submitted = seconds_in(ad, "QDate");
  run.started = seconds_in(ad, "JobCurrentStartDate");
  if (const auto end = seconds_in(ad, "CompletionDate"); end && !run.started) {
    run.started = *end - run.wall.value_or(Seconds{});
  }
  if (!run.started) run.started = seconds_in(ad, "JobStartDate");
  if (!run.started) run.started = run.submitted;
}

void set_measured(JobRun& run, const Measured& ours) {
  run.verdict = ours.verdict;
  run.by_scheduler = false;
  run.may_count_cache = false;
  run.unexplained_kill = false;
  run.failed = run.failed && ended_itself(ours.verdict);
  const auto limit = ours.limit ? ours.limit : run.requested;
  if (asked_too_little(ours.verdict) && limit && ours.need_is != NeedIs::at_least) {
    run.need = Need{*limit, NeedIs::more_than};
  } else if (ours.need) {
    const bool whole = ended_itself(ours.verdict) && !run.failed;
    run.need = Need{*ours.need, ours.need_is.value_or(whole ? NeedIs::sampled : NeedIs::at_least)};
  }
  run.advised = ours.advice;
  run.set_watched();
}

// HTCondor's own view: its samples, and the hold or removal that ended the last run, if memory was its cause.
void set_sampled(JobRun& run, const Ad& ad, const MemoryHold* last) {
  auto sample = size_in(ad, "ResidentSetSize_RAW", kibibytes(1));
  if (!sample) sample = size_in(ad, "ResidentSetSize", kibibytes(1));
  if (!sample) sample = size_in(ad, "MemoryUsage", mebibytes(1));
  const auto verdict = last != nullptr ? verdict_of(*last) : std::nullopt;
  if (verdict == Verdict::memory_limit) {
    const auto limit = limit_of(*last);
    run.set_killed(limit ? mebibytes(*limit) : is_kernel_kill(*last) ? run.requested : std::nullopt, sample);
    return;
  }
  if (verdict) run.verdict = *verdict;
  if (last != nullptr && is_for_other_limit(*last)) {
    run.verdict = last->reason.find("(--processes)") != std::string::npos ? Verdict::process_limit
                                                                          : Verdict::time_limit;
  }
  if (ad.count("JobUniverse") == parallel_universe) run.gap = "one figure stands for several nodes";
  // Without cgroups, ImageSize is virtual memory.
  const auto image =
      size_in(ad, ad.expression("ImageSize_RAW") ? "ImageSize_RAW" : "ImageSize", kibibytes(1));
  run.set_reading({.need = sample,
                   .at_most = image.value_or(Bytes{}),
                   .interval = image ? image_sampling : resident_sampling});
}

// "[ JobOutOfResources = 2; JobPolicy = 1 ]"
std::int64_t out_of_resources_in(const Ad& ad, std::string_view name) {
  const std::string counts = lowercase(text_of(ad, name));
  const auto words = split(counts, "[]=; ");
  const auto found = std::ranges::find(words, "joboutofresources");
  return words.end() - found >= 2 ? std::clamp<std::int64_t>(to_integer(found[1]).value_or(0), 0, 1 << 20)
                                  : 0;
}

// An ad keeps only the last reason, and counts holds for disk with those for memory.
void set_earlier_kills(JobRun& run, const Ad& ad, const MemoryHold* hold, bool hold_is_last) {
  const bool by_memory = hold != nullptr && verdict_of(*hold);
  const bool killed_last = asked_too_little(run.verdict) || killed_from_outside(run.verdict);
  std::int64_t kills = 0;
  if (by_memory || ad.expression("TransformBody_RequestMemory")) {
    kills = std::max({out_of_resources_in(ad, "NumHoldsByReason"),
                      out_of_resources_in(ad, "NumVacatesByReason"), std::int64_t{by_memory ? 1 : 0}}) -
            (hold_is_last || killed_last ? 1 : 0);
  }
  const bool was_rerun = ad.expression("ChirpCgleashRerunReason") && !killed_from_outside(run.verdict);
  kills = std::max(kills, ad.count("ChirpCgleashRetries").value_or(0) + (was_rerun ? 1 : 0));
  const auto runs = ad.count("NumShadowStarts");
  if (runs) kills = std::min(kills, *runs - 1);
  if (kills <= 0) return;
  run.earlier_kills = static_cast<std::size_t>(kills);

  auto size = size_in(ad, "CgleashFirstMB", mebibytes(1));
  if (const auto limit = by_memory && kills == 1 && !killed_last ? limit_of(*hold) : std::nullopt) {
    size = mebibytes(*limit);
  }
  const auto all_runs = seconds_in(ad, "RemoteWallClockTime");
  if (runs == kills + 1 && all_runs && run.wall && *all_runs > *run.wall) {
    run.earlier_gib_hours = JobRun{.wall = *all_runs - *run.wall}.gib_hours(size);
  }
}

}  // namespace

JobRun run_of(const Ad& ad) {
  const bool has_exit = ad.expression("ExitCode") || ad.boolean("ExitBySignal") == true;
  if (!ad.count("JobStatus") && !has_exit) {
    throw Failure("has no JobStatus. Give the whole ads, as \"condor_history -l\" prints them");
  }
  const std::int64_t status = ad.count("JobStatus").value_or(completed);
  JobRun run{.by_scheduler = true, .may_count_cache = true};
  set_names(run, ad);
  set_resources(run, ad, status);
  if (const auto global = ad.string("GlobalJobId")) {
    run.identity = fmt::format("{} {} {}", *global, ad.count("NumShadowStarts").value_or(0), status);
  }

  const bool by_signal = ad.boolean("ExitBySignal") == true;
  const bool stopped = status == removed || status == held || status == idle;
  const bool never_ran = ad.count("NumJobStarts").value_or(run.wall ? 1 : 0) == 0;
  run.failed = stopped || by_signal || ad.count("ExitCode").value_or(0) != 0;
  run.unexplained_kill = status == completed && (by_signal ? ad.count("ExitSignal") == SIGKILL
                                                           : ad.count("ExitCode") == 128 + SIGKILL);
  run.verdict = status == completed ? (by_signal ? Verdict::signaled : Verdict::exited)
                : !stopped          ? Verdict::running
                : never_ran         ? Verdict::not_started
                                    : Verdict::signaled;
  // The holds for allowed_job_duration and allowed_execute_duration. A removal makes the hold a past one.
  const auto* last = status == removed && ad.count("LastJobStatus") == held ? "LastHoldReason" : "HoldReason";
  if (text_of(ad, last).starts_with("The job exceeded allowed ")) run.verdict = Verdict::time_limit;

  const auto found = memory_hold_in(ad);
  const MemoryHold* hold = found ? &*found : nullptr;
  // A job that was removed while it ran again was not ended by its last hold.
  const bool hold_is_last = hold != nullptr && stopped && hold->present_hold.empty() &&
                            (hold->removed || ad.count("LastJobStatus") != running || status != removed);
  if (const auto ours = measured_in(ad)) {
    set_measured(run, *ours);
  } else {
    set_sampled(run, ad, hold_is_last ? hold : nullptr);
  }
  set_earlier_kills(run, ad, hold, hold_is_last);
  return run;
}

}  // namespace cgleash::report
