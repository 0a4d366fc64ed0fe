#include "launcher/judge/loan.hpp"

#include <fmt/format.h>

#include <utility>

#include "cgleash/text.hpp"
#include "launcher/judge/hard_limit.hpp"
#include "launcher/judge/soft_limit.hpp"
#include "launcher/judge/words.hpp"

namespace cgleash {
namespace {

constexpr double growth_of_a_core = 10e9;      // Bytes a second, when the kernel clears huge pages for it.
constexpr double growth_of_a_machine = 400e9;  // Two sockets cannot write to their memory faster.
constexpr Seconds shortest_wait{0.002};
constexpr Seconds longest_wait{1};

Seconds time_to_fill(Bytes room, int cores) {
  return Seconds(static_cast<double>(room.count) / std::min(growth_of_a_core * cores, growth_of_a_machine));
}

bool needs_more_room(const Sample& sample, Bytes brake) {
  // The kernels that keep no peak also let one long system call run through the brake.
  if (!sample.peak || sample.hard_hits > 0 || has_reached(sample, brake)) return true;
  return sample.need + sample.cache.value_or(Bytes{}) >= brake - charge_batch() && is_slowed(sample, brake);
}

}  // namespace

bool oom_kill_is_safer(const Sample& sample) {
  constexpr std::int64_t times_slower = 8;  // Dropping cache, roughly, against freeing a process's pages.
  return sample.cache.value_or(Bytes{}) * times_slower <= sample.need;
}

void Loan::no_kill_so_far() {
  owed_at_a_kill_ = state_ != LoanState::none;
  if (state_ < LoanState::warned) recall_is_recorded_ = false;
}

void Loan::add(const Sample& sample, Bytes most, Seconds at) {
  if (!is_offered()) return;
  if (!look_ && needs_more_room(sample, brake())) look_ = {Look::At::spare};
  need_before_ = std::exchange(need_, sample.need - sample.swapped);
  if (need_ < need_before_ - charge_batch()) shrank_at_ = at;
  most_swapped_ = std::max(most_swapped_, sample.swapped);
  const bool new_peak_above = most > std::exchange(most_, most) && most - most_swapped_ > hard();
  owed_at_a_kill_ = owed_at_a_kill_ || need_ > hard() || new_peak_above;
  record(most, at);
}

void Loan::record(Bytes most, Seconds at) {
  LoanFacts& facts = evidence_.loan;
  const Bytes borrowed = std::min(std::max(most - most_swapped_, need_) - hard(), facts.lent);
  if (borrowed <= facts.borrowed || std::exchange(facts.borrowed, borrowed) > Bytes{}) return;
  evidence_.record(at, "borrow",
                   fmt::format("The job passed its limit of {}, and may borrow up to {} while that is spare.",
                               human(hard()), human(evidence_.limits.borrow.value_or(Bytes{}))));
}

std::optional<Finding> Loan::weigh(const Spare& seen, Seconds at, Actions& actions) {
  const auto lenders = lenders_.find(seen, std::max(need_, need_before_), at);
  const bool borrows = need_ > hard() && evidence_.loan.lent > Bytes{};
  const bool is_short = std::ranges::any_of(lenders, [](auto& one) { return one.shortage() > Bytes{}; });
  look_ = {Look::At::spare, at + safe_wait(lenders, seen.machine.value_or(Machine{}).cores)};
  evidence_.loan.was_asked_for = true;
  // The look that finds a shortage can then settle who goes, with no time lost for a second one.
  look_->with_borrowers = borrows && std::ranges::any_of(lenders, &Lender::is_running_short);
  if (!borrows || !is_short) {
    // A job that was warned is not warned again each time that the spare memory wavers.
    const bool stays_warned = state_ == LoanState::warned && warned_at_ > at - time_to_repay;
    if (!borrows || !stays_warned) change_state(borrows ? LoanState::borrowing : LoanState::none, actions);
    order_.forget();
    lend(lenders, actions);
    return std::nullopt;
  }
  if (state_ == LoanState::none) change_state(LoanState::borrowing, actions);
  if (!seen.borrowers) {
    look_->when = {};
    return std::nullopt;
  }
  const Borrower own{evidence_.cgroup.str(), state_, hard(), need_};
  const Lender* creditor = order_.find_creditor(lenders, own, *seen.borrowers, at);
  return creditor != nullptr ? recall(*creditor, at, actions) : std::nullopt;
}

// The kernel's limit is set where the job alone would have used half of a reserve, in case we are too late.
// It is not lowered again, because that would race with the job's growth.
void Loan::lend(const std::vector<Lender>& lenders, Actions& actions) {
  LoanFacts& facts = evidence_.loan;
  Bytes cap = evidence_.limits.borrow.value_or(Bytes{});
  Bytes spare = lenders.empty() ? Bytes{} : unlimited;
  const Lender* tightest = nullptr;
  for (const Lender& one : lenders) {
    const Bytes above_limit = need_ + one.last_room() - hard();
    if (!one.reserve) {
      cap = std::min(cap, above_limit - room_for_launcher);
      continue;
    }
    const bool has_any = one.spare - std::max(hard() - need_, Bytes{}) > *one.reserve;
    if (std::exchange(spare, std::min(spare, has_any ? above_limit : Bytes{})) > spare) tightest = &one;
  }
  const Bytes loan = whole_pages(std::min(cap, spare));
  if (loan > facts.lent + (cap <= spare ? Bytes{} : charge_batch())) {
    actions.add(SetLimits{{.hard = hard() + loan}});
    facts.is_capped = cap <= spare;
  }
  if (tightest != nullptr && state_ != LoanState::warned) note_lender(*tightest);
}

void Loan::take(const LimitsSet& set) { evidence_.loan.lent = set.hard.value_or(hard()) - hard(); }

std::optional<Finding> Loan::recall(const Lender& creditor, Seconds at, Actions& actions) {
  note_lender(creditor);
  if (plan_.warn_signal && !evidence_.main_ended() && creditor.has_time_to_warn()) {
    if (state_ == LoanState::warned && warned_at_ > at - time_to_repay) return std::nullopt;
    if (state_ == LoanState::borrowing) {
      warned_at_ = at;
      recall_is_recorded_ = false;
      change_state(LoanState::warned, actions);
      actions.add(WarnJob{*plan_.warn_signal, Warned::of_recall});
      begin_recall(lender(), fmt::format(" It was sent {}.", signal_name(*plan_.warn_signal)), at);
      return std::nullopt;
    }
  }
  const Finding finding = begin_recall(lender(), "", at);
  if (state_ != LoanState::ending) shrank_at_ = at;
  change_state(LoanState::ending, actions);
  // The hard limit is then polled, as long as that helps: files in tmpfs belong to no process. Lowering the
  // kernel's limit instead would kill further processes while the first is still dying.
  constexpr Seconds time_to_shrink{2};
  if (plan_.on_oom == OnOom::process && at - shrank_at_ < time_to_shrink) return std::nullopt;
  evidence_.oom_killed = true;
  evidence_.record(at, "limit-kill", fmt::format("cgleash killed the job at {}.", human(need_)));
  return finding;
}

// A warning and the end that follows it are one recall.
Finding Loan::begin_recall(const Finding& shortage, std::string_view more, Seconds at) {
  evidence_.loan.shortage = shortage.cause;
  if (!std::exchange(recall_is_recorded_, true)) {
    evidence_.record(at, "recall",
                     fmt::format("The loan was recalled: {}.{}", describe_shortage(shortage), more));
  }
  return {Cause::recall, shortage.outer};
}

Finding Loan::explain(const Finding& kill, Seconds at) {
  const LoanFacts& facts = evidence_.loan;
  if (facts.borrowed == Bytes{}) return kill;
  switch (kill.cause) {
    case Cause::own_limit: return facts.is_capped ? kill : begin_recall(lender(), "", at);
    case Cause::polled_limit: return facts.is_called_in ? begin_recall(lender(), "", at) : kill;
    case Cause::outer_limit:
    case Cause::outer_stall:
    case Cause::machine:
    case Cause::hidden_limit_or_machine: return owed_at_a_kill_ ? begin_recall(kill, "", at) : kill;
    default: return kill;
  }
}

std::optional<Finding> Loan::ended_by_warning(Seconds at) const {
  constexpr Seconds time_to_exit{60};  // The largest processes take this long to give their memory back.
  if (warned_at_ < at - time_to_exit || !plan_.warn_signal) return std::nullopt;
  // A shell passes its command's signal on as an exit code.
  if (evidence_.signal != plan_.warn_signal && evidence_.exit_code != 128 + *plan_.warn_signal) {
    return std::nullopt;
  }
  return Finding{Cause::recall, lender().outer};
}

void Loan::change_state(LoanState state, Actions& actions) {
  const LoanState before = std::exchange(state_, state);
  evidence_.loan.is_called_in = state == LoanState::ending && plan_.on_oom == OnOom::process;
  if (before != state) actions.add(ShowLoan{hard(), state, before});
}

// Nothing is at stake until the job is above its limit and a lender is down to half of its reserve.
Seconds Loan::safe_wait(const std::vector<Lender>& lenders, int cores) {
  Seconds wait = longest_wait;
  for (const Lender& one : lenders) {
    const Bytes room = std::max({one.last_room(), hard() - need_, one.reserve.value_or(Bytes{}) / 4});
    // Under a limit that is the job's alone, another job would first have to start.
    if (!one.is_allocation) wait = std::min(wait, time_to_fill(room, one.reserve ? cores : 1));
    if (one.reserve && need_ > hard() && time_to_fill(*one.reserve, cores) < shortest_wait) {
      evidence_.warn({fmt::format("A reserve of {} is so small that it can be used up between two checks.",
                                  human(*one.reserve)),
                      false});
    }
  }
  return std::max(wait, shortest_wait);
}

void Loan::note_lender(const Lender& lender) {
  lender_cgroup_ = lender.limit.value_or(OuterLimit{}).cgroup.value_or("");
  lender_bytes_ = lender.limit.value_or(OuterLimit{}).bytes;
}

Finding Loan::lender() const {
  if (!lender_bytes_) return {Cause::machine};
  return {Cause::outer_limit, OuterLimit{lender_cgroup_.str(), lender_bytes_}};
}

}  // namespace cgleash
