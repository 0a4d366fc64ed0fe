#include "launcher/judge/hard_limit.hpp"

#include <fmt/format.h>

#include <utility>

#include "cgleash/text.hpp"
#include "launcher/judge/lenders.hpp"
#include "launcher/judge/need.hpp"

namespace cgleash {
namespace {

// The limit that the job's has to stay below, or null.
const Ancestor* limit_to_avoid(const Plan& plan, const Ancestors& ancestors) {
  if (!plan.stay_below_outer_limits) {
    return plan.limits_memory() ? tightest_that_kills_launcher(ancestors) : nullptr;
  }
  const Ancestor* tightest = ancestors.tightest();
  return tightest == nullptr || is_allocation(plan, tightest->level, tightest->limit) ? nullptr : tightest;
}

ChosenLimits fit_kernel_limits(const Plan& plan, const Ancestors& ancestors) {
  ChosenLimits chosen{{plan.hard, plan.soft, plan.swap, plan.protect}};
  // Runtimes look only at their own cgroup, so a job with no limit is shown the one above.
  if (const Ancestor* tightest = ancestors.tightest(); tightest != nullptr && !plan.hard) {
    chosen.limits.hard = tightest->limit.bytes;
    chosen.stands_in_for = tightest;
  }
  const Ancestor* deadly = limit_to_avoid(plan, ancestors);
  if (deadly == nullptr || chosen.limits.hard <= room_under(*deadly)) return chosen;

  // A request that is cut by no more than this is still the job's own limit.
  constexpr Bytes small_cut = mebibytes(8);
  constexpr double small_cut_share = 0.05;
  const Bytes room = room_under(*deadly);
  const auto& [cgroup, bytes] = deadly->limit;
  const bool allocated = is_allocation(plan, deadly->level, deadly->limit);
  const bool barely_cut = plan.hard && plan.hard <= bytes &&
                          *plan.hard - room <= std::max(small_cut, share_of(*plan.hard, small_cut_share));
  if (!allocated && !barely_cut) chosen.stands_in_for = deadly;
  chosen.limits.hard = room;
  const char* harm = plan.stay_below_outer_limits ? "be blamed on the job by the scheduler"
                                                  : "end cgleash too, and lose the report";
  chosen.warnings = {{fmt::format("The limit is set to {}, just below the {} of {}. A kill there would {}.",
                                  human(room), human(bytes.value_or(Bytes{})), cgroup.value_or(""), harm),
                      plan.hard && !allocated}};
  return chosen;
}

}  // namespace

Bytes room_under(const Ancestor& ancestor) {
  // What other processes hold now may be gone in a moment, so only this much is left to them.
  constexpr double share_for_others = 1.0 / 8;
  constexpr Bytes least_for_others = mebibytes(16);
  const Bytes limit = ancestor.limit.bytes.value_or(unlimited);
  const Bytes others = std::min(ancestor.need, std::max(share_of(limit, share_for_others), least_for_others));
  return std::max(limit - others - room_for_launcher, limit / 2);
}

const Ancestor* tightest_that_kills_launcher(const Ancestors& ancestors) {
  const Ancestor* found = nullptr;
  bool deadly = false;
  for (const Ancestor& one : ancestors.all) {
    // The kernel kills the highest such group between its victim and the limit that ran out.
    deadly = deadly || one.kills_launcher;
    if (deadly && one.limit.bytes && (found == nullptr || room_under(one) < room_under(*found))) found = &one;
  }
  return found;
}

ChosenLimits choose_limits(const Plan& plan, Enforcement enforcement, const Ancestors& ancestors) {
  ChosenLimits chosen;
  if (enforcement == Enforcement::poll) chosen.limits = {plan.hard, plan.soft};
  if (by_kernel(enforcement)) chosen = fit_kernel_limits(plan, ancestors);
  const Offer offer = offer_loan(plan, enforcement, ancestors);
  chosen.limits.borrow = offer.borrow;
  chosen.limits.brake = offer.brake;
  if (offer.warning) chosen.warnings.push_back(*offer.warning);
  return chosen;
}

bool is_allocation(const Plan& plan, std::size_t level, const OuterLimit& outer) {
  const auto limit = outer.bytes;
  if (!plan.allocation || level >= plan.allocation->levels || !limit) return false;
  const auto& own = plan.allocation->cgroup;
  if (own && (outer.cgroup.value_or("") + "/").starts_with(*own + "/")) return true;
  const Bytes allocated = plan.allocation->bytes;
  return *limit > allocated - page_size() &&
         *limit <= allocated + std::max(share_of(allocated, Allocation::most_extra), mebibytes(1));
}

Bytes HardLimit::fit(const Ancestors& ancestors) {
  const auto [limits, ancestor, warnings] = choose_limits(plan_, evidence_.enforcement, ancestors);
  stand_in_level_ = ancestor != nullptr ? std::optional(ancestor->level) : std::nullopt;
  if (ancestor != nullptr) copied_ = ancestor->limit.bytes;
  for (const Warning& warning : warnings) evidence_.warn(warning);
  evidence_.set_outer(ancestors.tightest() != nullptr ? ancestors.tightest()->limit : OuterLimit{});
  return limits.hard.value_or(unlimited);
}

std::optional<OuterLimit> HardLimit::stands_in_for(const Ancestors& ancestors) const {
  if (!stand_in_level_) return std::nullopt;
  return ancestors.limit_at(*stand_in_level_).value_or(OuterLimit{});
}

bool HardLimit::keep(const Usage& usage, Seconds at, Actions& actions) {
  const auto outer = stands_in_for(usage.ancestors);
  if (outer && outer->bytes != copied_ && !evidence_.supervisor_killed) {
    actions.add(SetLimits{{.hard = fit(usage.ancestors), .swap = plan_.swap}});
  }
  lowered_now_ = std::ranges::any_of(usage.changes, &LimitChange::hard_limit_lowered);
  lowered_ever_ = lowered_ever_ || lowered_now_;
  for (const LimitChange& change : usage.changes) {
    evidence_.record(at, "limit-changed", change.text);
    evidence_.warn({change.text});
    evidence_.limits_changed = true;
  }
  const bool outgrown = std::ranges::any_of(usage.changes, &LimitChange::hard_limit_outgrown);
  if (!outgrown || stands_in() || evidence_.main_ended()) return false;
  evidence_.oom_killed = true;
  evidence_.record(at, "limit-kill", "cgleash killed the job, which had grown past its limit.");
  return true;
}

// The largest go first, until what is left fits. Earlier victims count as gone, however slowly they die.
Processes HardLimit::choose_victims(Bytes need, Bytes hard, Processes processes) {
  // In a cgroup, the processes are listed after the need is read, and some may have gone meanwhile.
  Bytes held;
  for (const Process& process : processes) held += process.bytes;
  Bytes left = std::min(need, held);

  const auto earlier = std::exchange(dying_, {});
  std::erase_if(processes, [&](const Process& process) {
    if (std::ranges::count(earlier, process.pid) == 0) return false;
    dying_.add(process.pid);
    left = left - process.bytes;
    return true;
  });
  // Killing a parent would free little of what it shares with its forks.
  std::ranges::sort(processes, std::greater(),
                    [](const Process& one) { return std::pair(one.bytes - one.of_others, one.pid); });
  Processes victims;
  for (const Process& process : processes) {
    if (left <= hard || dying_.full()) break;
    dying_.add(process.pid);
    left = left - process.bytes;
    victims.push_back(process);
  }
  return victims;
}

bool HardLimit::enforce(Bytes need, const Processes& processes, Seconds at, Actions& actions) {
  const Bytes hard = polled().value_or(unlimited);
  if (need <= hard) return false;
  std::string what = "the job";
  bool ends_job = true;
  if (plan_.on_oom == OnOom::process) {
    const Processes victims = choose_victims(need, hard, processes);
    if (victims.empty()) return false;
    for (const Process& victim : victims) actions.add(KillProcess{victim.pid});
    ends_job = std::ranges::any_of(victims, &Process::is_main);
    what = printable(victims.front().name.str());
    if (victims.size() > 1) what += fmt::format(" and {} more", victims.size() - 1);
  }
  evidence_.oom_killed = true;
  evidence_.record(
      at, "limit-kill",
      fmt::format("cgleash killed {} at {}, over the limit of {}.", what, human(need), human(hard)));
  return ends_job;
}

bool HardLimit::was_lowered(std::optional<Bytes> peak) const {
  // The kill may come after the limit was put back. The peak then shows that ours was never reached.
  const auto hard = evidence_.limit_with_loan();
  return lowered_now_ || (lowered_ever_ && peak && hard && *peak < *hard - share_of(*hard, noise_share));
}

std::optional<Bytes> HardLimit::polled() const {
  const bool is_polled = evidence_.enforcement == Enforcement::poll || evidence_.loan.is_called_in;
  return is_polled ? evidence_.limits.hard : std::nullopt;
}

void HardLimit::review(Bytes peak) {
  constexpr Bytes dying_jobs_overrun = mebibytes(2);
  if (evidence_.oom_killed == true) return;
  const Bytes hard = evidence_.limits.hard.value_or(unlimited) + evidence_.loan.lent;
  const Bytes need = evidence_.need.value_or(Bytes{});
  if (peak > hard + share_of(hard, noise_share) + dying_jobs_overrun && !stands_in()) {
    evidence_.limits_changed = true;
    evidence_.warn(
        {fmt::format("The limit must have been raised for a time: the job held {}.", human(peak))});
  } else if (polled() && need > hard) {
    evidence_.warn({fmt::format("The job reached {} between two samples, over its limit of {}.", human(need),
                                human(hard))});
  }
}

}  // namespace cgleash
