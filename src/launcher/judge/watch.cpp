#include "launcher/judge/watch.hpp"

#include <csignal>
#include <utility>

#include "launcher/judge/judge.hpp"
#include "launcher/judge/words.hpp"

namespace cgleash {
namespace {

// A victim stops being one a moment before its pages are free. Allocating then would make us the next.
constexpr Seconds time_to_free_pages{0.1};
constexpr Seconds time_to_die{10};  // A process that waits for a dead file server never does.

}  // namespace

Watch::Watch(const Plan& plan, Evidence& evidence) : plan_(plan), evidence_(evidence) {
  for (const Warning& warning : plan.warnings) evidence_.warn(warning);
  evidence_.clues.soft_limit_is_fixed = !plan.soft_is_share;
}

void Watch::enclose(Enforcement enforcement, std::string_view cgroup, const Ancestors& ancestors,
                    JobLimits in_force) {
  evidence_.enforcement = enforcement;
  evidence_.cgroup = cgroup;
  evidence_.limits = in_force;
  brake_ = std::min(soft_.brake(), loan_.brake());
  hard_.fit(ancestors);
  if (!by_kernel(enforcement) || !plan_.limits_memory()) group_kill_.find(ancestors);
  for (const Ancestor& one : ancestors.all) {
    if (one.is_launchers) evidence_.launchers_limit = one.limit.bytes;
  }
}

void Watch::start(const OomCounts& counts) {
  kills_.begin(counts);
  stalls_.count_throttles(counts.outer_throttles, now_);
  pace_ = Pace(by_kernel(evidence_.enforcement));
  look_ = {.when = pace_.first(), .or_on_alarm = true};
  phase_ = Phase::watching;
}

const Actions& Watch::step(const Observation& seen) {
  now_ = seen.at;
  own_cpu_ = std::max(own_cpu_, seen.own_cpu);
  actions_.clear();
  std::visit([this](const auto& what) { take(what); }, seen.what);
  if (done()) work_.review();
  return actions_;
}

void Watch::take(const Counters& counters) {
  const bool is_polled = !by_kernel(evidence_.enforcement);
  alarmed_ = alarmed_ || (counters.alarm && !is_polled);
  main_dying_ = counters.victims.main;
  evidence_.counters_unreadable = !counters.counts;
  if (counters.counts) {
    evidence_.oom_killed = evidence_.oom_killed.value_or(false);
    kills_.count(*counters.counts, counters.victims, now_, evidence_.supervisor_killed);
    stalls_.count_throttles(counters.counts->outer_throttles, now_);
  } else {
    evidence_.warn({"The kernel's counters of kills cannot be read, so a kill may go unexplained."});
  }
  if (!kills_.any()) loan_.no_kill_so_far();
  const bool main_lives = !evidence_.main_ended();
  // A polled job's alarm is there to catch a victim while it dies. Other events of that cgroup raise it too.
  if (is_polled && counters.alarm && counters.counts && !kills_.any() && now_ < look_.when) return;
  if (kills_.any() && main_lives && !look_.with_victims) {
    // A large process takes seconds to die, so ask whether it is dying. Its own kill is then counted too.
    look_ = {.with_victims = true};
    return;
  }
  look_ = {.what = Look::At::usage,
           .with_ancestors = kills_.any() || hard_.stands_in() || launcher_killed_,
           .with_work = wants_work()};
  if (kills_.shortage_is_shared() && main_lives) look_.when = now_ + time_to_free_pages;
}

bool Watch::wants_work() const {
  // The front is handed processes that are not the job's.
  if (evidence_.supervisor_killed) return false;
  // While memory is short around us, each file that we open can cost us seconds, or our life.
  const bool is_cheap = work_.is_due(now_) && !kills_.any() && !stalls_.throttled_lately(now_);
  return work_.is_needed() || is_cheap || (evidence_.main_ended() && !kills_.any()) ||
         phase_ == Phase::last_sample;
}

void Watch::add(const Sample& sample) {
  measured_.add(sample, now_);
  kills_.add(sample, now_);
  loan_.add(sample, measured_.highest_need(), now_);
}

void Watch::publish() {
  measured_.publish(now_, actions_);
  for (Action& action : actions_) {
    if (auto* point = std::get_if<TimelinePoint>(&action)) work_.add_to(*point);
  }
  loan_.record(measured_.highest_need(), now_);
}

void Watch::take(const Usage& usage) {
  if (usage.sample) add(*usage.sample);
  if (usage.work) work_.add(*usage.work, now_);
  if (phase_ == Phase::last_sample) {
    // By now the limits and the counters show only what we did ourselves.
    publish();
    phase_ = Phase::done;
    return;
  }
  if (hard_.keep(usage, now_, actions_)) conclude({Cause::polled_limit});
  weigh_kills(usage);
  if (usage.work) time_.check(*usage.work);
  if (usage.work && process_limit_.apply(*usage.work, now_)) {
    conclude({Cause::process_limit});
    return finish_look();  // Listing a fork bomb's processes would give it time.
  }

  const bool needs_victim =
      plan_.on_oom == OnOom::process && measured_.last().need > hard_.polled().value_or(unlimited);
  const bool wants_list = needs_victim || measured_.worth_listing_processes(stalls_.throttled_lately(now_));
  if (!usage.sample || !job_runs() || !wants_list) return apply_limits({});
  look_ = {Look::At::processes};
}

void Watch::weigh_kills(const Usage& usage) {
  // The launcher's death takes the main process along, and then its SIGKILL proves nothing.
  const bool main_killed =
      (main_dying_ || evidence_.signal == SIGKILL) && !launcher_killed_ && phase_ != Phase::lingering;
  const Kills::Situation situation{.plan = plan_,
                                   .evidence = evidence_,
                                   .usage = usage,
                                   .stands_in_for = hard_.stands_in_for(usage.ancestors),
                                   .limit_lowered = hard_.was_lowered(measured_.last().peak),
                                   .sample = measured_.last(),
                                   .held = measured_.recent_need(),
                                   .main_killed = main_killed};
  auto found = kills_.weigh(situation);
  if (const auto limit = evidence_.limit_with_loan(); limit && found.filled_hard_limit) {
    measured_.add_kill(*limit);
    loan_.record(measured_.highest_need(), now_);
  }
  if (launcher_killed_ && !found.fatal && !evidence_.cause) {
    found.fatal = kills_.of_launcher(situation);
    if (found.fatal) found.victim = found.fatal;
  }
  if (found.victim) {
    evidence_.oom_killed = true;
    evidence_.lost_at_own_limit = evidence_.lost_at_own_limit || found.victim->cause == Cause::own_limit;
    evidence_.record(now_, "oom-kill", describe_kill(*found.victim, evidence_));
    loan_.explain(*found.victim, now_);  // A kill that the job outlives can be a recall too.
  }
  if (!found.fatal && !evidence_.cause) evidence_.lost_processes += found.victims;
  evidence_.may_have_lost_process = kills_.any_in_doubt();
  if (found.fatal) conclude(*found.fatal);
}

void Watch::take(const Processes& processes) {
  measured_.add(processes);
  coverage_.add(processes);
  apply_limits(processes);
}

// The limits that the kernel does not enforce for us.
void Watch::apply_limits(const Processes& processes) {
  if (evidence_.cause || !job_runs() || launcher_killed_) return finish_look();
  if (!measured_.fresh()) {
    if (hard_.polled()) evidence_.warn({"The job could not be measured, so its limit is not applied."});
    return finish_look();
  }
  const Sample& sample = measured_.last();
  const bool main_lives = !evidence_.main_ended();
  if (main_lives && soft_.apply(sample, now_, actions_)) conclude({Cause::soft_limit});
  if (const auto limit = evidence_.limit_with_loan(); limit && plan_.hard && sample.soft_limit_throttles) {
    writes_.apply(sample, *limit);
  }
  set_brake();
  if (hard_.enforce(sample.need, processes, now_, actions_)) conclude({Cause::polled_limit});
  if (!main_lives || !by_kernel(evidence_.enforcement) || !stalls_.due(now_)) return finish_look();
  if (!stalls_.suspect(sample, evidence_.limit_with_loan(), now_)) return take(Activity{});
  look_ = {Look::At::activity};
}

// These three share memory.high.
void Watch::set_brake() {
  const Bytes brake = std::min({soft_.brake(), loan_.brake(), writes_.brake()});
  if (std::exchange(brake_, brake) != brake) actions_.add(SetLimits{{.brake = brake}});
}

void Watch::take(const Spare& spare) {
  // Only an alarm brings this early.
  if (now_ < look_.when) after_spare_.when = {};
  if (spare.sample) add(*spare.sample);
  if (const auto recall = loan_.weigh(spare, now_, actions_)) {
    conclude(*recall);
    return finish_look();
  }
  set_brake();
  if (loan_.seems_repaid() || evidence_.loan.is_called_in) after_spare_.when = {};
  wait_for(after_spare_);
}

void Watch::take(const LimitsSet& set) {
  if (!loan_.is_offered()) {
    evidence_.limits.hard = set.hard;
    return;
  }
  const Bytes lent = evidence_.loan.lent;
  loan_.take(set);
  if (evidence_.loan.lent == lent) return;
  writes_ = {};
  set_brake();
}

void Watch::take(Signalled sent) {
  linger_.add_signal(sent.signal, now_);
  coverage_.add_signal(sent.signal);
}

void Watch::take(JobWarned warned) {
  if (warned.of == Warned::of_soft_limit) soft_.record(warned, now_);
  if (warned.delivered && plan_.warn_signal) coverage_.add_signal(*plan_.warn_signal);
}

void Watch::take(const Activity& activity) {
  const auto stall = stalls_.add(measured_.last(), evidence_.limit_with_loan(), activity, now_);
  if (stall) {
    const auto outer = stall->outer ? stall->outer : hard_.stands_in_for(activity.ancestors);
    const Finding finding{outer ? Cause::outer_stall : Cause::stall, outer};
    if (stall->is_new) {
      const std::string text = describe_stall(finding, evidence_.limits, stall->throttled);
      evidence_.record(now_, "stall", text);
      evidence_.warn({text});
    }
    if (plan_.stall_timeout && stalls_.clock().current() >= *plan_.stall_timeout) conclude(finding);
  }
  finish_look();
}

void Watch::apply_time_limit() {
  const bool may_be_warned = !evidence_.main_ended() || linger_.goes_on_alone() || time_.reached();
  if (evidence_.cause || !job_runs() || !may_be_warned || (soft_.stops_job() && !time_.reached())) return;
  time_.apply(now_, actions_);
  if (const auto limit = time_.reached()) {
    linger_.wait_for_all();
    if (time_.must_kill(now_)) conclude({*limit});
  }
}

void Watch::finish_look() {
  publish();
  if (launcher_killed_) conclude({Cause::launcher_killed});
  apply_time_limit();
  if (!evidence_.cause && !evidence_.main_ended()) {
    if (group_kill_.draws_nearer(measured_.last().need, now_)) actions_.add(RewriteReport{});
    // A job that streams files at its limit would raise an alarm a hundred times a second.
    const bool or_on_alarm = !alarmed_;
    return wait_for({.when = now_ + choose_wait(), .or_on_alarm = or_on_alarm});
  }

  // A warned job that ends in its own time was still stopped by its soft limit.
  if (soft_.stops_job()) conclude({Cause::soft_limit});
  if (const auto recall = loan_.ended_by_warning(now_)) conclude(*recall);
  if (phase_ != Phase::lingering) linger_.begin(now_);
  if (by_kernel(evidence_.enforcement)) evidence_.stalled = stalls_.clock().total();
  if (evidence_.cause) {
    evidence_.wall = now_;
    return kill_job();
  }
  if (std::exchange(phase_, Phase::lingering) != Phase::lingering) {
    look_ = {Look::At::leftovers};
  } else if (linger_.goes_on()) {
    wait_for({Look::At::leftovers, now_ + std::min(choose_wait(), linger_.longest_wait())});
  } else {
    finish_job();
  }
}

void Watch::wait_for(const Look& look) {
  look_ = after_spare_ = look;
  const auto& spare = loan_.next_look();
  if (!spare || spare->when >= look.when) return;
  look_ = *spare;
  look_.or_on_alarm = look.or_on_alarm;
}

Seconds Watch::choose_wait() {
  constexpr Seconds while_throttled{0.1};
  constexpr Seconds while_a_kill_is_due{0.02};
  constexpr Seconds while_cpu_time_slips_away{0.02};
  const Sample& sample = measured_.last();
  const bool alarmed = std::exchange(alarmed_, false);
  const Bytes guard = std::min({soft_.polled(sample).value_or(unlimited), hard_.polled().value_or(unlimited),
                                group_kill_.room().value_or(unlimited)});
  const Seconds wanted_wait = std::min({time_.until_cpu_is_used(), process_limit_.longest_wait(),
                                        work_.is_slipping_away() ? while_cpu_time_slips_away : for_ever});
  Seconds wait = pace_.next({.at = now_,
                             .own_cpu = own_cpu_,
                             .need = sample.need,
                             .busy = alarmed || measured_.may_hide_peak(),
                             .kernel_keeps_peak = measured_.kernel_keeps_peak(),
                             .processes_polled = sample.processes_polled,
                             .guard = guard < unlimited ? std::optional(guard) : std::nullopt,
                             .wanted_wait = wanted_wait});
  wait = std::min(wait, time_.until_signal(now_));
  if (alarmed && sample.soft_limit_throttles && brake_ < unlimited) wait = std::min(wait, while_throttled);
  return kills_.due() ? std::min(wait, while_a_kill_is_due) : wait;
}

// The job has ended by itself or at a warning, and its leftovers have had their time.
void Watch::finish_job() {
  if (const auto limit = time_.reached()) conclude({*limit});
  time_.review(now_);
  hard_.review(measured_.last().peak.value_or(Bytes{}));
  measured_.review(now_);
  if (evidence_.may_have_lost_process) {
    evidence_.need_is_partial = true;
    evidence_.warn(
        {"The kernel killed a process for lack of memory just as one of the job's ended. Without a "
         "cgroup, it cannot be told whether that was the same one.",
         evidence_.exit_code != 0});
  }
  coverage_.review();
  phase_ = Phase::done;
  if (linger_.must_kill()) kill_job();
}

void Watch::take(const ChildEnded& child) {
  work_.add_death(child);
  kills_.add_death(child, now_);
  measured_.add_death(child.process);
  if (!child.process.is_main) return;
  evidence_.exit_code = child.exit_code;
  evidence_.signal = child.signal;
  if (phase_ == Phase::watching) look_ = {};
}

void Watch::take(LauncherKilled killed) {
  if (killed == LauncherKilled::supervisor) evidence_.supervisor_killed = true;
  // A job that had ended by itself owes nothing to this.
  if (!evidence_.main_ended() || evidence_.signal == SIGKILL) launcher_killed_ = true;
  linger_.cut_short();
  if (phase_ == Phase::watching) look_ = {};
  if (phase_ == Phase::setting_up) finish_look();
}

void Watch::take(ProcessKilled killed) {
  if (!is_watching()) return;
  if (!killed.refused) {
    ++evidence_.lost_processes;
    evidence_.lost_at_own_limit = true;
    return;
  }
  // A process that changed its user is beyond our reach, and then the whole job ends.
  conclude({Cause::polled_limit});
  finish_look();
}

void Watch::take(TooManyTasks found) {
  if (!is_watching()) return;
  process_limit_.apply({.tasks = Tasks{found.count}}, now_);
  conclude({Cause::process_limit});
  finish_look();
}

// The first cause stands. The job is killed when the look is finished.
void Watch::conclude(const Finding& found) {
  const Finding finding = loan_.explain(found, now_);
  if (evidence_.cause) return;
  if (finding.outer) evidence_.set_outer(*finding.outer);
  evidence_.cause = time_.reached().value_or(finding.cause);
}

bool Watch::spares_leftovers() const {
  const bool met_given_limit =
      met_other_limit(verdict_of(evidence_)) || evidence_.cause == Cause::outer_stall;
  const bool asked_for_all = plan_.ends_at_a_kill() && evidence_.cause && !launcher_killed_;
  return plan_.spares_leftovers() && !met_given_limit && !asked_for_all;
}

// This is repeated until nothing is left. On an overloaded node we wait as long as the job's processes do, so
// only our own naps count toward giving up.
void Watch::kill_job() {
  constexpr Seconds first_nap{0.002};
  constexpr Seconds longest_nap{0.1};
  const bool first = std::exchange(phase_, Phase::killing) != Phase::killing;
  const bool by_oom_killer = (plan_.end_by_oom_kill && asked_too_little(verdict_of(evidence_))) ||
                             (evidence_.cause == Cause::recall && oom_kill_is_safer(measured_.last()));
  // With no limit to uphold, the launcher passes its own death on to the main process, as under a direct
  // exec.
  actions_.add(KillJob{.by_oom_killer = first && by_oom_killer,
                       .main_only = spares_leftovers(),
                       .in_haste = !plan_.end_by_oom_kill});
  nap_ = std::clamp(nap_ * 2, first_nap, longest_nap);
  napped_ += nap_;
  look_ = {Look::At::leftovers, now_ + nap_};
}

void Watch::take(const Leftovers& leftovers) {
  evidence_.has_survivors = leftovers.any && spares_leftovers();
  if (phase_ == Phase::lingering) {
    // Leftovers are under the job's limits, and count toward its need. So they get a last look too.
    const bool none_at_all = !leftovers.any && !linger_.goes_on();
    linger_.add(leftovers, now_);
    look_ = {};
    if (none_at_all) finish_job();
    return;
  }
  const bool any_to_kill = leftovers.any && (!spares_leftovers() || !evidence_.main_ended());
  if (any_to_kill && napped_ < time_to_die) return kill_job();
  evidence_.processes_left_behind = any_to_kill;
  // A job that was cut short is sampled once more, for the high-water marks of those that died since.
  phase_ = evidence_.cause ? Phase::last_sample : Phase::done;
  look_ = {.what = Look::At::usage, .with_work = wants_work()};
}

}  // namespace cgleash
