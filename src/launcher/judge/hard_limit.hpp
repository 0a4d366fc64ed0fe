// The job's hard limit: choosing the figure, following it through the run, and under polling doing what the
// kernel's OOM killer would do.
#pragma once

#include "launcher/judge/measurements.hpp"

namespace cgleash {

constexpr Bytes room_for_launcher = mebibytes(3);  // And for the kernel's records of the job's cgroup.

// The highest limit for the job that runs out before this ancestor's does.
inline Bytes room_under(const Ancestor& ancestor) {
  // What other processes hold now may be gone in a moment, so only this much is left to them.
  constexpr double share_for_others = 1.0 / 8;
  constexpr Bytes least_for_others = mebibytes(16);
  const Bytes limit = ancestor.limit.bytes.value_or(unlimited);
  const Bytes others = std::min(ancestor.need, std::max(share_of(limit, share_for_others), least_for_others));
  return std::max(limit - others - room_for_launcher, limit / 2);
}

// Whether this enclosing limit is the job's own request, as its scheduler enforces it.
inline bool is_allocation(const Plan& plan, std::size_t level, const OuterLimit& outer) {
  if (!plan.allocation || level >= plan.allocation->levels || !outer.bytes) return false;
  const Bytes allocated = plan.allocation->bytes;
  const auto& own = plan.allocation->cgroup;
  // A cgleash around this one may have set the same request a little lower, or a smaller one of its own.
  const bool is_smaller = outer.is_of_a_run() && *outer.bytes < allocated * 3 / 4;
  if (own && outer.cgroup && is_within(*outer.cgroup, *own)) return !is_smaller;
  return *outer.bytes > allocated - page_size() &&
         *outer.bytes <= allocated + std::max(share_of(allocated, Allocation::most_extra), mebibytes(1));
}

// Of the limits whose kill would take the launcher along, the one that leaves the least room, or null.
inline const Ancestor* tightest_that_kills_launcher(const Ancestors& ancestors) {
  const Ancestor* found = nullptr;
  bool deadly = false;
  for (const Ancestor& one : ancestors.all) {
    // The kernel kills the highest such group between its victim and the limit that ran out.
    deadly = deadly || one.kills_launcher;
    if (deadly && one.limit.bytes && (found == nullptr || room_under(one) < room_under(*found))) found = &one;
  }
  return found;
}

// The enclosing limit that the hard one only stands in for. A kill at ours is then a kill at that one.
inline std::optional<OuterLimit> copied_limit(const LimitFacts& limits, const Snapshot& now) {
  if (!limits.stands_in_for) return std::nullopt;
  return now.ancestors().limit_at(*limits.stands_in_for).value_or(OuterLimit{});
}

struct ChosenLimits {
  JobLimits limits;
  const Ancestor* stands_in_for = nullptr;
  std::vector<Warning> warnings;
};

inline ChosenLimits fit_kernel_limits(const Plan& plan, const Ancestors& ancestors) {
  ChosenLimits chosen{{plan.hard, plan.soft, plan.swap, plan.protect}};
  const Ancestor* tightest = ancestors.tightest();
  // Runtimes look only at their own cgroup, so a job with no limit is shown the one above.
  if (tightest != nullptr && !plan.hard) {
    chosen.limits.hard = tightest->limit.bytes;
    chosen.stands_in_for = tightest;
  }
  const auto is_allocated = [&](const Ancestor* one) { return is_allocation(plan, one->level, one->limit); };
  const Ancestor* avoided = plan.limits_memory() ? tightest_that_kills_launcher(ancestors) : nullptr;
  const bool is_anothers = tightest != nullptr && !is_allocated(tightest);
  if (plan.stay_below_outer_limits) avoided = is_anothers ? tightest : nullptr;
  if (avoided == nullptr || chosen.limits.hard.value_or(Bytes{}) <= room_under(*avoided)) return chosen;

  // A request that is cut by no more than this is still the job's own limit.
  constexpr Bytes small_cut = mebibytes(8);
  constexpr double small_cut_share = 0.05;
  const Bytes room = room_under(*avoided);
  const Bytes bytes = avoided->limit.bytes.value_or(Bytes{});
  const bool barely_cut = plan.hard && *plan.hard <= bytes &&
                          *plan.hard - room <= std::max(small_cut, share_of(*plan.hard, small_cut_share));
  if (!is_allocated(avoided) && !barely_cut) chosen.stands_in_for = avoided;
  chosen.limits.hard = room;
  const char* harm = plan.stay_below_outer_limits ? "be blamed on the job by the scheduler"
                                                  : "end cgleash too, and lose the report";
  chosen.warnings = {{fmt::format("The limit is set to {}, just below the {} of {}. A kill there would {}.",
                                  human(room), human(bytes), avoided->limit.cgroup.value_or(""), harm),
                      plan.hard && !is_allocated(avoided)}};
  return chosen;
}

// Adds how much may be lent above the hard limit, and where the job is held until that is done.
inline void offer_loan(const Plan& plan, Bytes hard, const Ancestors& ancestors, ChosenLimits& chosen) {
  Bytes most = std::min(plan.borrow.of(hard), plan.machine_memory - hard);
  std::string tightest = "the machine";
  for (const Ancestor& one : ancestors.all) {
    if (!one.limit.bytes || room_under(one) - hard >= most) continue;
    most = room_under(one) - hard;
    tightest = fmt::format("the limit of {} on {}", human(*one.limit.bytes),
                           printable(one.limit.cgroup.value_or("")));
  }
  chosen.limits.borrow = whole_pages(not_negative(most));
  if (most < page_size()) {
    return chosen.warnings.push_back({fmt::format(
        "Nothing can be borrowed: {} leaves no room above the job's {}.", tightest, human(hard))});
  }
  chosen.limits.brake = brake_below(hard);
  if (ancestors.hidden) {
    chosen.warnings.push_back(
        {"A limit outside this container cannot be seen, so a loan keeps no reserve there.", false});
  }
}

inline ChosenLimits choose_limits(const Plan& plan, Enforcement enforcement, const Ancestors& ancestors) {
  if (enforcement == Enforcement::none) return {};
  auto chosen =
      by_kernel(enforcement) ? fit_kernel_limits(plan, ancestors) : ChosenLimits{{plan.hard, plan.soft}};
  if (!plan.hard || plan.borrow.of(*plan.hard) < page_size()) return chosen;
  if (enforcement == Enforcement::cgroup_v2) {
    offer_loan(plan, *plan.hard, ancestors, chosen);
  } else {
    chosen.warnings.push_back({"--borrow is not applied: it needs cgroup v2. The hard limit stands."});
  }
  return chosen;
}

// Others who write to the files of the job's cgroup.
class Tampering {
 public:
  // Takes in the attempts to put them back. True if the kernel refused because the job now holds more.
  bool add(const std::vector<LimitChange>& changes, Decision& decision) {
    bool outgrown = false;
    for (const auto& [file, written, found, is_hard_limit, error] : changes) {
      decision.record("limit-changed", "{} was changed from {} to {}, and {}.", file, written, found,
                      error == 0 ? "has been restored" : "could not be restored");
      decision.warn(aloud, "{}", decision.events.back().detail);
      if (!is_hard_limit) continue;
      const auto size_in = [](std::string_view word) { return to_integer(word).value_or(unlimited.count); };
      if (size_in(found) < size_in(written)) lowered_now_ = lowered_ = true;
      outgrown = error == EBUSY;
    }
    return outgrown;
  }

