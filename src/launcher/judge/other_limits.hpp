// The limits on elapsed time, on CPU time and on processes.
#pragma once

#include "launcher/judge/evidence.hpp"

namespace cgleash {

constexpr Seconds time_to_save_work{10};  // For a job that was warned, before it is stopped.

// A job that reaches one is warned, and killed a little later.
class TimeLimit {
 public:
  explicit TimeLimit(const Plan& plan) : plan_(plan) {}

  // For a job that still runs. Returns the limit that it has been warned of.
  std::optional<Cause> apply(const Fate& fate, Seconds at, Seconds cpu, Decision& decision) {
    std::optional<Cause> reached = fate.time_limit;
    while (const auto limit = take_passed(at, cpu)) {
      const bool warns = !reached && plan_.enforce != Enforce::off;
      const int signal = plan_.warn_signal.value_or(SIGTERM);
      record(*limit, warns ? ", and was sent " + signal_name(signal) : "", decision);
      if (!warns) continue;
      reached = limit;
      kill_at_ = at + time_to_save_work;
      // The job's own signal is for its main process: most others would die of it, with nothing saved.
      all_were_warned_ = !plan_.warn_signal || fate.main_ended();
      decision.signals.push_back({signal, all_were_warned_, true});
    }
    // A main process that died of its warning has told nobody.
    if (reached && fate.signal && !all_were_warned_) {
      all_were_warned_ = true;
      decision.signals.push_back({SIGTERM, true, true});
    }
    return reached;
  }

  // For a job that ended before it could be warned.
  void review(Seconds wall, Seconds cpu, Decision& decision) {
    while (const auto limit = take_passed(wall, cpu)) record(*limit, " as it ended", decision);
  }

  [[nodiscard]] bool must_kill(Seconds at) const { return kill_at_ && at >= *kill_at_; }

  // How long until the next signal may be due, and the soonest that the CPU time can be used up.
  [[nodiscard]] Seconds until_signal(Seconds at) const {
    const Seconds next = kill_at_.value_or(plan_.time.value_or(for_ever));
    return next > at ? next - at : for_ever;
  }
  [[nodiscard]] Seconds until_cpu_is_used(Seconds cpu, const Snapshot& now) const {
    constexpr Seconds shortest{0.05};  // A job that sleeps just short of its limit must not keep us busy.
    return kill_at_ || !plan_.cpu_time ? for_ever : std::max((cpu_limit_ - cpu) / now.cores(), shortest);
  }

 private:
  // Each limit is given once. A look falls right on the wall limit, so if both are new, the other came first.
  std::optional<Cause> take_passed(Seconds at, Seconds cpu) {
    if (cpu < cpu_limit_ && at < wall_limit_) return std::nullopt;
    const bool is_cpu = cpu >= cpu_limit_;
    (is_cpu ? cpu_limit_ : wall_limit_) = for_ever;
    return is_cpu ? Cause::cpu_time : Cause::wall_time;
  }

  void record(Cause limit, std::string_view outcome, Decision& decision) const {
    decision.record("time-limit", "The job reached {}{}.", describe(limit, plan_), outcome);
  }

  const Plan& plan_;
  Seconds wall_limit_ = plan_.time.value_or(for_ever);  // These two are lifted once they are passed.
  Seconds cpu_limit_ = plan_.cpu_time.value_or(for_ever);
  std::optional<Seconds> kill_at_;
  bool all_were_warned_ = false;
};

// A job that asks for one task too many is killed at once: a warning would give a fork bomb time to grow.
class ProcessLimit {
 public:
  Seconds longest_wait = for_ever;

  explicit ProcessLimit(const Plan& plan) : plan_(plan) {}

  // When the job first passes the limit: how many tasks it had.
  std::optional<int> apply(const std::optional<Tasks>& tasks, Decision& decision) {
    constexpr Seconds while_polled{0.05};  // In this time, a fork bomb starts a few hundred on each core.
    if (!plan_.processes || passed_) return std::nullopt;
    if (!tasks) {
      decision.warn(aloud, "--processes is not applied: the job's processes cannot be counted here.");
      return std::nullopt;
    }
    const int limit = *plan_.processes;
    const int most = std::max(tasks->now, tasks->peak.value_or(0));
    // A new refusal is put down to this limit only if the job had come to it, and no other was in the way.
    const bool is_new = tasks->refusals > refusals_;
    const bool refused =
        is_new && (tasks->now >= limit || (tasks->peak.value_or(limit) >= limit && tasks->room >= limit));
    if (is_new && !refused) {
      decision.warn(aloud, "The job was refused a new process or thread, by a limit other than --processes.");
    }
    refusals_ = tasks->refusals;
    passed_ = refused || most > limit;
    longest_wait = tasks->limited_by_kernel || passed_ ? for_ever : while_polled;
    if (!passed_) return std::nullopt;
    const std::string deed = refused ? "asked for more than" : fmt::format("had {}, which is over", most);
    decision.record("process-limit", "The job {} {}.", deed, describe(Cause::process_limit, plan_));
    return refused ? limit : most;
  }

 private:
  const Plan& plan_;
  std::int64_t refusals_ = 0;
  bool passed_ = false;
};

}  // namespace cgleash
