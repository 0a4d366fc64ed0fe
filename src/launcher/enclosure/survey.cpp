#include "launcher/enclosure/survey.hpp"

#include <sys/prctl.h>
#include <unistd.h>

#include <csignal>

#include "launcher/enclosure/enclosure.hpp"
#include "launcher/enclosure/scope.hpp"
#include "launcher/judge/hard_limit.hpp"
#include "launcher/judge/lenders.hpp"
#include "launcher/sys/machine.hpp"
#include "launcher/sys/proc.hpp"

namespace cgleash {
namespace {

void describe_loan(Survey& survey, const Plan& plan, Enclosure& enclosure, const JobLimits& limits) {
  survey.can_borrow = limits.borrow > Bytes{};
  survey.borrowing = why_no_loan(plan, enclosure.enforcement).value_or("");
  if (!survey.borrowing.empty()) return;
  const std::string hard = human(plan.hard.value_or(Bytes{}));
  if (!survey.can_borrow) {
    survey.borrowing = fmt::format("There is no room above a limit of {}.", hard);
    survey.fix = "Raise the enclosing limit. Under HTCondor, that is CGROUP_HARD_MEMORY_LIMIT_EXPR.";
    return;
  }
  Bytes spare = unlimited;
  for (const Lender& one : Lenders(plan).find(enclosure.spare(false), {})) {
    spare = std::min(spare, std::max(one.spare - one.reserve.value_or(Bytes{}), Bytes{}));
  }
  survey.borrowing = fmt::format("A job with a limit of {} may borrow up to {}.", hard,
                                 human(limits.borrow.value_or(Bytes{})));
  if (!plan.requested) survey.borrowing = "Jobs may borrow; with --memory, this says how much.";
  if (spare < unlimited) {
    survey.borrowing += fmt::format(" Beyond the reserve, {} is spare now.", human(spare));
  }
}

// Sets the limits that a job would get, and notes what is found. Returns whether swap is limited.
bool try_limits(const Plan& plan, Enclosure& enclosure, Survey& survey) {
  const Ancestors ancestors = enclosure.ancestry.read();
  const ChosenLimits chosen = choose_limits(plan, enclosure.enforcement, ancestors);
  const JobLimits in_force = enclosure.set_limits(chosen.limits);
  survey.enforcement = enclosure.enforcement;
  describe_ancestors(survey, ancestors);
  for (const Warning& warning : chosen.warnings) survey.warnings.push_back(warning.text);
  describe_loan(survey, plan, enclosure, in_force);
  for (const Warning& warning : enclosure.warnings) survey.warnings.push_back(warning.text);
  return in_force.swap.has_value();
}

Survey try_cgroup(const Plan& plan) {
  if (!plan.allows_cgroup()) {
    throw Obstacle("the enforce setting rules out a cgroup",
                   "Set \"enforce = auto\", or leave --enforce out.");
  }
  CgroupAddress address{getpid()};
  const auto enclosure = make_cgroup_enclosure(plan, address);
  const std::string parent = parent_of(enclosure->cgroup);
  Survey survey{
      .summary = "The kernel enforces memory limits here.", .kernel_enforces = true, .parent = parent};
  if (enclosure->enforcement == Enforcement::cgroup_v2 && is_stopped_at_a_kill(parent)) {
    survey.warnings.push_back(
        fmt::format("systemd stops all of {} when one job in it is killed for memory.", leaf_of(parent)));
    survey.fix = fmt::format("Set \"OOMPolicy=continue\" in {}.", leaf_of(parent));
  }
  survey.swap_off = try_limits(plan, *enclosure, survey);
  // A scheduler may let us make a cgroup and set its limits, and still refuse to move a process there.
  const pid_t child = enclosure->fork_job(Enclosure::Entry::at_birth);
  if (child == 0) _exit(prctl(PR_SET_PDEATHSIG, SIGKILL) == 0 ? pause() : 0);
  kill_and_reap(child);
  return survey;
}

Survey try_polling(const Plan& plan, const Obstacle& obstacle) {
  Survey survey{.fix = obstacle.fix};
  try_limits(plan, *make_polled_enclosure(plan), survey);
  std::string_view outcome = "No limit would be enforced";
  if (plan.requires_cgroup()) {
    outcome = "No job would start";
    survey.enforcement = Enforcement::none;
    survey.warnings.emplace_back(
        "Without --cgroup or --enforce kernel, limits would be enforced by polling.");
  }
  if (survey.enforcement == Enforcement::poll) outcome = "Limits would be enforced by polling";
  survey.summary = fmt::format("{}: {}.", outcome, obstacle.cause);
  return survey;
}

}  // namespace

Survey take_survey(Plan plan) {
  if (!plan.hard) plan.hard = mebibytes(16);
  plan.swap = Bytes{};
  Survey survey;
  try {
    survey = try_cgroup(plan);
  } catch (const Obstacle& obstacle) {
    survey = try_polling(plan, obstacle);
  }
  describe_swap(survey);
  return survey;
}

void describe_ancestors(Survey& survey, const Ancestors& ancestors) {
  survey.limits_hidden = ancestors.hidden;
  for (const Ancestor& ancestor : ancestors.all) {
    if (ancestor.limit.bytes) survey.enclosing.push_back(ancestor.limit);
  }
}

std::optional<std::string> why_no_loan(const Plan& plan, Enforcement enforcement) {
  if (!plan.borrows()) return "Borrowing is not asked for.";
  if (enforcement != Enforcement::cgroup_v2) return "No job can borrow: that needs cgroup v2.";
  return std::nullopt;
}

void describe_swap(Survey& survey) {
  if (survey.swap_off) {
    survey.swap = "Swap can be turned off for a job.";
  } else if (machine_swap() == Bytes{}) {
    survey.swap_off = true;
    survey.swap = "The machine has no swap.";
  } else if (survey.kernel_enforces) {
    survey.swap = "Swap cannot be turned off for a job: this kernel does not account for it.";
    survey.fix = "As root, run \"swapoff -a\", or boot with swapaccount=1.";
  } else {
    survey.swap = "Swap cannot be turned off without a cgroup; swapped pages count toward the limit.";
  }
}

}  // namespace cgleash
