// cgleash --check.
#include "cgleash/launch.hpp"
#include "launcher/cgroup/job_cgroup.hpp"
#include "launcher/judge/lenders.hpp"

namespace cgleash {
namespace {

void describe_loan(Survey& survey, const Plan& plan, JobCgroup& cgroup, Bytes borrow) {
  const std::string hard = human(plan.hard.value_or(Bytes{}));
  survey.can_borrow = borrow > Bytes{};
  if (!survey.can_borrow) {
    survey.borrowing = fmt::format("There is no room above a limit of {}.", hard);
    survey.fix = "Raise the enclosing limit. Under HTCondor, that is CGROUP_HARD_MEMORY_LIMIT_EXPR.";
    return;
  }
  survey.borrowing = fmt::format("A job with a limit of {} may borrow up to {}.", hard, human(borrow));
  if (!plan.requested) survey.borrowing = "Jobs may borrow; with --memory, this says how much.";
  const auto machine = read_machine();
  if (!machine) return;
  Ancestors ancestors = cgroup.ancestors();
  for (auto& one : ancestors.all) one.need = cgroup.ancestry.sample(one.level, false).value_or(Sample{}).need;
  Bytes spare = unlimited;
  for (const Lender& one : Lenders(plan).find(ancestors, *machine, {}, {})) {
    spare = std::min(spare, not_negative(one.spare - one.reserve.value_or(Bytes{})));
  }
  survey.borrowing += fmt::format(" Beyond the reserve, {} is spare now.", human(spare));
}

Survey try_cgroup(const Plan& plan) {
  if (!plan.allows_cgroup()) {
    throw Obstacle("the enforce setting rules out a cgroup",
                   "Set \"enforce = auto\", or leave --enforce out.");
  }
  CgroupAddress address{getpid()};
  const auto cgroup = JobCgroup::open(plan, address);
  const std::string parent = parent_of(address.name());
  Survey survey{"The kernel enforces memory limits here.", cgroup->version(), true, parent};
  if (cgroup->version() == Enforcement::cgroup_v2 && is_stopped_at_a_kill(parent)) {
    survey.warnings.push_back(
        fmt::format("systemd stops all of {} when one job in it is killed for memory.", leaf_of(parent)));
    survey.fix = fmt::format("Set \"OOMPolicy=continue\" in {}.", leaf_of(parent));
  }
  const Ancestors ancestors = cgroup->ancestors();
  ChosenLimits chosen = choose_limits(plan, cgroup->version(), ancestors);
  survey.swap_off = cgroup->set_limits(chosen.limits, ancestors, chosen.warnings).swap.has_value();
  describe_place(survey, plan, ancestors, chosen.warnings);
  if (survey.borrowing.empty()) describe_loan(survey, plan, *cgroup, chosen.limits.borrow.value_or(Bytes{}));
  // A scheduler may let us make a cgroup and set its limits, and still refuse to move a process there.
  const pid_t child = cgroup->fork_job(true);
  if (child == 0) _exit(prctl(PR_SET_PDEATHSIG, SIGKILL) == 0 ? pause() : 0);
  kill_and_reap(child);
  return survey;
}

Survey try_polling(const Plan& plan, const Obstacle& obstacle) {
  Survey survey{.enforcement = polling_enforces(plan), .fix = obstacle.fix};
  const Ancestors ancestors = own_ancestors();
  ChosenLimits chosen = choose_limits(plan, survey.enforcement, ancestors);
  warn_of_polling(plan, chosen.warnings);
  describe_place(survey, plan, ancestors, chosen.warnings);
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
  const InheritedSignals signals = block_signals();  // One could leave the trial cgroup behind.
  try {
    survey = try_cgroup(plan);
  } catch (const Obstacle& obstacle) {
    survey = try_polling(plan, obstacle);
  }
  restore_signals(signals);
  return survey;
}

void describe_place(Survey& survey, const Plan& plan, const Ancestors& ancestors,
                    const std::vector<Warning>& warnings) {
  for (const Warning& warning : warnings) survey.warnings.push_back(warning.text);
  survey.limits_hidden = ancestors.hidden;
  for (const Ancestor& ancestor : ancestors.all) {
    if (ancestor.limit.bytes) survey.enclosing.push_back(ancestor.limit);
  }
  const bool is_v2 = survey.enforcement == Enforcement::cgroup_v2;
  if (!is_v2) survey.borrowing = "No job can borrow: that needs cgroup v2.";
  if (!plan.borrows()) survey.borrowing = "Borrowing is not asked for.";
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
