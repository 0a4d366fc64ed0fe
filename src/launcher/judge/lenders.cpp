#include "launcher/judge/lenders.hpp"

#include <fmt/format.h>

#include <utility>

#include "cgleash/text.hpp"
#include "launcher/judge/hard_limit.hpp"

namespace cgleash {

Bytes reserve_of(const Plan& plan, Bytes lender) {
  // On a busy node a recall takes tens of milliseconds, and one core can touch this much in that time.
  constexpr Bytes least = mebibytes(256);
  return plan.reserve ? plan.reserve->of(lender) : std::max(lender / 10, std::min(least, lender / 2));
}

// What is given back does not count: the end of one borrower would hide that the others still grow.
Bytes Lenders::Drain::use_ahead(Bytes spare, Seconds at) {
  constexpr Seconds time_to_recall{0.15};    // The slowest that was measured on a busy node.
  constexpr Seconds shortest_stretch{0.04};  // The kernel's statistics move in steps.
  present_.taken += std::max(std::exchange(spare_, spare) - spare, Bytes{});
  const Seconds span = std::max(at - earlier_.since, shortest_stretch);
  const Bytes ahead = share_of(earlier_.taken + present_.taken, time_to_recall / span);
  if (at - present_.since >= shortest_stretch) earlier_ = std::exchange(present_, {at});
  return ahead;
}

std::vector<Lender> Lenders::find(const Spare& seen, Bytes own_need, Seconds at) {
  constexpr Bytes for_callers = mebibytes(16);  // The launcher, and a shell or a script that started it.
  if (!seen.machine) return {};
  std::vector<Lender> all{{std::nullopt, seen.machine->available, reserve_of(plan_, seen.machine->memory)}};
  all.front().use_ahead = of_machine_.use_ahead(seen.machine->available, at);
  for (const Ancestor& one : seen.ancestors.all) {
    // Past memory.high, the other jobs would crawl.
    const Bytes size = std::min(one.limit.bytes.value_or(unlimited), one.throttle);
    if (size >= seen.machine->memory) continue;
    bool& had_other_jobs = had_other_jobs_.at(one.level);
    had_other_jobs = had_other_jobs || one.holds_other_cgroups;
    Lender lender{OuterLimit{one.limit.cgroup, size}, size - one.need, std::nullopt,
                  is_allocation(plan_, one.level, one.limit),
                  of_limits_.at(one.level).use_ahead(size - one.need, at)};
    if ((had_other_jobs || one.need - own_need > for_callers) && !lender.is_allocation) {
      lender.reserve = reserve_of(plan_, size);
    }
    all.insert(all.begin() + 1, lender);
  }
  return all;
}

Offer offer_loan(const Plan& plan, Enforcement enforcement, const Ancestors& ancestors) {
  if (!plan.hard || plan.borrow.of(*plan.hard) < page_size() || enforcement == Enforcement::none) return {};
  if (enforcement != Enforcement::cgroup_v2) {
    return {.warning = Warning{"--borrow is not applied: it needs cgroup v2. The hard limit stands."}};
  }
  Bytes most = std::min(plan.borrow.of(*plan.hard), plan.machine_memory - *plan.hard);
  std::string tightest = "the machine";
  for (const Ancestor& one : ancestors.all) {
    if (!one.limit.bytes || room_under(one) - *plan.hard >= most) continue;
    most = room_under(one) - *plan.hard;
    tightest = fmt::format("the limit of {} on {}", human(*one.limit.bytes),
                           printable(one.limit.cgroup.value_or("")));
  }
  if (most < page_size()) {
    return {.borrow = Bytes{},
            .warning = Warning{fmt::format("Nothing can be borrowed: {} leaves no room above the job's {}.",
                                           tightest, human(*plan.hard))}};
  }
  Offer offer{whole_pages(most), brake_below(*plan.hard)};
  if (ancestors.hidden) {
    offer.warning = {"A limit outside this container cannot be seen, so a loan keeps no reserve there.",
                     false};
  }
  return offer;
}

}  // namespace cgleash
