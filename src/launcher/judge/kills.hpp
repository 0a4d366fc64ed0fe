// The kernel's kills: whether one hit the job, what caused it, and whether it is the job's end.
#pragma once

#include "launcher/judge/hard_limit.hpp"

namespace cgleash {

// As far as the counts alone can tell: own_limit, inner_limit, outer_limit, or machine if none of them rose.
struct Culprit {
  Cause cause = Cause::machine;
  std::size_t level = 0;     // Of the outer limit.
  bool may_be_late = false;  // For the machine: that outer limit ran out a while ago, and may have caused it.

  [[nodiscard]] bool is_outside() const { return cause == Cause::outer_limit || cause == Cause::machine; }
  friend bool operator==(const Culprit&, const Culprit&) = default;
};

// A reading can fall between running out and the kill, so the two belong together if they are this close.
// An ancestor also runs out for other jobs, so an older rise of its count explains nothing.
constexpr Seconds kill_window{2};

// Whose limit a kill belongs to. The kernel counts a kill in the victim's cgroup, and just before that, it
// counts running out in the cgroup whose limit did.
class Attribution {
 public:
  void begin(const OomCounts& counts) { seen_ = counts; }

  // The kills since the last reading.
  struct NewKills {
    std::optional<Culprit> job;
    std::optional<Culprit> launcher;
    int of_job = 0;
  };
  NewKills observe(const OomCounts& counts, Seconds at) {
    if (counts.own > seen_.own) {
      if (at - own_at_ > kill_window) {
        own_since_ = at;
        own_before_ = seen_.own;
      }
      own_at_ = at;
    }
    if (counts.inner > seen_.inner) inner_at_ = at;
    // From the top down, so that of two that rose together the nearer one stays.
    for (std::size_t level = most_ancestors; level-- > 0;) {
      if (counts.outer.at(level) <= seen_.outer.at(level)) continue;
      seen_.outer.at(level) = counts.outer.at(level);
      outer_at_ = at;
      outer_level_ = level;
    }
    seen_.own = std::max(seen_.own, counts.own);
    // Where the kernel does not add up a subtree's counts, those of a removed cgroup vanish with it.
    if (counts.inner > seen_.inner || counts.kills < std::max(seen_.kills, seen_.inner)) {
      seen_.inner = counts.inner;
    }

    NewKills kills{.of_job = static_cast<int>(counts.kills - std::exchange(seen_.kills, counts.kills))};
    const bool outer_ran_out = at - outer_at_ <= kill_window;
    Culprit outside;
    if (at - outer_at_ <= longest_turn) outside = {Cause::machine, outer_level_, true};
    if (outer_ran_out) outside = {Cause::outer_limit, outer_level_};
    if (counts.launcher_kills > seen_.launcher_kills) kills.launcher = outside;
    seen_.launcher_kills = std::max(seen_.launcher_kills, counts.launcher_kills);
    if (kills.of_job <= 0) return kills;

    // Tasks also run out while an earlier victim exits. Such a rise is not waiting for a kill of its own.
    const auto waits_its_turn = [&](Seconds rise) {
      return at - rise <= (victim_may_be_exiting(rise) ? kill_window : longest_turn);
    };
    // A group is killed one process at a time, so this may be more of the last kill, which keeps its culprit.
    const bool is_new_kill = at - killed_at_ > kill_window || (outer_ran_out && outer_at_ > killed_at_);
    if (awaits_kill(at) || (waits_its_turn(own_at_) && at - inner_at_ > kill_window)) {
      last_ = {Cause::own_limit};
    } else if (waits_its_turn(inner_at_)) {
      last_ = {Cause::inner_limit};
    } else if (is_new_kill) {
      last_ = outside;
    }
    own_at_ = own_since_ = inner_at_ = long_ago;
    killed_at_ = at;
    kills.job = last_;
    return kills;
  }

  // Whether the job's own limit has run out, and the kill is still to come.
  [[nodiscard]] bool awaits_kill(Seconds at) const { return at - own_at_ <= kill_window; }
  [[nodiscard]] bool victim_may_be_exiting(Seconds at) const { return at - killed_at_ <= slowest_exit; }