  // Once for each look: whether a kill at the hard limit would be of the job's own making.
  bool take_lowering(Bytes hard, std::optional<Bytes> peak) {
    const bool just_now = std::exchange(lowered_now_, false);
    // The kill may come after the limit was put back. The peak then shows that ours was never reached.
    return just_now || (lowered_ && peak && *peak < hard - share_of(hard, noise_share));
  }

 private:
  bool lowered_now_ = false;
  bool lowered_ = false;
};

// For --on-oom process, where the kernel does not choose.
class VictimChoice {
 public:
  // The largest go first, until what is left fits. Earlier victims count as gone, however slowly they die.
  Processes choose(Bytes need, Bytes hard, Processes processes) {
    constexpr std::size_t most_at_once = 64;
    // In a cgroup, the processes are listed after the need is read, and some may have gone meanwhile.
    Bytes left;
    for (const Process& process : processes) left += process.bytes;
    left = std::min(left, need);
    // Killing a parent would free little of what it shares with its forks.
    const std::set<int> earlier = std::exchange(dying_, {});
    std::ranges::sort(processes, std::greater(), [&](const Process& one) {
      return std::tuple(earlier.contains(one.pid), one.bytes - one.of_others, one.pid);
    });
    Processes victims;
    for (const Process& process : processes) {
      const bool is_new = !earlier.contains(process.pid);
      if (is_new && (left <= hard || dying_.size() >= most_at_once)) break;
      if (is_new) victims.push_back(process);
      dying_.insert(process.pid);
      left = left - process.bytes;
    }
    return victims;
  }

 private:
  std::set<int> dying_;
};

}  // namespace cgleash
