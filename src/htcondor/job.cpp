#include "htcondor/job.hpp"

#include <algorithm>

#include "htcondor/job_settings.hpp"
#include "htcondor/requirements.hpp"

namespace cgleash::htcondor {
namespace {

// What HTCondor gives a job that has no request_memory, from 25.2 on.
constexpr Bytes default_request = mebibytes(128);

Plan figure(const Job& job, std::optional<Bytes> size, std::string source) {
  Plan scheduled{.job = {.id = job.id()}, .in_batch = true, .requested = size, .source = std::move(source)};
  scheduled.job.account = job.ad.string("AcctGroup");
  if (const auto cpus = job.ad.count("RequestCpus"); cpus > 0) {
    scheduled.job.requested_cpus = static_cast<int>(*cpus);
  }
  if (const auto slot = job.slot()) scheduled.allocation = Allocation{job.cgroup.limit.value_or(*slot), 1};
  return scheduled;
}

// Up to 25.1 it fills in the size of the executable instead, or the last usage that it saw.
bool is_guess(const Ad& job, Bytes request) {
  const auto matches = [&](std::string_view name) {
    const auto size = job.count(name);
    return size && mebibytes(whole_mebibytes(kibibytes(*size))) == request;
  };
  return matches("ImageSize") || matches("ResidentSetSize");
}

Plan base_figure(const Site& site, const Job& job, std::vector<std::string>& warnings) {
  const auto slot = job.slot();
  const char* slot_source = job.machine.megabytes("Memory") ? "slot Memory" : "MemoryProvisioned";
  // On cgroup v1 the starter sees no kill below the slot's size, and without a hold there is no retry.
  const bool retry_needs_slot = job.retries_itself() && job.cgroup.watched_on_v1 && !job.node_can_hold();
  if ((site.base == Base::slot || retry_needs_slot) && slot) return figure(job, slot, slot_source);
  const auto request = job.ad.megabytes("RequestMemory");
  if (!request && job.faults.empty()) {
    warnings.emplace_back(
        "RequestMemory is not a number of MiB in the job ad, so the slot's Memory applies.");
  }
  if (!request || (slot && request > slot)) return figure(job, slot, slot_source);
  const bool guessed = request < default_request && is_guess(job.ad, *request);
  // A static slot is the job's whole, so its users often make no request. The ad does not show whether 128
  // MiB was asked for or filled in.
  if ((guessed || request == default_request) && job.machine.string("SlotType") == "Static") {
    return figure(job, slot, slot_source);
  }
  if (!guessed) return figure(job, request, "RequestMemory");
  return figure(job, std::min(default_request, slot.value_or(unlimited)), "default request");
}

Plan plan_limit(const Site& site, const Job& job, std::vector<std::string>& warnings) {
  Plan plan = make_plan(site.launcher, base_figure(site, job, warnings), job.command);
  // Planned anew, so that a soft limit is a share of the limit that really applies.
  const auto lower_to = [&](Bytes limit, const std::string& source) {
    Settings exact = site.launcher;
    exact.erase("margin");
    return make_plan(exact, figure(job, limit, source), job.command);
  };
  if (job.cgroup.limit && plan.hard > job.cgroup.limit) {
    Plan capped = lower_to(*job.cgroup.limit, plan.source);
    capped.requested = plan.requested;
    capped.derivation = fmt::format("{}, capped by the slot's {}", plan.derivation, human(*job.cgroup.limit));
    plan = capped;
  }
  const auto own = own_limit(job.ad, warnings);
  const Bytes sites = plan.hard.value_or(unlimited);
  if (own && *own < sites) return lower_to(*own, "CgleashMemory");
  if (own > sites) {
    warnings.push_back(
        fmt::format("CgleashMemory is ignored: it can only lower the limit of {}.", human(sites)));
  }
  return plan;
}

// Why the kernel must not do the killing, if the starter might act wrongly on that.
std::optional<std::string_view> reason_to_poll(const Job& job, const Plan& plan) {
  if (job.in_docker) return "a Docker job cannot make a cgroup";
  if (!plan.hard) return std::nullopt;
  if (kill_may_requeue(job, *plan.hard)) {
    return "this HTCondor may requeue a job without end if the kernel kills it below 90% of its slot";
  }
  if (plan.on_oom == OnOom::process && job.old_starter) {
    return "this HTCondor holds or requeues a job that has lost any process to the kernel";
  }
  return std::nullopt;
}

bool checkpoints(const Ad& job) {
  return job.boolean("WantFTOnCheckpoint") == true || job.boolean("WantCheckpointSignal") == true;
}

// Whether an earlier run can have left work for this one to go on from.
bool may_resume(const Ad& job) {
  const auto starts = job.count("NumJobStarts").value_or(0);
  const bool spools = checkpoints(job) || job.string("WhenToTransferOutput") == "ON_EXIT_OR_EVICT";
  if (job.expression("CheckpointNumber") || (starts > 0 && spools)) return true;
  // An evicted job may save its state as it goes, and finds that again if it runs in the submitter's folder.
  const bool evicted =
      starts > job.count("NumHolds").value_or(0) + job.count("NumJobCompletions").value_or(0);
  const bool held_by_hand = starts > 0 && job.count("LastHoldReasonCode") == 1;
  return (evicted || held_by_hand) && job.string("Iwd").value_or("") == job.string("OrigIwd").value_or("");
}

// Why the request has to cover more than this run will show.
std::optional<std::string> unseen_work(const Job& job) {
  constexpr std::int64_t parallel_universe = 11;
  if (job.restarted || may_resume(job.ad)) return "it may have gone on from where an earlier run stopped";
  // Any other ending makes the need a lower bound anyway.
  if (job.is_checkpoint({false, 0})) return "its exit status 0 may only mark a checkpoint";
  if (job.ad.count("JobUniverse") == parallel_universe) return "it is one node of a parallel job";
  if (job.ad.boolean("InteractiveJob") == true) return "its interactive session is not measured";
  if (job.ad.expression("PreCmd") || job.ad.expression("PostCmd")) {
    return "its PreCmd or PostCmd is not measured";
  }
  return std::nullopt;
}

void suit_starter(const Job& job, Plan& plan) {
  plan.end_by_oom_kill = !job.old_starter;
  plan.stay_below_outer_limits = job.cgroup.watched_on_v1;
  plan.exec_as_shell = job.in_docker;  // As Docker's init does. The starter does not.
  // The starter kills what is left as soon as the main process has ended, so a trial waits only a moment.
  if (plan.enforce == Enforce::off && !plan.linger) plan.linger = Seconds(0.2);
  const auto reason = plan.allows_cgroup() ? reason_to_poll(job, plan) : std::nullopt;
  if (!reason) return;
  plan.enforce = Enforce::poll;
  plan.cgroup.reset();
  plan.warnings.push_back({fmt::format("The limit is enforced by polling, because {}.", *reason), false});
}

}  // namespace

std::optional<std::string> Job::id() const {
  const auto cluster = ad.count("ClusterId");
  if (!cluster) return std::nullopt;
  return fmt::format("{}.{}", *cluster, ad.count("ProcId").value_or(0));
}

std::optional<Bytes> Job::slot() const {
  const auto memory = machine.megabytes("Memory");
  return memory ? memory : ad.megabytes("MemoryProvisioned");
}

bool Job::has_policy() const {
  // A submit file may have replaced the rule with one of its own.
  const std::string rule = lowercase(ad.expression("OnExitHold").value_or(""));
  return ad.boolean("CgleashHolds") == true && ad.expression("CgleashExitHold") &&
         rule.find("cgleashexithold") != std::string::npos;
}

std::optional<std::string> Job::node_socket() const {
  // A container is not among the starter's descendants, so condor-node could not tell whose it is.
  return in_docker ? std::nullopt : machine.string("CgleashNodeSocket");
}

bool Job::node_can_hold() const {
  // A later line of the site's config may have replaced a rule.
  const auto has_rule = [this](std::string_view name) {
    return lowercase(machine.expression(name).value_or("")).find("cgleashholdat") != std::string::npos;
  };
  const auto has_rule_or_none = [&](std::string_view name) {
    return has_rule(name) || !machine.expression(name);
  };
  const bool may_suspend = machine.boolean("WANT_SUSPEND") != false && !has_rule_or_none("WANT_SUSPEND");
  return node_socket() && has_rule("PREEMPT") && has_rule("WANT_HOLD") && has_rule("WANT_HOLD_REASON") &&
         has_rule("MaxJobRetirementTime") && has_rule_or_none("PREEMPT_VANILLA") && !may_suspend &&
         has_rule_or_none("WANT_SUSPEND_VANILLA");
}

bool Job::takes_exit_rule() const {
  const std::string own = ad.expression("OnExitHold").value_or("false");
  const bool has_no_rule = lowercase(own) == "false" || own == exit_rule;
  return has_no_rule && wants_remote_updates() && node_can_hold() && !retries_itself();
}

bool Job::retries_itself() const { return ad.expression("TransformBody_RequestMemory").has_value(); }

bool Job::is_last_start() const {
  const auto most = most_starts(ad.expression("Requirements").value_or(""));
  return most && ad.count("NumShadowStarts").value_or(1) >= *most;
}

bool Job::is_checkpoint(Ending ending) const {
  const bool by_signal = ad.boolean("SuccessCheckpointExitBySignal") == true;
  const auto number = ad.count(by_signal ? "SuccessCheckpointExitSignal" : "SuccessCheckpointExitCode");
  return checkpoints(ad) && ending.by_signal == by_signal && ending.number == number.value_or(0);
}

bool Job::wants_remote_updates() const {
  return ad.boolean("WantRemoteUpdates").value_or(ad.boolean("WantIOProxy") == true);
}

bool kill_may_requeue(const Job& job, Bytes limit) {
  const auto slot = job.slot();
  // The starter compares whole MiB, rounded down.
  return slot && job.old_starter && limit < *slot && limit - mebibytes(1) < *slot * 9 / 10;
}

Plan plan_job(const Site& site, const Job& job) {
  std::vector<std::string> warnings = job.faults;
  Plan plan = plan_limit(site, job, warnings);
  apply_job_settings(job.ad, plan, warnings);
  if (!job.in_docker) plan.chain = site.chain;
  plan.unseen_work = unseen_work(job);
  plan.forgiving = site.forgiving();
  warnings.insert(warnings.end(), site.faults.begin(), site.faults.end());
  if (plan.forgiving && (site.may_spare_jobs || !plan.requested)) {
    warnings.emplace_back("The job is only measured, with no limit.");
  }
  for (const auto& text : warnings) plan.warnings.push_back({text});
  const auto rule = job.is_local() ? "it is of the local universe" : exemption(site, job.ad);
  if (rule) plan.warnings.push_back({fmt::format("The job is only measured: {}.", *rule), false});
  if (rule || site.may_spare_jobs) plan.enforce = Enforce::off;
  if (job.ad.boolean("CgleashHolds") == true && !job.has_policy()) {
    plan.warnings.push_back(
        {"CgleashHolds is set, but OnExitHold lacks the rule CgleashExitHold. So cgleash may be unable to "
         "hold, rerun or retry this job, and HTCondor may blame it for a machine that ran out of memory. Use "
         "the access-point.conf or holds.sub of this cgleash, and keep its rule in any later on_exit_hold.",
         plan.enforce != Enforce::off});
  }
  suit_starter(job, plan);
  return plan;
}

std::optional<std::string> setup_refusal(const Site& site, const Job& job,
                                         const std::optional<std::string>& report_dir_fault) {
  if (site.forgiving()) return std::nullopt;
  if (!site.faults.empty()) return site.faults.front();
  if (!job.faults.empty()) return job.faults.front();
  return report_dir_fault;
}

}  // namespace cgleash::htcondor