  // Whether it keeps running out, and no kill comes.
  [[nodiscard]] bool spinning(Seconds at) const {
    // A victim that is slow to exit keeps the count rising too, and each task that waits its turn adds one.
    constexpr std::int64_t fewest_tries = 20;
    return own_at_ - own_since_ >= kill_window && seen_.own - own_before_ >= fewest_tries &&
           !victim_may_be_exiting(at);
  }

 private:
  // The kernel kills for one limit at a time, so when many jobs run out together, each waits its turn.
  static constexpr Seconds longest_turn{60};
  static constexpr Seconds slowest_exit{5};

  OomCounts seen_;  // A count of cgroup v1 is the difference of two, and may dip. So these are the highest.
  Seconds own_at_ = long_ago;  // When each count last rose.
  Seconds inner_at_ = long_ago;
  Seconds outer_at_ = long_ago;
  Seconds killed_at_ = long_ago;
  std::size_t outer_level_ = 0;
  Seconds own_since_ = long_ago;  // When the present run of rises began, and the count before it.
  std::int64_t own_before_ = 0;
  Culprit last_;
};

class Kills {
 public:
  // What a kill is weighed against.
  struct Situation {
    const Plan& plan;
    const LimitFacts& limits;
    const Snapshot& now;
    const Sample& sample;
    Bytes held;                  // The most that the job has needed in the last moments.
    bool limit_lowered = false;  // The job had lowered its own hard limit.
    bool main_counts = true;     // False if something else explains a SIGKILL to the main process.
    bool supervisor_killed = false;
  };

  struct Findings {
    std::optional<Finding> victim;  // A process of the job was killed. Each kill is given once.
    int victims = 0;
    std::optional<Finding> fatal;    // This ends the job.
    bool filled_hard_limit = false;  // The job has just held all that its limit allows.
  };

  void begin(const OomCounts& counts) { attribution_.begin(counts); }

  // The kernel counts a kill before it sends the signal. So a process that was dead at a reading which showed
  // no kill is not the victim, nor is one that is still untouched a moment after the kill was counted.
  void count(const OomCounts& counts, Seconds at) {
    counted_at_ = at;
    counts_ = counts;
    const auto [job, launcher, of_job] = attribution_.observe(counts, at);
    if (launcher) of_launcher_ = Kill{*launcher, at};
    if (job) {
      if (!counted_) counted_ = Kill{.victims = 0, .victim_seen = sigkill_since_count_};
      counted_->culprit = *job;
      counted_->at = at;
      counted_->victims += of_job;
      counted_->process_ended = counted_->process_ended || ended_since_count_;
    }
    sigkill_since_count_ = ended_since_count_ = false;
  }

  // A process of the job has been sent SIGKILL.
  void see_sigkill(Seconds at, bool is_main) {
    if (counted_) counted_->victim_seen = true;
    if (latest_ && at - latest_->at <= with_the_victim) latest_->victim_seen = true;
    if (is_main && !main_killed_at_) main_killed_at_ = at;
    sigkill_since_count_ = true;
  }

  // One has been reaped by its parent, which alone knows how it ended.
  void see_end() {
    if (counted_) counted_->process_ended = true;
    ended_since_count_ = true;
  }

  void add_death(const ChildEnded& child, bool is_main, Seconds at) {
    largest_dead_ = std::max(largest_dead_, child.high_water);
    ended_since_count_ = true;
    // A shell passes its command's SIGKILL on as an exit code, and may take a moment over that.
    const bool passes_on = child.exit_code == 128 + SIGKILL;
    if (passes_on && latest_ && latest_->process_ended) latest_->victim_seen = true;
    if (child.signal == SIGKILL || passes_on) see_sigkill(at, is_main && !passes_on);
  }

