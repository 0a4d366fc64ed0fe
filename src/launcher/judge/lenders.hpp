// Whose memory a job borrows, and which borrowers have to go when that runs short. Each launcher works this
// out for itself, from what it sees of the others, and ends only its own job.
#pragma once

#include "launcher/judge/hard_limit.hpp"

namespace cgleash {

constexpr Seconds time_to_repay{10};  // How long a job that was warned has, if memory does not run shorter.

// The machine, or an enclosing limit.
struct Lender {
  std::optional<OuterLimit> limit;  // Nothing for the machine.
  Bytes spare;                      // Page cache counts as spare.
  std::optional<Bytes> reserve;     // Nothing if the limit is the job's alone.
  bool is_allocation = false;       // It is sure to stay so.
  Bytes use_ahead;  // What jobs will take of it while a recall takes hold, at their present pace.

  [[nodiscard]] Bytes shortage() const { return reserve ? not_negative(*reserve - spare) : Bytes{}; }
  [[nodiscard]] Finding finding() const { return {limit ? Cause::outer_limit : Cause::machine, limit}; }

  // A launcher that sleeps too long, or a job that ignores its warning, can use up half of the reserve.
  [[nodiscard]] Bytes last_room() const { return spare - reserve.value_or(Bytes{}) / 2; }
  [[nodiscard]] bool is_running_short() const { return reserve && spare - use_ahead < *reserve; }
  [[nodiscard]] bool has_time_to_warn() const { return last_room() > Bytes{} && spare > use_ahead; }
};

// What borrowers must leave free of a machine or a limit of this size.
inline Bytes reserve_of(const Plan& plan, Bytes lender) {
  // On a busy node a recall takes tens of milliseconds, and one core can touch this much in that time.
  constexpr Bytes least = mebibytes(256);
  return plan.reserve ? plan.reserve->of(lender) : std::max(lender / 10, std::min(least, lender / 2));
}

class Lenders {
 public:
  explicit Lenders(const Plan& plan) : plan_(plan) {}

  // The highest first. `own_need` is the most that the job held while the ancestors were read.
  std::vector<Lender> find(const Ancestors& ancestors, const Machine& machine, Bytes own_need, Seconds at) {
    constexpr Bytes for_callers = mebibytes(16);  // The launcher, and a shell or a script that started it.
    std::vector<Lender> all{{std::nullopt, machine.available, reserve_of(plan_, machine.memory), false,
                             of_machine_.use_ahead(machine.available, at)}};
    for (const Ancestor& one : ancestors.all) {
      const Bytes size = one.bound();
      if (size >= machine.memory) continue;
      if (one.holds_other_cgroups) had_other_jobs_.at(one.level) = true;
      Lender lender{OuterLimit{one.limit.cgroup, size}, size - one.need, std::nullopt,
                    is_allocation(plan_, one.level, one.limit),
                    of_limits_.at(one.level).use_ahead(size - one.need, at)};
      const bool is_shared = had_other_jobs_.at(one.level) || one.need - own_need > for_callers;
      if (is_shared && !lender.is_allocation) lender.reserve = reserve_of(plan_, size);
      all.insert(all.begin() + 1, lender);
    }
    return all;
  }

 private:
  // How fast one lender's spare memory is being taken, over the present stretch of time and the one before.
  // What is given back does not count: the end of one borrower would hide that the others still grow.
  struct Drain {
    struct Stretch {
      Seconds since;
      Bytes taken;
    };
    Bytes last_spare;
    Stretch earlier;
    Stretch present;

    Bytes use_ahead(Bytes spare, Seconds at) {
      constexpr Seconds time_to_recall{0.15};    // The slowest that was measured on a busy node.
      constexpr Seconds shortest_stretch{0.04};  // The kernel's statistics move in steps.
      present.taken += not_negative(std::exchange(last_spare, spare) - spare);
      const Seconds span = std::max(at - earlier.since, shortest_stretch);
      const Bytes ahead = share_of(earlier.taken + present.taken, time_to_recall / span);
      if (at - present.since >= shortest_stretch) earlier = std::exchange(present, {at});
      return ahead;
    }
  };

  const Plan& plan_;
  std::array<bool, most_ancestors> had_other_jobs_{};  // Where one has been, the next may come at any moment.
  std::array<Drain, most_ancestors> of_limits_{};
  Drain of_machine_{};
};

class RecallOrder {
 public:
  // The lender that needs this job's memory now, or null if other borrowers will cover every shortage.
  const Lender* find_creditor(const std::vector<Lender>& lenders, const Borrower& own,
                              const std::vector<Borrower>& others, Seconds at) {
    // A launcher that has not acted by then is stopped, or keeps a smaller reserve than we do.
    constexpr Seconds patience{2};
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
    if (awaited != awaited_) awaited_since_ = at;
    awaited_ = awaited;
    return at - awaited_since_ >= time_allowed ? waiting : nullptr;
  }

 private:
  // The first of those ahead of our job that together cover the shortage. Empty if they do not.
  static std::vector<const Borrower*> cover(const Lender& lender, const Borrower& own,
                                            const std::vector<Borrower>& others) {
    // Those whose recall has begun come first. Then, if one job alone would do, the one of those that has
    // borrowed the most. Otherwise the largest, so that the fewest have to go.
    const auto rank = [&](const Borrower* one) {
      const bool would_do = one->need >= lender.shortage();
      return std::tuple(one->state, would_do, would_do ? one->need - one->limit : one->need,
                        std::string_view(one->cgroup));
    };
    // With so little left, there is no time to wait for a launcher that has yet to end its job.
    const bool desperate = lender.spare < lender.reserve.value_or(Bytes{}) / 4;
    std::vector<const Borrower*> ahead;
    for (const Borrower& one : others) {
      const bool draws_on_it = !lender.limit || is_within(one.cgroup, lender.limit->cgroup.value_or("/"));
      const bool will_go = one.state == LoanState::ending || (!desperate && one.need > one.limit);
      if (draws_on_it && will_go && rank(&one) > rank(&own)) ahead.push_back(&one);
    }
    std::ranges::sort(ahead, std::greater(), rank);
    Bytes freed;
    for (auto next = ahead.begin(); next != ahead.end(); ++next) {
      freed += (*next)->need;
      if (freed >= lender.shortage()) return {ahead.begin(), next + 1};
    }
    return {};
  }

  std::size_t awaited_ = 0;  // A hash of the borrowers that we count on, and of their states.
  Seconds awaited_since_{};
};

}  // namespace cgleash
