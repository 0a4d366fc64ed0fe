#include "launcher/judge/kills.hpp"

#include <csignal>
#include <utility>

#include "launcher/judge/hard_limit.hpp"

namespace cgleash {
namespace {

// The processes of one group kill are all counted, and dead, within this time.
constexpr Seconds one_kill{0.1};
// A main process that is killed this soon after a kill was its victim, or passed its victim's death on.
constexpr Seconds with_the_victim{0.25};

}  // namespace

// The kernel counts a kill before it sends the signal. So a process that was dead at a reading which showed
// no kill is not the victim, and neither is one that is still untouched a moment after the kill was counted.
void Kills::count(const OomCounts& counts, Victims victims, Seconds at, bool by_new_reader) {
  counted_at_ = at;
  by_notification_ = counts.by_notification;
  mixed_up_ = counts.mixed_up;
  missed_counts_ = by_new_reader && by_notification_;
  const auto [job, launcher, of_job] = attribution_.observe(counts, at);
  if (launcher) of_launcher_ = Kill{*launcher, at};
  if (job) {
    Kill& kill = counted_ ? *counted_ : counted_.emplace(Kill{.victims = 0});
    kill.culprit = *job;
    kill.at = at;
    kill.victims += of_job;
    kill.victim_seen = kill.victim_seen || sigkill_since_count_;
    kill.process_ended = kill.process_ended || ended_since_count_;
  }
  sigkill_since_count_ = ended_since_count_ = false;
  if (victims.main || victims.largest) see_victim(at);
}

void Kills::see_victim(Seconds at) {
  if (counted_) counted_->victim_seen = true;
  if (latest_ && at - latest_->at <= with_the_victim) latest_->victim_seen = true;
}

void Kills::add_death(const ChildEnded& child, Seconds at) {
  largest_dead_ = std::max(largest_dead_, child.process.high_water);
  ended_since_count_ = true;
  // A shell passes its command's SIGKILL on as an exit code, and may take a moment over that.
  const bool passes_on = child.exit_code == 128 + SIGKILL;
  if (passes_on && latest_ && latest_->process_ended) latest_->victim_seen = true;
  if (child.signal != SIGKILL && !passes_on) return;
  sigkill_since_count_ = true;
  see_victim(at);
}

void Kills::add(const Sample& sample, Seconds at) {
  if (sample.any_killed) see_victim(at);
  sigkill_since_count_ = sigkill_since_count_ || sample.any_killed;
  if (sample.any_ended && counted_) counted_->process_ended = true;
  ended_since_count_ = ended_since_count_ || sample.any_ended;
}

void Kills::set_latest(const std::optional<Kill>& kill) {
  any_in_doubt_ = any_in_doubt();
  latest_ = kill;
}

// Cgroup v1 sends no notification while another limit above or below is running out, and those that the
// supervisor had die with it. So its counts are checked against how full each cgroup was.
Culprit Kills::confirm(const Kill& kill, const Situation& situation) const {
  constexpr double filled_share = 0.9;  // A need this close to a limit that was reached is what reached it.
  const Cause cause = kill.culprit.cause;
  if (!by_notification_ || cause == Cause::inner_limit || kill.limit_lowered) return kill.culprit;
  const auto& ancestors = situation.usage.ancestors.all;
  const auto was_full = [](const Ancestor& one) { return one.limit.bytes && one.was_full; };
  const bool any_full = std::ranges::any_of(ancestors, was_full);
  const auto hard = situation.evidence.limits.hard;
  const auto peak = situation.sample.peak;
  const bool reached_own = hard && peak && situation.sample.was_full;
  if (reached_own && peak >= hard && kill.held >= share_of(*hard, filled_share)) return {Cause::own_limit};
  // A notification goes to every cgroup below the limit, so between two readings an ancestor's can look like
  // the job's own.
  const bool may_be_an_ancestors = mixed_up_ ? !reached_own || any_full : peak && !reached_own;
  if (cause == Cause::own_limit && (!hard || !may_be_an_ancestors)) return kill.culprit;
  if (cause == Cause::outer_limit && !mixed_up_ && !missed_counts_) return kill.culprit;
  for (const Ancestor& one : ancestors) {
    // Only a cgroup of the job's own shows what it held at the kill. A polled process that is still dying is
    // in `rest`, so there only a dead one is added to it.
    const Bytes rest =
        std::max(one.need - situation.sample.need, Bytes{});  // Other jobs, and files in tmpfs.
    const Bytes need = peak ? kill.held + rest : std::max(kill.held, kill.largest_dead + rest);
    if ((peak || missed_counts_) && was_full(one) && need >= share_of(*one.limit.bytes, filled_share)) {
      return {Cause::outer_limit, one.level};
    }
  }
  const auto may_be_its_own = [&](const Ancestor& one) {
    return was_full(one) && is_allocation(situation.plan, one.level, one.limit);
  };
  if (missed_counts_ && (reached_own || std::ranges::any_of(ancestors, may_be_its_own))) {
    return {Cause::launcher_killed};
  }
  // A notification shows that some limit ran out, even if no cgroup that could be read was full.
  return {any_full || cause == Cause::own_limit ? Cause::hidden_limit_or_machine : Cause::machine};
}

Finding Kills::explain(const Kill& kill, const Situation& situation) const {
  const auto [cause, level, may_be_late] = confirm(kill, situation);
  if (cause != Cause::own_limit && cause != Cause::outer_limit && cause != Cause::machine) return {cause};
  if (cause == Cause::own_limit) {
    // With no limit of ours in the way, only one that the job wrote can have run out.
    if (kill.limit_lowered || !situation.evidence.limits.hard) return {Cause::inner_limit};
    return {situation.stands_in_for ? Cause::outer_limit : Cause::own_limit, situation.stands_in_for};
  }
  const Ancestors& ancestors = situation.usage.ancestors;
  const Machine machine = situation.usage.machine.value_or(Machine{unlimited});
  const auto limit = cause == Cause::outer_limit || may_be_late ? ancestors.limit_at(level) : std::nullopt;
  // A limit above the machine's memory cannot run out. It did so before somebody raised it.
  const bool can_run_out = limit && limit->bytes <= machine.memory;
  if (can_run_out && !may_be_late) {
    const bool allocated = is_allocation(situation.plan, level, *limit);
    return {allocated ? Cause::scheduler_limit : Cause::outer_limit, limit};
  }
  constexpr double roomy_share = 0.1;  // The kernel runs out at a hundredth or so.
  const bool machine_had_room = machine.available - kill.held > share_of(machine.memory, roomy_share);
  if (can_run_out && machine_had_room) return {Cause::hidden_limit_or_machine, limit};
  return {ancestors.hidden ? Cause::hidden_limit_or_machine : Cause::machine};
}

Kills::Findings Kills::weigh(const Situation& situation) {
  Findings found;
  // A launcher inside the job removes its victim's cgroup, perhaps before we have counted the kill.
  if (situation.main_killed && attribution_.may_have_missed_kill(counted_at_)) {
    counted_ = Kill{{Cause::own_limit}, counted_at_};
  }
  if (auto kill = std::exchange(counted_, std::nullopt)) {
    kill->limit_lowered = situation.limit_lowered;
    kill->held = situation.held;
    kill->largest_dead = largest_dead_;
    found.filled_hard_limit = confirm(*kill, situation).cause == Cause::own_limit && !kill->limit_lowered;
    const bool more_of_the_last = latest_ && kill->at - latest_->at < one_kill &&
                                  explain(*latest_, situation).cause == explain(*kill, situation).cause;
    if (more_of_the_last && latest_->is_the_jobs) {
      found.victims = by_kernel(situation.evidence.enforcement) ? kill->victims : 0;
    } else {
      set_latest(kill);
    }
  }
  if (latest_) {
    const Finding finding = explain(*latest_, situation);
    const Seconds since = counted_at_ - latest_->at;
    const bool in_own_cgroup = by_kernel(situation.evidence.enforcement);
    if (!latest_->is_the_jobs && (in_own_cgroup || latest_->victim_seen)) {
      latest_->is_the_jobs = true;
      found.victim = finding;
      found.victims = in_own_cgroup ? latest_->victims : 1;
    }
    // The job may outlive a limit of its own making. A launcher inside it is slow to pass a death on.
    const bool inner = finding.cause == Cause::inner_limit;
    const bool fatal = (situation.plan.ends_at_a_kill() && !inner) ||
                       (situation.main_killed && since <= (inner ? kill_window : with_the_victim));
    if (latest_->is_the_jobs && fatal) found.fatal = finding;
    if (since > kill_window) set_latest(std::nullopt);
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

std::optional<Finding> Kills::of_launcher(const Situation& situation) const {
  if (!of_launcher_ || counted_at_ - of_launcher_->at > kill_window) return std::nullopt;
  Kill kill = *of_launcher_;
  kill.held = situation.held;
  return explain(kill, situation);
}

bool Kills::due() const {
  return (latest_ && counted_at_ - latest_->at < one_kill) || attribution_.awaits_kill(counted_at_);
}

}  // namespace cgleash