  Findings weigh(const Situation& situation) {
    Findings found;
    const bool in_own_cgroup = by_kernel(situation.limits.enforcement);
    const bool main_killed = main_killed_at_ && situation.main_counts;
    // A launcher inside the job removes its victim's cgroup, perhaps before we have counted the kill.
    if (main_killed && may_have_missed_kill()) counted_ = Kill{{Cause::own_limit}, counted_at_};
    if (counted_) {
      Kill kill = *std::exchange(counted_, std::nullopt);
      kill.limit_lowered = situation.limit_lowered;
      kill.held = in_own_cgroup ? situation.held : std::max(situation.held, largest_dead_);
      found.filled_hard_limit = confirm(kill, situation).cause == Cause::own_limit && !kill.limit_lowered;
      const bool more_of_the_last = latest_ && latest_->is_the_jobs && kill.at - latest_->at < one_kill &&
                                    explain(*latest_, situation).cause == explain(kill, situation).cause;
      if (more_of_the_last && in_own_cgroup) found.victims = kill.victims;
      if (!more_of_the_last) set_latest(kill);
    }
    if (latest_) {
      const Finding finding = explain(*latest_, situation);
      if (!latest_->is_the_jobs && (in_own_cgroup || latest_->victim_seen)) {
        latest_->is_the_jobs = true;
        found.victim = finding;
        found.victims = in_own_cgroup ? latest_->victims : 1;
      }
      // The job may outlive a limit of its own making. A launcher inside it is slow to pass a death on.
      const bool is_nested =
          situation.plan.is_slurm_task && situation.now.counts().value_or(OomCounts{}).only_below;
      const bool inner = finding.cause == Cause::inner_limit || is_nested;
      const bool took_main =
          main_killed && *main_killed_at_ - latest_->at <= (inner ? kill_window : with_the_victim);
      if (latest_->is_the_jobs && (took_main || (situation.plan.ends_at_a_kill() && !inner))) {
        found.fatal = finding;
      }
      if (counted_at_ - latest_->at > kill_window) set_latest(std::nullopt);
    }
    largest_dead_ = {};
    const Kill never_comes{.culprit = {Cause::own_limit}, .limit_lowered = situation.limit_lowered};
    if (!found.fatal && attribution_.spinning(counted_at_) &&
        confirm(never_comes, situation).cause == Cause::own_limit) {
      found.fatal = explain(never_comes, situation);
      if (found.fatal->cause == Cause::own_limit) found.fatal->cause = Cause::unkillable;
    }
    return found;
  }

  // The kill that a process of the launcher has just died of, if the counters show one.
  [[nodiscard]] std::optional<Finding> of_launcher(const Situation& situation) const {
    if (!of_launcher_ || counted_at_ - of_launcher_->at > kill_window) return std::nullopt;
    return explain({.culprit = of_launcher_->culprit, .held = situation.held}, situation);
  }

  // Whether weigh() has anything to weigh.
  [[nodiscard]] bool any() const {
    return counted_ || latest_ || attribution_.spinning(counted_at_) || may_have_missed_kill();
  }

  // Whether a process of a polled job ended unseen just as the kernel killed one.
  [[nodiscard]] bool any_in_doubt() const {
    return any_in_doubt_ || (latest_ && latest_->process_ended && !latest_->is_the_jobs);
  }

  // Whether the last count showed a kill for lack of memory that the launcher draws on too.
  [[nodiscard]] bool shortage_is_shared() const { return counted_ && counted_->culprit.is_outside(); }

  // Whether a kill, or its victim's death, is due at any moment.
  [[nodiscard]] bool due() const {
    return (latest_ && counted_at_ - latest_->at < one_kill) || attribution_.awaits_kill(counted_at_);
  }

 private:
  // The processes of one group kill are all counted, and dead, within this time.
  static constexpr Seconds one_kill{0.1};
  // A main process that is killed this soon after a kill was its victim, or passed its victim's death on.
  static constexpr Seconds with_the_victim{0.25};

  struct Kill {
    Culprit culprit;
    Seconds at{};
    int victims = 1;
    Bytes held;
    bool limit_lowered = false;
    bool is_the_jobs = false;
    // A polled job shares its count of kills with other processes, so it takes one of these to tell.
    bool victim_seen = false;
    bool process_ended = false;
  };

  void set_latest(const std::optional<Kill>& kill) {
    any_in_doubt_ = any_in_doubt();
    latest_ = kill;
  }

  // On cgroup v1, a kill in a cgroup below the job's is counted only while that exists.
  [[nodiscard]] bool may_have_missed_kill() const {
    return counts_.by_notification && attribution_.awaits_kill(counted_at_) &&
           !attribution_.victim_may_be_exiting(counted_at_);
  }

