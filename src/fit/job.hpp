// The attempts at one job. This process is the launcher's front, so signals and the terminal work as there.
#pragma once

#include "fit/planner.hpp"
#include "fit/pool.hpp"
#include "site/verdicts.hpp"

namespace cgleash::fit {

class Job final : Planner, Listener {
 public:
  using Planner::Planner;

  [[noreturn]] void run() {
    const InheritedSignals signals = block_signals({});
    for (const int fd : inherited_descriptors()) {
      if (terms.retries > 0 || terms.overbooks) streams_.emplace_back(fd, plan.command);
    }
    for (;;) {
      restore_signals(signals);
      ledger.wait([&](Claim& claim) { ask(claim); }, [&](auto text) { tell(text, isatty(STDERR_FILENO)); });
      tell(fmt::format("gets {} of a budget of {}.", human(ledger.own->limit), human(terms.budget)), false);
      if (terms.retries_used == terms.retries && !ledger.own->may_give_way) streams_.clear();
      std::ranges::for_each(streams_, &Stream::watch);
      try {
        launch(plan, *this);
      } catch (const Again&) {
        // The launcher has tidied up.
      }
    }
  }

 private:
  struct Again {};

  void tell(std::string_view text, bool usually = true) const {
    if (plan.verbosity == Verbosity::quiet || (plan.verbosity == Verbosity::normal && !usually)) return;
    say(fmt::format("{} {}", in_quotes(label()), text));
  }

  void ask(Claim& claim) {
    claim.limit = choose();
    claim.may_give_way = terms.overbooks && times_given_way_ < most_times_to_give_way &&
                         std::ranges::none_of(streams_, &Stream::is_piped_input);
    claim.booked = claim.may_give_way ? std::min(use.expected, claim.limit) : claim.limit;
  }

  void placing(Plan& of_run) override {
    if (terms.overbooks && of_run.allows_cgroup()) pool_.join(of_run);
  }

  Wish running(const LiveFigures& figures, Seconds age) override {
    Claim& own = *ledger.own;
    own.need = figures.need;
    if (!own.may_give_way) return {};
    own.booked = std::min(use.booking(figures.need, figures.highest_need, age), own.limit);
    const Seconds at = own.due = now();
    const Claims claims = ledger.read();
    const Bytes budget = ledger.budget(claims);
    if (must_give_way(own, claims, budget, at, {})) {
      own.need = {};  // No other job is to go for this memory while it is being freed.
      return {age, budget};
    }
    ledger.wake(next_to_start(claims, budget, at));
    // If the kernel is faster than we are, it is to choose among the same jobs.
    const bool is_exposed = must_give_way(own, claims, budget, at, budget / 4);
    if (is_exposed != is_exposed_) set_oom_score(descendants(), is_exposed_ = is_exposed);
    const Bytes growth = mebibytes(3000) * std::min(machine_cores(), 8);  // In a second, at the most.
    const Bytes left = not_negative(budget - of_running(claims, &Claim::need));
    return {age + Seconds(std::max(ratio(left, growth), 0.01))};
  }

  Ending finished(const Report& report, Ending ending) override {
    Ledger::Slot& own = *ledger.own;
    own.held = report.memory.need.value_or(Bytes{});
    own.advised = report.advice.value_or(Advice{}).request;
    // A nested launcher sets its limit just below ours, and a job can outlive a kill only to fail of it.
    const bool failed = ended_itself(report.verdict) && report.job.exit_code != 0;
    const bool ran_out = report.memory.oom_killed == true && own.held > own.limit * 3 / 4;
    own.verdict = report.verdict;
    if (ran_out && (failed || own.verdict == Verdict::inner_limit)) own.verdict = Verdict::memory_limit;
    if (terms.overbooks && plan.allows_cgroup()) pool_.leave();
    return ending;
  }

  void leaving(bool /*was_signalled*/, int ending_signal) override {
    struct sigaction action {};
    const bool is_cancelled = sigaction(ending_signal, nullptr, &action) == 0 && action.sa_handler != SIG_IGN;
    const bool again = !is_cancelled && runs_again(*ledger.own);
    ledger.give_back(again);
    if (own_history) trim_history(folder());
    if (again) throw Again{};
    ledger.leave();
  }

  bool runs_again(const Ledger::Slot& last) {
    const bool is_blameless = killed_from_outside(last.verdict);
    const bool gave_way = is_blameless && last.may_give_way;
    const bool would_not_help = last.verdict == Verdict::soft_limit && !plan.soft_is_share;
    const bool needs_more = asked_too_little(last.verdict) && !would_not_help;
    if (!gave_way && (terms.retries_used == terms.retries || !(needs_more || is_blameless))) return false;
    const Bytes asked = plan.requested.value_or(most);
    const bool had_all = needs_more && asked >= most;
    if (had_all || std::ranges::any_of(streams_, &Stream::may_be_used_up)) {
      say(fmt::format("{} ran out of memory, and is not run again: it {}.", in_quotes(label()),
                      had_all ? "had the whole budget" : "may have read from a pipe. Give it a file"));
      return false;
    }
    terms.held = std::max(terms.held, last.held);
    if (needs_more) std::tie(terms.too_little, terms.advised) = std::pair(asked, last.advised);
    ++(gave_way ? times_given_way_ : terms.retries_used);
    const bool is_doubled = std::ranges::count_if(streams_, &Stream::restore) > 0;
    tell(gave_way ? "runs again when there is room."
                  : fmt::format("runs again: retry {} of {}.", terms.retries_used, terms.retries));
    if (is_doubled) say(fmt::format("what {} has printed so far stays in its output.", in_quotes(label())));
    return true;
  }

  Pool pool_{ledger};
  std::vector<Stream> streams_;  // Empty once the job cannot run again.
  int times_given_way_ = 0;
  bool is_exposed_ = false;
};

}  // namespace cgleash::fit
