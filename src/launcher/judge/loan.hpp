// A job's loan of spare memory above its hard limit.
//
// Runtimes size their heaps from the limit, so it stays as it is until the job needs more. A brake just below
// it holds the job, and wakes us. From then on we look at the spare memory, raise the kernel's limit as far
// as that allows, and recall the loan when it runs short.
#pragma once

#include "launcher/judge/brakes.hpp"
#include "launcher/judge/lenders.hpp"

namespace cgleash {

// Many cores can take memory faster than one dying process frees it. While a victim of the OOM killer dies,
// the kernel makes them wait instead of killing another. But it drops the victim's cache before it kills.
inline bool oom_kill_is_safer(const Sample& sample) {
  constexpr std::int64_t times_slower = 8;  // Dropping cache, roughly, against freeing a process's pages.
  return sample.cache.value_or(Bytes{}) * times_slower <= sample.need;
}

class Loan {
 public:
  LoanFacts& facts;
  Seconds due_at = for_ever;     // The next look at the spare memory, once the job nears its limit.
  bool wants_borrowers = false;  // The look that finds a shortage can then settle at once who goes.

  Loan(const Plan& plan, Evidence& so_far)
      : facts(so_far.loan), plan_(plan), limits_(so_far.limits), cgroup_(so_far.cgroup.value_or("")) {}

  [[nodiscard]] bool is_offered() const { return limits_.borrow.value_or(Bytes{}) > Bytes{}; }
  [[nodiscard]] Bytes brake() const {
    return facts.was_asked_for ? unlimited : limits_.brake.value_or(unlimited);
  }

  // The need has fallen back, and only the counters can tell whether a kill did that.
  [[nodiscard]] bool seems_repaid() const { return facts.owed_at_a_kill && state_ == LoanState::none; }

  // The job's processes are being killed, one by one, until it is within its limit.
  [[nodiscard]] bool is_called_in() const {
    return state_ == LoanState::ending && plan_.on_oom == OnOom::process;
  }

  // The kernel's counters have shown no kill up to now.
  void no_kill_so_far() {
    facts.owed_at_a_kill = state_ != LoanState::none;
    if (state_ < LoanState::warned) recall_is_recorded_ = false;
  }

  // `most` is the highest need so far, with the peaks between samples.
  void add(const Sample& sample, Bytes most, Decision& decision, Seconds at) {
    if (!is_offered()) return;
    if (due_at == for_ever && needs_more_room(sample)) due_at = long_ago;
    need_before_ = std::exchange(need_, sample.need - sample.swapped);
    if (need_ < need_before_ - charge_batch()) shrank_at_ = at;
    most_swapped_ = std::max(most_swapped_, sample.swapped);
    const bool new_peak_above = most > most_ && most - most_swapped_ > hard_;
    facts.owed_at_a_kill = facts.owed_at_a_kill || need_ > hard_ || new_peak_above;
    most_ = most;
    record(most, decision);
  }

  void record(Bytes most, Decision& decision) {
    const Bytes borrowed = std::min(std::max(most - most_swapped_, need_) - hard_, facts.lent);
    if (borrowed > Bytes{} && facts.borrowed == Bytes{}) {
      decision.record("borrow",
                      "The job passed its limit of {}, and may borrow up to {} while that is spare.",
                      human(hard_), human(limits_.borrow.value_or(Bytes{})));
    }
    facts.borrowed = std::max(facts.borrowed, borrowed);
  }

