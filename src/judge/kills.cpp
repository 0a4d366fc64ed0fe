#include "judge/kills.hpp"

#include <csignal>
#include <utility>

#include "judge/hard_limit.hpp"

namespace cgleash {
namespace {

// The processes of one group kill are all counted, and dead, within this time.
constexpr Seconds one_kill{0.1};
// A main process that is killed this soon after a kill was its victim, or passed its victim's death on.
constexpr Seconds with_the_victim{0.25};

}  // namespace

void Kills::count(const OomCounts& counts, Seconds at, Bytes need, bool by_new_reader) {
  counted_at_ = at;
  counted_in_our_cgroup_ = counts.launcher_kills > 0;
  by_notification_ = counts.by_notification;
  mixed_up_ = counts.mixed_up;
  missed_counts_ = by_new_reader && by_notification_;
  const auto [job, launcher] = attribution_.observe(counts, at);
  if (job) counted_ = Kill{*job, at, need};
  if (launcher) of_launcher_ = Kill{*launcher, at};
}

void Kills::add_death(const ChildEnded& child, Seconds at) {
  // A shell passes its command's SIGKILL on as an exit code.
  if (child.signal == SIGKILL || child.exit_code == 128 + SIGKILL) sigkill_at_ = at;
  largest_dead_ = std::max(largest_dead_, child.process.high_water);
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
  const auto peak = situation.peak;
  const bool reached_own = hard && peak && *peak >= *hard - charge_batch();
  if (reached_own && peak >= hard && kill.held >= share_of(*hard, filled_share)) return {Cause::own_limit};
  // A notification goes to every cgroup below the limit, so between two readings an ancestor's can look like
  // the job's own.
  const bool may_be_an_ancestors = mixed_up_ ? !reached_own || any_full : peak && !reached_own && any_full;
  if (cause == Cause::own_limit && (!hard || !may_be_an_ancestors)) return kill.culprit;
  if (cause == Cause::outer_limit && !mixed_up_ && !missed_counts_) return kill.culprit;
  for (const Ancestor& one : ancestors) {
    // Only a cgroup of the job's own shows what it held at the kill. A polled process that is still dying is
    // in `rest`, so there only a dead one is added to it.
    const Bytes rest = std::max(one.need - situation.need, Bytes{});  // Other jobs, and files in tmpfs.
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
  return {any_full ? Cause::hidden_limit_or_machine : Cause::machine};
}

Finding Kills::explain(const Kill& kill, const Situation& situation) const {
  const auto [cause, level] = confirm(kill, situation);
  if (cause != Cause::own_limit && cause != Cause::outer_limit && cause != Cause::machine) return {cause};
  if (cause == Cause::own_limit) {
    // With no limit of ours in the way, only one that the job wrote can have run out.
    if (kill.limit_lowered || !situation.evidence.limits.hard) return {Cause::inner_limit};
    return {situation.stands_in_for ? Cause::outer_limit : Cause::own_limit, situation.stands_in_for};
  }
  const Ancestors& ancestors = situation.usage.ancestors;
  const auto limit = cause == Cause::outer_limit ? ancestors.limit_at(level) : std::nullopt;
  // A limit above the machine's memory cannot run out. It did so before somebody raised it.
  if (limit && limit->bytes <= situation.usage.machine) {
    const bool allocated = is_allocation(situation.plan, level, *limit);
    return {allocated ? Cause::scheduler_limit : Cause::outer_limit, limit};
  }
  return {ancestors.hidden ? Cause::hidden_limit_or_machine : Cause::machine};
}

// A polled job shares its count of kills with other processes, or with the whole machine.
bool Kills::hit_polled_job(const Kill& kill, const Situation& situation) const {
  constexpr double need_left_after_a_loss = 0.75;
  auto outer = explain(kill, situation).outer;
  if (!outer) outer = situation.evidence.outer();
  const Bytes ran_out =
      std::min(outer.value_or(OuterLimit{}).bytes.value_or(unlimited), situation.usage.machine);
  const Bytes before = std::max(kill.need_before, largest_dead_);
  const auto sigkill_at = situation.main_killed ? counted_at_ : sigkill_at_;
  const bool saw_sigkill = sigkill_at && abs(*sigkill_at - kill.at) <= kill_window;
  const bool lost_a_process = saw_sigkill || situation.need <= share_of(before, need_left_after_a_loss);
  const bool held_most = before * 2 >= ran_out;
  return (counted_in_our_cgroup_ && saw_sigkill) || (held_most && lost_a_process);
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
    if (!more_of_the_last) latest_ = kill;
  }
  if (latest_) {
    const Finding finding = explain(*latest_, situation);
    const Seconds since = counted_at_ - latest_->at;
    if (!latest_->is_the_jobs) {
      latest_->is_the_jobs = by_kernel(situation.evidence.enforcement) || hit_polled_job(*latest_, situation);
      if (latest_->is_the_jobs) found.victim = finding;
    }
    // The job may outlive a limit of its own making. A launcher inside it is slow to pass a death on.
    const bool inner = finding.cause == Cause::inner_limit;
    const bool ends_all = situation.plan.on_oom == OnOom::job && situation.plan.enforce != Enforce::off;
    const bool fatal =
        (ends_all && !inner) || (situation.main_killed && since <= (inner ? kill_window : with_the_victim));
    if (latest_->is_the_jobs && fatal) found.fatal = finding;
    if (since > kill_window) latest_.reset();
  }
  largest_dead_ = {};
  if (!found.fatal && attribution_.spinning(counted_at_)) {
    found.fatal =
        explain({.culprit = {Cause::own_limit}, .limit_lowered = situation.limit_lowered}, situation);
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
