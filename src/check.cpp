#include "cgleash/check.hpp"

#include <sys/wait.h>
#include <unistd.h>

#include "cgleash/enclosure/scope.hpp"
#include "cgleash/supervise/spawn.hpp"
#include "cgleash/sys/machine.hpp"

namespace cgleash {
namespace {

// A scheduler may let us make a cgroup and set its limits, and still refuse to move a process there.
std::unique_ptr<Enclosure> tried_cgroup(const Plan& plan, Footprint& footprint) {
  if (!plan.allows_cgroup()) {
    throw Obstacle("the enforce setting rules out a cgroup",
                   "Set \"enforce = auto\", or leave --enforce out.");
  }
  auto enclosure = make_cgroup_enclosure(plan, footprint);
  const pid_t child = fork_into(enclosure->cgroup());
  if (child == 0) _exit(0);
  waitpid(child, nullptr, 0);
  return enclosure;
}

void survey_swap(const Limits& limits, Survey& survey) {
  survey.swap_off = limits.swap || machine_swap() == Bytes{};
  if (limits.swap) {
    survey.swap = "Swap can be turned off for a job.";
  } else if (survey.swap_off) {
    survey.swap = "The machine has no swap.";
  } else if (by_kernel(limits.enforcement)) {
    survey.swap = "Swap cannot be turned off for a job: this kernel does not account for it.";
    survey.fix = "As root, run \"swapoff -a\", or boot with swapaccount=1.";
  } else {
    survey.swap = "Swap cannot be turned off without a cgroup; swapped pages count toward the limit.";
  }
}

void survey_unit(const std::string& parent, Survey& survey) {
  if (!is_stopped_at_a_kill(parent)) return;
  survey.warnings.push_back(
      fmt::format("systemd stops all of {} when one job in it is killed for memory.", leaf_of(parent)));
  survey.fix = fmt::format("Set \"OOMPolicy=continue\" in {}.", leaf_of(parent));
}

}  // namespace

Survey check(Plan plan) {
  if (!plan.hard) plan.hard = mebibytes(16);
  plan.swap = Bytes{};
  const InheritedSignals signals = block_signals();

  Survey survey;
  Footprint footprint{.owner = getpid()};
  std::unique_ptr<Enclosure> enclosure;
  bool refuses = false;
  try {
    enclosure = tried_cgroup(plan, footprint);
    survey.parent = parent_of(enclosure->cgroup()->name());
    survey.summary = "The kernel enforces memory limits here.";
    if (enclosure->limits().enforcement == Enforcement::cgroup_v2) survey_unit(*survey.parent, survey);
  } catch (const Obstacle& obstacle) {
    enclosure = make_polled_enclosure(plan);
    const bool polls = enclosure->limits().enforcement == Enforcement::poll;
    refuses = plan.requires_cgroup();
    survey.summary = fmt::format("{}: {}.",
                                 refuses ? "No job would start"
                                 : polls ? "Limits would be enforced by polling"
                                         : "No limit would be enforced",
                                 obstacle.cause);
    survey.fix = obstacle.fix;
    if (refuses) {
      enclosure->warn({"Without --cgroup or --enforce kernel, limits would be enforced by polling."});
    }
  }
  survey.enforcement = refuses ? Enforcement::none : enclosure->limits().enforcement;
  survey_swap(enclosure->limits(), survey);
  for (const Enclosing& enclosing : enclosure->ancestry().limits()) {
    survey.enclosing.push_back(enclosing.limit);
  }
  survey.limits_hidden = enclosure->ancestry().hidden();
  for (const Warning& warning : enclosure->take_warnings()) survey.warnings.push_back(warning.text);
  enclosure.reset();
  restore_signals(signals);
  return survey;
}

}  // namespace cgleash