  // Lends or recalls. Returns a finding if the job must end.
  std::optional<Finding> weigh(const Ancestors& ancestors, const Snapshot& now, bool main_lives,
                               Decision& decision) {
    std::vector<Lender> lenders;
    const auto& machine = now.machine();
    if (machine) lenders = lenders_.find(ancestors, *machine, std::max(need_, need_before_), now.at);
    const bool borrows = need_ > hard_ && facts.lent > Bytes{};
    const bool is_short = std::ranges::any_of(lenders, [](auto& one) { return one.shortage() > Bytes{}; });
    const bool knows_borrowers =
        std::exchange(wants_borrowers, borrows && std::ranges::any_of(lenders, &Lender::is_running_short));
    due_at = now.at + safe_wait(lenders, now.cores(), decision);
    facts.was_asked_for = true;
    // A job that was warned is not warned again each time that the spare memory wavers.
    const bool stays_warned = state_ == LoanState::warned && now.at - warned_at_ < time_to_repay;
    if (!borrows || !is_short) {
      if (!borrows || !stays_warned) change_state(borrows ? LoanState::borrowing : LoanState::none, decision);
      order_ = {};
      lend(lenders, decision);
      return std::nullopt;
    }
    if (state_ == LoanState::none) change_state(LoanState::borrowing, decision);
    if (!knows_borrowers) due_at = long_ago;
    const Borrower own{cgroup_, state_, hard_, need_};
    const auto* creditor =
        knows_borrowers ? order_.find_creditor(lenders, own, now.borrowers(), now.at) : nullptr;
    if (creditor == nullptr) return std::nullopt;
    lender_ = creditor->finding();
    const bool may_warn = plan_.warn_signal && main_lives && creditor->has_time_to_warn();
    if (may_warn && state_ == LoanState::borrowing) {
      warned_at_ = now.at;
      recall_is_recorded_ = false;
      change_state(LoanState::warned, decision);
      decision.signals.push_back({*plan_.warn_signal});
      begin_recall(lender_, decision, fmt::format(" It was sent {}.", signal_name(*plan_.warn_signal)));
      return std::nullopt;
    }
    return may_warn && stays_warned ? std::nullopt : call_in(now.at, decision);
  }

  // A kill for lack of memory is a recall if the job was above its own limit, and not at the end of its loan.
  Finding explain(const Finding& kill, Decision& decision) {
    if (facts.borrowed == Bytes{}) return kill;
    switch (kill.cause) {
      case Cause::own_limit: return facts.is_capped ? kill : begin_recall(lender_, decision);
      case Cause::polled_limit: return is_called_in() ? begin_recall(lender_, decision) : kill;
      case Cause::outer_limit:
      case Cause::outer_stall:
      case Cause::machine:
      case Cause::hidden_limit_or_machine: return facts.owed_at_a_kill ? begin_recall(kill, decision) : kill;
      default: return kill;
    }
  }

  // The finding for a job that the warning itself has ended. A shell passes that on as an exit code.
  [[nodiscard]] std::optional<Finding> ended_by_warning(const Fate& fate, Seconds at) const {
    constexpr Seconds time_to_exit{60};  // The largest processes take this long to give their memory back.
    const int signal = plan_.warn_signal.value_or(0);
    const bool obeyed = fate.signal == signal || fate.exit_code == 128 + signal;
    if (!obeyed || at - warned_at_ > time_to_exit) return {};
    return Finding{Cause::recall, lender_.outer};
  }

 private:
  [[nodiscard]] bool needs_more_room(const Sample& sample) const {
    // The kernels that keep no peak also let one long system call run through the brake.
    if (!sample.peak || sample.hard_hits > 0 || has_reached(sample, brake())) return true;
    return sample.need + sample.cache.value_or(Bytes{}) >= brake() - charge_batch() &&
           is_slowed(sample, brake());
  }

