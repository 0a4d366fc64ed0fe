// A job's loan of spare memory above its hard limit.
//
// Runtimes size their heaps from the limit, so it stays as it is until the job needs more. A brake just below
// it holds the job, and wakes us. From then on we look at the spare memory, raise the kernel's limit as far
// as that allows, and recall the loan when it runs short.
#pragma once

#include "launcher/judge/recall_order.hpp"

namespace cgleash {

// Many cores can take memory faster than one dying process frees it. While a victim of the OOM killer dies,
// the kernel makes them wait instead of killing another. But it drops the victim's cache before it kills.
bool oom_kill_is_safer(const Sample& sample);

class Loan {
 public:
  Loan(const Plan& plan, Evidence& evidence) : plan_(plan), evidence_(evidence) {}

  [[nodiscard]] bool is_offered() const { return evidence_.limits.borrow > Bytes{}; }
  [[nodiscard]] Bytes brake() const {
    return evidence_.loan.was_asked_for ? unlimited : evidence_.limits.brake.value_or(unlimited);
  }

  // Nothing until the job nears its limit.
  [[nodiscard]] const std::optional<Look>& next_look() const { return look_; }

  // The kernel's counters have shown no kill up to now.
  void no_kill_so_far();

  // The need has fallen back, and only the counters can tell whether a kill did that.
  [[nodiscard]] bool seems_repaid() const { return owed_at_a_kill_ && state_ == LoanState::none; }

  // `most` is the highest need so far, with the peaks between samples.
  void add(const Sample& sample, Bytes most, Seconds at);
  void record(Bytes most, Seconds at);

  // Lends or recalls. Returns a finding if the job must end.
  std::optional<Finding> weigh(const Spare& seen, Seconds at, Actions& actions);
  void take(const LimitsSet& set);

  // A kill for lack of memory is a recall if the job was above its own limit, and not at the end of its loan.
  Finding explain(const Finding& kill, Seconds at);

  // The finding for a job that the warning itself has ended.
  [[nodiscard]] std::optional<Finding> ended_by_warning(Seconds at) const;

 private:
  [[nodiscard]] Bytes hard() const { return evidence_.limits.hard.value_or(unlimited); }
  void lend(const std::vector<Lender>& lenders, Actions& actions);
  std::optional<Finding> recall(const Lender& creditor, Seconds at, Actions& actions);
  Finding begin_recall(const Finding& shortage, std::string_view more, Seconds at);
  void change_state(LoanState state, Actions& actions);
  Seconds safe_wait(const std::vector<Lender>& lenders, int cores);
  void note_lender(const Lender& lender);
  [[nodiscard]] Finding lender() const;

  const Plan& plan_;
  Evidence& evidence_;
  Lenders lenders_{plan_};
  RecallOrder order_;
  std::optional<Look> look_;
  LoanState state_ = LoanState::none;
  bool owed_at_a_kill_ = false;
  Bytes need_;  // Now, and without what is in swap.
  Bytes need_before_;
  Bytes most_;
  Bytes most_swapped_;
  Seconds shrank_at_{};
  std::optional<Seconds> warned_at_;
  bool recall_is_recorded_ = false;

  // The lender that was last short, or else the one that keeps the loan from growing.
  FixedText<PATH_MAX> lender_cgroup_;
  std::optional<Bytes> lender_bytes_;  // Nothing for the machine.
};

}  // namespace cgleash
