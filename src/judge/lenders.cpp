#include "judge/lenders.hpp"

#include <fmt/format.h>

#include "base/text.hpp"
#include "judge/hard_limit.hpp"

namespace cgleash {

Bytes reserve_of(const Plan& plan, Bytes lender) {
  return std::max(plan.reserve.of(lender), std::min(plan.reserve.size, lender / 4));
}

std::vector<Lender> Lenders::find(const Spare& seen, Bytes own_need) {
  constexpr Bytes for_callers = mebibytes(16);  // The launcher, and a shell or a script that started it.
  if (!seen.machine) return {};
  std::vector<Lender> all{{std::nullopt, seen.machine->available, reserve_of(plan_, seen.machine->memory)}};
  for (const Ancestor& one : seen.ancestors.all) {
    // Past memory.high, the other jobs would crawl.
    const Bytes size = std::min(one.limit.bytes.value_or(unlimited), one.throttle);
    if (size >= seen.machine->memory) continue;
    bool& had_other_jobs = had_other_jobs_.at(one.level);
    had_other_jobs = had_other_jobs || one.holds_other_cgroups;
    Lender lender{OuterLimit{one.limit.cgroup, size}, size - one.need, std::nullopt,
                  is_allocation(plan_, one.level, one.limit)};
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