  // The kernel's limit is set where the job alone would have used half of a reserve, in case we are too late.
  // It is not lowered again, because that would race with the job's growth.
  void lend(const std::vector<Lender>& lenders, Decision& decision) {
    Bytes cap = limits_.borrow.value_or(Bytes{});
    Bytes spare = lenders.empty() ? Bytes{} : unlimited;
    for (const Lender& one : lenders) {
      const Bytes above_limit = need_ + one.last_room() - hard_;
      if (!one.reserve) {
        cap = std::min(cap, above_limit - room_for_launcher);
        continue;
      }
      const Bytes offered = one.spare - not_negative(hard_ - need_) > *one.reserve ? above_limit : Bytes{};
      if (offered < spare && state_ != LoanState::warned) lender_ = one.finding();
      spare = std::min(spare, offered);
    }
    const Bytes loan = whole_pages(std::min(cap, spare));
    if (loan <= facts.lent + (cap <= spare ? Bytes{} : charge_batch())) return;
    decision.limits.hard = hard_ + loan;
    facts.is_capped = cap <= spare;
  }

  std::optional<Finding> call_in(Seconds at, Decision& decision) {
    const Finding finding = begin_recall(lender_, decision);
    if (state_ != LoanState::ending) shrank_at_ = at;
    change_state(LoanState::ending, decision);
    // The hard limit is then polled, as long as that helps: files in tmpfs belong to no process. Lowering the
    // kernel's limit instead would kill further processes while the first is still dying.
    constexpr Seconds time_to_shrink{2};
    if (is_called_in() && at - shrank_at_ < time_to_shrink) return std::nullopt;
    decision.record("limit-kill", "cgleash killed the job at {}.", human(need_));
    return finding;
  }

  // A warning and the end that follows it are one recall.
  Finding begin_recall(const Finding& shortage, Decision& decision, std::string_view more = "") {
    if (!recall_is_recorded_) {
      decision.record("recall", "The loan was recalled: {}.{}", describe_shortage(shortage), more);
    }
    recall_is_recorded_ = true;
    facts.shortage = shortage.cause;
    return {Cause::recall, shortage.outer};
  }

  void change_state(LoanState state, Decision& decision) {
    if (state == state_) return;
    if (state == LoanState::none || state_ == LoanState::none) decision.is_first_victim = state_ < state;
    decision.loan = state_ = state;
  }

  // Nothing is at stake until the job is above its limit and a lender is down to half of its reserve.
  Seconds safe_wait(const std::vector<Lender>& lenders, int cores, Decision& decision) const {
    constexpr double growth_of_a_core = 10e9;  // Bytes a second, when the kernel clears huge pages for it.
    constexpr double growth_of_a_machine = 400e9;  // Two sockets cannot write to their memory faster.
    constexpr Seconds shortest{0.002};
    Seconds wait{1};
    for (const Lender& one : lenders) {
      // Under a limit that is the job's alone, another job would first have to start.
      const double growth = std::min(growth_of_a_core * (one.reserve ? cores : 1), growth_of_a_machine);
      const auto time_to_fill = [&](Bytes room) { return Seconds(static_cast<double>(room.count) / growth); };
      const Bytes room = std::max({one.last_room(), hard_ - need_, one.reserve.value_or(Bytes{}) / 4});
      if (!one.is_allocation) wait = std::min(wait, time_to_fill(room));
      if (!one.reserve || need_ <= hard_ || time_to_fill(*one.reserve) >= shortest) continue;
      decision.warn(quietly, "A reserve of {} is so small that it can be used up between two checks.",
                    human(*one.reserve));
    }
    return std::max(wait, shortest);
  }

  const Plan& plan_;
  const JobLimits limits_;
  const Bytes hard_ = limits_.hard.value_or(unlimited);
  std::string cgroup_;
  Lenders lenders_{plan_};
  RecallOrder order_;
  LoanState state_ = LoanState::none;
  Bytes need_;  // Now, and without what is in swap.
  Bytes need_before_;
  Bytes most_;
  Bytes most_swapped_;
  Seconds shrank_at_{};
  Seconds warned_at_ = long_ago;
  bool recall_is_recorded_ = false;
  // The lender that was last short, or else the one that keeps the loan from growing.
  Finding lender_{Cause::hidden_limit_or_machine};
};

}  // namespace cgleash
