#include "htcondor/job.hpp"

#include <algorithm>

#include "request/values.hpp"

namespace cgleash::htcondor {
namespace {

// What HTCondor gives a job that has no request_memory, from 25.2 on.
constexpr Bytes default_request = mebibytes(128);

SchedulerJob figure(const Job& job, std::optional<Bytes> size, std::string source) {
  SchedulerJob scheduled{.in_batch = true, .id = job.id(), .request = size, .source = std::move(source)};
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

SchedulerJob base_figure(const Site& site, const Job& job, std::vector<std::string>& warnings) {
  const auto slot = job.slot();
  const char* slot_source = job.machine.megabytes("Memory") ? "slot Memory" : "MemoryProvisioned";
  if (site.base == Base::slot && slot) return figure(job, slot, slot_source);
  const auto request = job.ad.megabytes("RequestMemory");
  if (!request && job.faults.empty()) {
    warnings.emplace_back(
        "RequestMemory is not a number of MiB in the job ad, so the slot's Memory applies.");
  }
  if (!request || (slot && request > slot)) return figure(job, slot, slot_source);
  if (request >= default_request || !is_guess(job.ad, *request)) return figure(job, request, "RequestMemory");
  return figure(job, std::min(default_request, slot.value_or(unlimited)), "default request");
}

// The job's own mistake is no failure of the set-up, or a job could choose that way out of its limit.
std::optional<Bytes> own_limit(const Ad& job, std::vector<std::string>& warnings) {
  const auto text = job.expression("CgleashMemory");
  if (!text) return std::nullopt;
  if (const auto size = job.megabytes("CgleashMemory")) return size;
  try {
    const Bytes size = parse_size(job.string("CgleashMemory").value_or(*text));
    if (size < page_size()) throw Failure("no job fits in {}.", human(size));
    return size;
  } catch (const Failure& failure) {
    warnings.push_back(fmt::format("CgleashMemory is ignored: {}", failure.what()));
    return std::nullopt;
  }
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

// The kernel may kill only where the starter will then hold the job.
void avoid_requeue(const Job& job, Plan& plan) {
  plan.end_by_oom_kill = !job.requeues_small_kills;
  if (!plan.allows_cgroup() || !plan.hard || !kill_would_requeue(job, *plan.hard)) return;
  plan.enforce = Enforce::poll;
  plan.cgroup.reset();
  plan.warnings.push_back(
      {"The limit is enforced by polling, "
       "because this HTCondor requeues a job without end if the kernel kills it below 90% of its slot.",
       false});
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

bool Job::has_hold_policy() const { return ad.boolean("CgleashHolds") == true; }

bool Job::wants_remote_updates() const {
  return ad.boolean("WantRemoteUpdates").value_or(ad.boolean("WantIOProxy") == true);
}

bool kill_would_requeue(const Job& job, Bytes limit) {
  const auto slot = job.slot();
  // The starter compares whole MiB, rounded down.
  return slot && job.requeues_small_kills && limit < *slot && limit - mebibytes(1) < *slot * 9 / 10;
}

Plan plan_job(const Site& site, const Job& job) {
  std::vector<std::string> warnings = job.faults;
  Plan plan = plan_limit(site, job, warnings);
  plan.forgiving = site.on_setup_failure == OnSetupFailure::run;
  warnings.insert(warnings.end(), site.faults.begin(), site.faults.end());
  if (plan.forgiving && (!site.faults.empty() || !plan.requested)) {
    warnings.emplace_back("The job is only measured, with no limit.");
  }
  for (const auto& text : warnings) plan.warnings.push_back({text});
  const auto rule = exemption(site, job.ad);
  if (rule) plan.warnings.push_back({fmt::format("The job is only measured: {}.", *rule), false});
  // The part of the config that cannot be read may be the one that turns enforcement off.
  if (rule || !site.faults.empty()) plan.enforce = Enforce::off;
  avoid_requeue(job, plan);
  return plan;
}

std::optional<std::string> setup_refusal(const Site& site, const Job& job,
                                         const std::optional<std::string>& report_dir_fault) {
  if (site.on_setup_failure == OnSetupFailure::run) return std::nullopt;
  if (!site.faults.empty()) return site.faults.front();
  if (!job.faults.empty()) return job.faults.front();
  return report_dir_fault;
}

}  // namespace cgleash::htcondor
