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
  missed_counts_ = by_new_reader && counts.kept_by_reader;
  const auto [job, launcher] = attribution_.observe(counts, at);
  // With counts missing, a kill that seems to come from outside may well have been at the job's own limit.
  if (job && !(missed_counts_ && job->is_outside())) counted_ = Kill{*job, at, need};
  if (launcher) of_launcher_ = Kill{*launcher, at};
}

void Kills::add_death(const ChildEnded& child, Seconds at) {
  // A shell passes its command's SIGKILL on as an exit code.
  if (child.signal == SIGKILL || child.exit_code == 128 + SIGKILL) sigkill_at_ = at;
  largest_dead_ = std::max(largest_dead_, child.process.high_water);
}

Finding Kills::explain(const Kill& kill, const Situation& situation) const {
  const auto [cause, level] = kill.culprit;
  if (cause == Cause::inner_limit) return {Cause::inner_limit};
  if (cause == Cause::own_limit) {
    // With no limit of ours in the way, only one that the job wrote can have run out.
    if (kill.limit_lowered || !situation.evidence.limits.hard) return {Cause::inner_limit};
    return {situation.stands_in_for ? Cause::outer_limit : Cause::own_limit, situation.stands_in_for};
  }
  const Ancestors& ancestors = situation.usage.ancestors;
  const auto limit = cause == Cause::outer_limit ? ancestors.limit_at(level) : std::nullopt;
  // A limit above the machine's memory cannot run out. It did so before somebody raised it.
  if (limit && limit->bytes <= situation.usage.machine) {
    const bool allocated = is_allocation(situation.plan, level, limit->bytes);
    return {allocated ? Cause::scheduler_limit : Cause::outer_limit, limit};
  }
  return {ancestors.hidden || missed_counts_ ? Cause::hidden_limit_or_machine : Cause::machine};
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
    found.filled_hard_limit = kill->culprit.cause == Cause::own_limit && !kill->limit_lowered;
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
    const bool fatal = (situation.plan.on_oom == OnOom::job && !inner) ||
                       (situation.main_killed && since <= (inner ? kill_window : with_the_victim));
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
  return explain(*of_launcher_, situation);
}

bool Kills::due() const {
  return (latest_ && counted_at_ - latest_->at < one_kill) || attribution_.awaits_kill(counted_at_);
}

}  // namespace cgleash