  // Cgroup v1 sends no notification while another limit above or below is running out, and those that the
  // supervisor had die with it. Without one, only a limit that the job has filled by itself is named.
  [[nodiscard]] Culprit confirm(const Kill& kill, const Situation& situation) const {
    constexpr double filled_share = 0.9;  // A need this close to a limit that was reached is what reached it.
    const Cause cause = kill.culprit.cause;
    if (!counts_.by_notification || cause == Cause::inner_limit || kill.limit_lowered) return kill.culprit;
    const auto& [plan, limits, now, sample, held, lowered, main_counts, supervisor_killed] = situation;
    const bool reached_own = limits.hard && sample.peak && sample.was_full;
    if (reached_own && kill.held >= share_of(*limits.hard, filled_share)) return {Cause::own_limit};
    if (cause == Cause::outer_limit && counts_.is_complete) return kill.culprit;
    std::vector<Ancestor> full = now.ancestors().all;
    std::erase_if(full, [](const Ancestor& one) { return !one.limit.bytes || !one.was_full; });
    // A notification goes to every cgroup below the limit, so an ancestor's can look like the job's own.
    const bool is_surely_own = !limits.hard || (reached_own && (counts_.is_complete || full.empty()));
    if (cause == Cause::own_limit && is_surely_own) return kill.culprit;
    bool may_be_its_own = reached_own;
    for (const Ancestor& one : full) {
      // Polling shows what a job held only once it is dead. Its files in tmpfs are then still in the cgroup.
      Bytes need = sample.peak ? kill.held : Bytes{};
      if (!sample.peak && supervisor_killed) {
        need = kill.held + now.read.sample_above(one.level).value_or(Sample{}).need;
      }
      if (need >= share_of(*one.limit.bytes, filled_share)) return {Cause::outer_limit, one.level};
      may_be_its_own = may_be_its_own || is_allocation(plan, one.level, one.limit);
    }
    if (supervisor_killed && may_be_its_own) return {Cause::launcher_killed};
    // A notification shows that some limit ran out, even if no cgroup that could be read was full.
    return {!full.empty() || cause == Cause::own_limit ? Cause::hidden_limit_or_machine : Cause::machine};
  }

  [[nodiscard]] Finding explain(const Kill& kill, const Situation& situation) const {
    const auto [cause, level, may_be_late] = confirm(kill, situation);
    if (cause != Cause::own_limit && cause != Cause::outer_limit && cause != Cause::machine) return {cause};
    if (cause == Cause::own_limit) {
      // With no limit of ours in the way, only one that the job wrote can have run out.
      if (kill.limit_lowered || !situation.limits.hard) return {Cause::inner_limit};
      const auto copied = copied_limit(situation.limits, situation.now);
      return {copied ? Cause::outer_limit : Cause::own_limit, copied};
    }
    const Ancestors& ancestors = situation.now.ancestors();
    const Machine machine = situation.now.machine().value_or(Machine{});
    const auto limit = cause == Cause::outer_limit || may_be_late ? ancestors.limit_at(level) : std::nullopt;
    // A limit above the machine's memory cannot run out. It did so before somebody raised it.
    const bool can_run_out = limit && limit->bytes.value_or(Bytes{}) <= machine.memory;
    if (can_run_out && !may_be_late) {
      return {is_allocation(situation.plan, level, *limit) ? Cause::scheduler_limit : Cause::outer_limit,
              limit};
    }
    constexpr double roomy_share = 0.1;  // The kernel runs out at a hundredth or so.
    const bool machine_had_room = machine.available - kill.held > share_of(machine.memory, roomy_share);
    if (can_run_out && machine_had_room) return {Cause::hidden_limit_or_machine, limit};
    return {ancestors.hidden ? Cause::hidden_limit_or_machine : Cause::machine};
  }

  Attribution attribution_;
  std::optional<Kill> counted_;  // Not yet weighed.
  std::optional<Kill> latest_;
  std::optional<Kill> of_launcher_;
  std::optional<Seconds> main_killed_at_;
  Seconds counted_at_{};
  OomCounts counts_;
  bool sigkill_since_count_ = false;
  bool ended_since_count_ = false;
  bool any_in_doubt_ = false;
  Bytes largest_dead_;  // The high-water mark of the largest process that has died since the last weighing.
};

}  // namespace cgleash
