#include "launcher/judge/recall_order.hpp"

#include <tuple>
#include <utility>

namespace cgleash {
namespace {

// A launcher that has not acted by then is stopped, or keeps a smaller reserve than we do.
constexpr Seconds patience{2};

// Those whose recall has begun come first. Then, if one job alone would do, the one of those that has
// borrowed the most. Otherwise the largest, so that the fewest have to go.
auto rank(const Borrower& one, Bytes shortage) {
  const bool would_do = one.need >= shortage;
  return std::tuple(one.state, would_do, would_do ? one.need - one.limit : one.need,
                    std::string_view(one.cgroup));
}

// The first of those ahead of our job that together cover the shortage. Empty if they do not.
std::vector<const Borrower*> cover(const Lender& lender, const Borrower& own,
                                   const std::vector<Borrower>& others) {
  const Bytes shortage = lender.shortage();
  // With so little left, there is no time to wait for a launcher that has yet to end its job.
  const bool desperate = lender.spare < lender.reserve.value_or(Bytes{}) / 4;
  std::vector<const Borrower*> ahead;
  for (const Borrower& one : others) {
    const bool draws_on_it = !lender.limit || is_within(one.cgroup, lender.limit->cgroup.value_or("/"));
    const bool will_go = one.state == LoanState::ending || (!desperate && one.need > one.limit);
    if (draws_on_it && will_go && rank(one, shortage) > rank(own, shortage)) ahead.push_back(&one);
  }
  std::vector<const Borrower*> chosen;
  for (Bytes freed; freed < shortage; freed += chosen.back()->need) {
    const auto first = std::ranges::max_element(ahead, {}, [&](auto* one) { return rank(*one, shortage); });
    if (first == ahead.end()) return {};
    chosen.push_back(*first);
    ahead.erase(first);
  }
  return chosen;
}

}  // namespace

const Lender* RecallOrder::find_creditor(const std::vector<Lender>& lenders, const Borrower& own,
                                         const std::vector<Borrower>& others, Seconds at) {
  const Lender* waiting = nullptr;
  std::size_t awaited = 0;
  Seconds time_allowed = patience;
  for (const Lender& lender : lenders) {
    if (lender.shortage() == Bytes{}) continue;
    const auto first = cover(lender, own, others);
    if (first.empty()) return &lender;
    waiting = &lender;
    for (const Borrower* one : first) {
      awaited += std::hash<std::string>()(one->cgroup) * static_cast<std::size_t>(one->state);
      // A large job takes seconds to die, and is waited for as long as its size changes.
      if (one->state == LoanState::ending) awaited += static_cast<std::size_t>(one->need.count);
      if (one->state == LoanState::warned) time_allowed = time_to_repay + patience;
    }
  }
  if (std::exchange(awaited_, awaited) != awaited) awaited_since_ = at;
  return at - awaited_since_ >= time_allowed ? waiting : nullptr;
}

}  // namespace cgleash
