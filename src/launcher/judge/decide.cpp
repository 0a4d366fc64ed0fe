#include "launcher/judge/decide.hpp"

#include "launcher/judge/coverage.hpp"
#include "launcher/judge/linger.hpp"
#include "launcher/judge/loan.hpp"
#include "launcher/judge/other_limits.hpp"
#include "launcher/judge/polled_need.hpp"
#include "launcher/judge/work.hpp"

namespace cgleash {

// Asks the parts of this folder in their order. It alone settles the cause of an ending, and ends the job.
class State::Rules {
 public:
  Rules(const Plan& the_plan, State& state)
      : plan(the_plan), evidence(state.evidence), kills(state.kills), done(state.done) {}

  Decision step(const Snapshot& now) {
    take_news(now);
    if (now.supervisor_killed) {
      take_over(now);
    } else if (is_killing_) {
      go_on_killing(now);
    } else if (now.main == 0) {
      begin(now);
    } else if (!fate.cause && is_loans_turn()) {
      if (now.at >= loan.due_at) weigh_loan(now);
    } else if (!fate.cause && (now.at >= look_at_ || now.alarm)) {
      look(now);
    }
    if (fate.cause && !is_killing_) cut_short(now);
    if (!decision_.signals.empty()) last_signal_ = decision_.signals.back().signal;
    return std::exchange(decision_, {});
  }

  // A job that streams files at its limit would raise an alarm a hundred times a second.
  [[nodiscard]] NextLook next_look() const {
    return {is_loans_turn() ? loan.due_at : look_at_, heeds_alarm_ && !is_killing_ && !fate.main_ended()};
  }

 private:
  [[nodiscard]] bool is_polled() const { return !by_kernel(limits.enforcement); }
  [[nodiscard]] bool job_runs() const { return !fate.main_ended() || linger_.goes_on(); }
  [[nodiscard]] bool is_loans_turn() const { return loan.due_at < look_at_ && !is_killing_ && !is_resting_; }
  [[nodiscard]] bool soft_limit_stops_job() const { return soft_.reached_at && plan.on_soft == OnSoft::stop; }

  // Each file that we open can then cost us seconds, or our life.
  [[nodiscard]] bool is_short_of_memory(Seconds at) const {
    return kills.any() || stalls_.throttled_lately(at);
  }

  // Where the kernel kills now: the hard limit, and what is lent above it.
  [[nodiscard]] Bytes kernels_limit() const { return limits.hard.value_or(unlimited) + loan.facts.lent; }

  // The hard limit, where the kernel does not enforce it.
  [[nodiscard]] Bytes polled_limit() const {
    return is_polled() || loan.is_called_in() ? limits.hard.value_or(unlimited) : unlimited;
  }

  void begin(const Snapshot& now) {
    fit_hard_limit(now.ancestors());
    limits.are_learnt = plan.source == "cgleash-fit";
    for (const Ancestor& one : now.ancestors().all) {
      if (one.is_launchers) limits.on_launcher = one.limit.bytes;
    }
    const Ancestor* deadly = tightest_that_kills_launcher(now.ancestors());
    if (deadly != nullptr && (is_polled() || !plan.limits_memory())) {
      evidence.outer = deadly->limit;
      deadly_room_ = deadly->limit.bytes.value_or(unlimited) - deadly->need;
    }
    allocation.begin(limits, now);
    if (plan.shared_with && !allocation.is_on()) decision_.note_unseen_work(*plan.shared_with);
    if (plan.unseen_work) decision_.note_unseen_work(*plan.unseen_work);
    if (is_polled()) polled_.surroundings.begin(plan, now);
    const OomCounts counts = now.counts().value_or(OomCounts{});
    kills.begin(counts);
    stalls_.count_throttles(counts.outer_throttles, now.at);
  }

  Bytes fit_hard_limit(const Ancestors& ancestors) {
    const auto [chosen, copied, warnings] = choose_limits(plan, limits.enforcement, ancestors);
    limits.stands_in_for = copied != nullptr ? std::optional(copied->level) : std::nullopt;
    if (copied != nullptr) copied_bytes_ = copied->limit.bytes;
    decision_.warnings.insert(decision_.warnings.end(), warnings.begin(), warnings.end());
    const Ancestor* tightest = ancestors.tightest();
    evidence.outer = tightest != nullptr ? std::optional(tightest->limit) : std::nullopt;
    limits.tightest_above = evidence.outer.value_or(OuterLimit{}).bytes;
    return chosen.hard.value_or(unlimited);
  }

  void take_news(const Snapshot& now) {
    take_outcome(now.outcome);
    if (now.too_many_tasks > 0 && !is_killing_) apply_process_limit(Tasks{now.too_many_tasks});
    for (int signal = 1; signal < NSIG; ++signal) {
      if ((now.signals & signal_bit(signal)) == 0) continue;
      // A job under nohup takes no notice.
      const auto main = signal == SIGHUP && !fate.main_ended() ? now.read.status(now.main) : std::nullopt;
      if (main && (main->ignored & signal_bit(SIGHUP)) != 0) continue;
      if (asks_to_end(signal)) linger_.ask_to_end(now.at);
      if (may_cut_work_short(signal)) last_signal_ = signal;
      if (signal != SIGTERM || !plan.scheduler_time) continue;
      fate.was_told_to_end = decision_.rewrite_report = true;  // Slurm's SIGKILL may be next.
      const Seconds late = now.at - *plan.scheduler_time;  // Slurm looks every 30 s, and can extend a limit.
      if (late > Seconds(-2) && late < Seconds(60)) fate.is_overdue = true;
    }
    // A job that had ended by itself owes nothing to the launcher's death.
    const bool launcher_killed = now.front_killed || now.supervisor_killed;
    const bool had_ended = fate.main_ended();
    for (const ChildEnded& child : now.ended) {
      const bool is_main = child.pid == now.main && !fate.main_ended();
      work.add_death(child);
      kills.add_death(child, is_main, now.at);
      measured.add_death(child);
      programs.add_death(child);
      polled_.add_death(child);
      if (is_main) std::tie(fate.exit_code, fate.signal) = std::pair(child.exit_code, child.signal);
    }
    const bool ended_by_itself = fate.main_ended() && fate.signal != SIGKILL;
    if (launcher_killed && !fate.wall && !ended_by_itself) launcher_killed_ = true;
    if (launcher_killed) linger_.ask_to_end(now.at);
    const bool is_urgent = launcher_killed || fate.main_ended() != had_ended || !now.any_process;
    if (is_urgent && !is_killing_) look_at_ = long_ago;
    if (!is_killing_) look_at_ = std::min(look_at_, now.wish.look_at);
    if (now.wish.full_budget && job_runs()) conclude({Cause::budget, OuterLimit{{}, now.wish.full_budget}});
    if (now.alarm && !is_polled()) {
      alarmed_ = true;
      look_at_ = std::min(look_at_, now.at);
    }
  }

  void take_outcome(const Outcome& outcome) {
    if (outcome.hard && loan.is_offered()) {
      loan.facts.lent = *outcome.hard - limits.hard.value_or(unlimited);
      writes_ = {};
      set_brake();
    } else if (outcome.hard) {
      limits.hard = if_limited(outcome.hard);
    }
    limits.were_changed = limits.were_changed || !outcome.restored.empty();
    const bool outgrown = tampering_.add(outcome.restored, decision_);
    if (outgrown && !limits.stands_in_for && !fate.main_ended()) {
      fate.oom_killed = true;
      decision_.record("limit-kill", "cgleash killed the job, which had grown past its limit.");
      conclude({Cause::polled_limit});
    }
    if (is_killing_) return;
    fate.lost_processes += outcome.processes_killed;
    fate.lost_at_own_limit = fate.lost_at_own_limit || outcome.processes_killed > 0;
    // A process that changed its user is beyond our reach, and then the whole job ends.
    if (outcome.kill_was_refused) conclude({Cause::polled_limit});
  }

  void look(const Snapshot& now) {
    if (!is_ready_to_sample(now)) return;
    // They are put back first, and the look goes on with what came of that.
    if (now.outcome.restored.empty() && !now.changed_limits().empty()) {
      decision_.restore = now.changed_limits();
      return;
    }
    const bool sampled = sample(now);
    allocation.look(now, outer_needs_);
    const bool is_cheap =
        fate.main_ended() ? !kills.any() : work.is_due(now.at) && !is_short_of_memory(now.at);
    const bool reads_work = work.is_needed() || is_cheap;
    if (reads_work) work.read(now, decision_);
    if (limits.stands_in_for && copied_limit(limits, now)->bytes != copied_bytes_) {
      decision_.limits.hard = fit_hard_limit(now.ancestors());
      decision_.limits.swap = plan.swap;
    }
    weigh_kills(now);
    if (reads_work) apply_process_limit(work.tasks);
    if (launcher_killed_) conclude({Cause::launcher_killed});
    if (fate.main_ended() && soft_limit_stops_job()) conclude({Cause::soft_limit});
    if (const auto recall = loan.ended_by_warning(fate, now.at)) conclude(*recall);
    if (fate.main_ended() && !fate.cause) linger_.look(now, decision_);
    // Listing a fork bomb's processes would give it time.
    if (job_runs() && fate.cause != Cause::process_limit) apply_memory_limits(sampled, now);
    if (sampled) publish();
    apply_time_limit(now.at);
    if (fate.cause) return;
    if (!job_runs()) return finish(now);
    if (!fate.main_ended()) refresh_report(now.at);
    look_at_ = now.at + choose_wait(now);
  }

  // A SIGKILL to all of cgleash leaves the `running` report as the last. A steady job costs no writes.
  void refresh_report(Seconds at) {
    constexpr double worth_writing = 1.1;
    constexpr Seconds pause{3};
    // A kill can free the job's memory a moment before it reaches us, so a fall counts once it has lasted.
    if (measured.last().need >= deadly_room_ / 2) near_until_ = at + Seconds(2);
    const bool is_near = at < near_until_;
    const std::pair needs{measured.estimate().need(), allocation.need()};
    const bool has_risen = needs.first > share_of(reported_.first, worth_writing) ||
                           needs.second > share_of(reported_.second, worth_writing);
    if (!has_risen && is_near == limits.near_group_kill) return;
    if (!is_near && (at < refresh_at_ || is_short_of_memory(at))) return;
    decision_.rewrite_report = true;
    std::tie(reported_, refresh_at_, limits.near_group_kill) = std::tuple(needs, at + pause, is_near);
  }

  // Counts the kernel's kills. After a new one, the look goes on only at a later snapshot.
  bool is_ready_to_sample(const Snapshot& now) {
    // A victim stops being one a moment before its pages are free. Allocating then would make us the next.
    constexpr Seconds time_to_free_pages{0.1};
    // A large process takes seconds to die, so ask whether it is dying. Its own kill is then counted too.
    const bool asks_who_dies = kills.any() && !fate.main_ended();
    const auto is_dying = [&](int pid) { return asks_who_dies && pid != 0 && now.read.is_being_killed(pid); };
    if (is_dying(now.main)) kills.see_sigkill(now.at, true);
    if (is_dying(largest_)) kills.see_sigkill(now.at, false);
    count_kills(now);
    // A polled job's alarm is to catch a victim while it dies, but other events raise it too.
    if (now.at < look_at_ && now.counts() && !kills.any()) return false;
    look_at_ = std::min(look_at_, now.at);
    if (fate.main_ended() || !kills.any()) return true;
    if (!asks_who_dies || !kills.shortage_is_shared() || is_resting_) return asks_who_dies;
    look_at_ = now.at + time_to_free_pages;
    is_resting_ = true;
    heeds_alarm_ = false;
    return false;
  }

  void count_kills(const Snapshot& now) {
    fate.counters_unreadable = !now.counts();
    if (now.counts()) {
      fate.oom_killed = fate.oom_killed.value_or(false);
      kills.count(*now.counts(), now.at);
      stalls_.count_throttles(now.counts()->outer_throttles, now.at);
    } else {
      decision_.warn(aloud, "The kernel's counters of kills cannot be read, so a kill may go unexplained.");
    }
    if (!kills.any() && !fate.supervisor_killed) loan.no_kill_so_far();
  }

  // False if the job cannot be measured now.
  bool sample(const Snapshot& now) {
    std::optional<Sample> sample = now.sample();
    if (is_polled() && now.members() != nullptr && now.members()->size() < most_followed(plan)) {
      sample = polled_.measure(*now.members(), polled_limit(), now);
      if (polled_.any_killed) kills.see_sigkill(now.at, false);
      if (polled_.any_ended) kills.see_end();
      // The kernel kills that one first.
      const auto largest =
          std::ranges::max_element(polled_.rows, {}, [](auto& row) { return row.second.status.held(); });
      if (largest != polled_.rows.end()) decision_.likely_victims = {now.main, largest_ = largest->first};
    }
    if (!sample) return false;
    measured.add(*sample, now.at);
    loan.add(*sample, measured.estimate().need(), decision_, now.at);
    return true;
  }

  void publish() {
    measured.publish(decision_);
    programs.publish(measured.estimate().need(), measured.most_files, decision_.timeline.back().at);
    const auto limit = plan.on_soft == OnSoft::stop && plan.soft ? plan.soft : plan.hard;
    if (limit && !fate.wall && !linger_.has_begun()) measured.note_growth(*limit, fate.cause.has_value());
    for (TimelinePoint& point : decision_.timeline) work.add_to(point);
    loan.record(measured.estimate().need(), decision_);
  }

  void weigh_kills(const Snapshot& now) {
    const Kills::Situation situation{
        .plan = plan,
        .limits = limits,
        .now = now,
        .sample = measured.last(),
        .held = measured.estimate().recent(),
        .limit_lowered = tampering_.take_lowering(kernels_limit(), measured.last().peak),
        // The launcher's death takes the main process along, and then its SIGKILL proves nothing.
        .main_counts = !launcher_killed_ && !linger_.has_begun(),
        .supervisor_killed = fate.supervisor_killed};
    auto found = kills.weigh(situation);
    is_resting_ = false;
    if (limits.hard && found.filled_hard_limit) {
      measured.add_kill(kernels_limit());
      loan.record(measured.estimate().need(), decision_);
    }
    if (launcher_killed_ && !found.fatal && !fate.cause) {
      found.fatal = kills.of_launcher(situation);
      if (found.fatal) found.victim = found.fatal;
    }
    if (found.victim) {
      note_victim();
      fate.lost_at_own_limit = fate.lost_at_own_limit || found.victim->cause == Cause::own_limit;
      const bool with_loan = found.victim->cause == Cause::own_limit && loan.facts.lent > Bytes{};
      decision_.record("oom-kill", "The kernel killed a process at {}{}.", describe(*found.victim, limits),
                       with_loan ? " plus a loan of " + human(loan.facts.lent) : "");
      loan.explain(*found.victim, decision_);  // A kill that the job outlives can be a recall too.
    }
    if (!found.fatal && !fate.cause) fate.lost_processes += found.victims;
    fate.may_have_lost_process = kills.any_in_doubt();
    if (found.fatal) conclude(*found.fatal);
  }

  void note_victim() {
    fate.oom_killed = true;
    evidence.programs.at_kill = evidence.programs.step;
  }

  void apply_process_limit(const std::optional<Tasks>& tasks) {
    const auto count = process_limit_.apply(tasks, decision_);
    if (count) work.add_tasks(*count);
    if (count && plan.enforce != Enforce::off) conclude({Cause::process_limit});
  }

  Processes list_processes(const Snapshot& now) {
    Processes all;
    const auto add = [&](int pid, const ProcessStat& stat, const ProcessStatus& status, Bytes of_others) {
      // One that is exiting has given up its memory. Until its exec, the main process is a copy of ours.
      if (status.high_water == Bytes{} || (pid == now.main && stat.never_execed)) return;
      // Shared memory that was there before the job is no need, but a file like any other.
      const Bytes bytes = status.held() - not_negative(status.shared - measured.last().shared);
      all.push_back({pid, stat, status, bytes, of_others, runtimes_.find(pid, status, now)});
      note_client(status.name, allocation.is_on(), decision_);
      if (status.name == "srun") allocation.see_srun(now.read.text(pid, "cmdline"));
    };
    for (const auto& [pid, row] : polled_.rows) add(pid, row.stat, row.status, row.not_its_own);
    for (const int pid : is_polled() ? std::vector<int>{} : now.pids()) {
      const ProcessStat stat = now.read.stat(pid).value_or(ProcessStat{});
      add(pid, stat, now.read.status(pid).value_or(ProcessStatus{}), {});
    }
    std::erase_if(runtimes_.known,
                  [&](auto& one) { return !std::ranges::count(all, one.first, &Process::pid); });
    measured.add(all, decision_);
    // Around a kill the last list stands, because the largest process may be the one that is gone.
    if (fate.cause || kills.due() || all.empty()) return all;
    // A kill that began during this look is left for the next one to count, at a time that is not stale.
    const OomCounts before = now.counts().value_or(OomCounts{});
    const OomCounts after = is_polled() ? before : now.counts.read().value_or(before);
    kill_has_begun_ = after.kills != before.kills || after.own != before.own || after.outer != before.outer;
    if (kill_has_begun_) return all;
    std::ranges::sort(all, {}, [](const Process& one) { return std::pair(one.stat.start_tick, one.pid); });
    programs.add(all, is_polled() || all.size() == now.pids().size(), measured.estimate(), now);
    if (!is_polled() && all.back().pid != now.main) decision_.youngest = all.back().pid;
    return all;
  }

  // Those that the kernel does not enforce for us.
  void apply_memory_limits(bool sampled, const Snapshot& now) {
    if (!sampled && polled_limit() < unlimited && !fate.cause) {
      decision_.warn(aloud, "The job could not be measured, so its limit is not applied.");
    }
    if (!sampled) return;
    const Sample& sample = measured.last();
    const bool is_over = sample.need > polled_limit();
    const bool is_wanted = programs.wants_list(sample.need) && !kills.due();
    const bool lists =
        is_over || measured.worth_listing_processes(is_wanted, stalls_.throttled_lately(now.at));
    const Processes processes = lists ? list_processes(now) : Processes{};
    if (fate.cause) return;
    if (!fate.main_ended()) apply_soft_limit(sample, now.at);
    if (plan.hard && limits.enforcement == Enforcement::cgroup_v2) writes_.add(sample, kernels_limit());
    set_brake();
    if (is_over) kill_at_polled_limit(processes, now.main);
    if (!fate.main_ended() && !is_polled()) look_for_stall(now);
  }

  void apply_soft_limit(const Sample& sample, Seconds at) {
    if (soft_.add(sample, at)) {
      // The signal goes out while the kernel still holds the job back, so it arrives before the job grows.
      if (plan.warn_signal) decision_.signals.push_back({*plan.warn_signal});
      const std::string sent = plan.warn_signal ? ", and was sent " + signal_name(*plan.warn_signal) : "";
      decision_.record("soft-limit", "The job reached its soft limit of {}{}.", human(soft_.limit), sent);
    }
    const Seconds grace = plan.warn_signal ? time_to_save_work : Seconds{};
    if (soft_limit_stops_job() && at - soft_.reached_at.value_or(at) >= grace) conclude({Cause::soft_limit});
  }

  // These three share memory.high.
  void set_brake() {
    const Bytes brake = std::min({soft_.brake, loan.brake(), writes_.brake});
    if (brake != brake_) decision_.limits.brake = brake_ = brake;
  }

  void kill_at_polled_limit(const Processes& processes, int main) {
    const Bytes need = measured.last().need;
    std::string what = "the job";
    if (plan.on_oom == OnOom::process) {
      const Processes victims = victims_.choose(need, polled_limit(), processes);
      if (victims.empty()) return;
      for (const Process& victim : victims) decision_.victims.push_back(victim.pid);
      what = printable(victims.front().stat.name);
      if (victims.size() > 1) what += fmt::format(" and {} more", victims.size() - 1);
    }
    note_victim();
    decision_.record("limit-kill", "cgleash killed {} at {}, over the limit of {}.", what, human(need),
                     human(polled_limit()));
    const bool ends_job = plan.on_oom == OnOom::job || std::ranges::count(decision_.victims, main) > 0;
    if (ends_job) conclude({Cause::polled_limit});
  }

  void look_for_stall(const Snapshot& now) {
    const auto stall = stalls_.add(measured.last(), kernels_limit(), now, outer_needs_);
    fate.is_stalled = stalls_.clock.current() > Seconds{};
    if (!stall) return;
    const auto outer = stall->outer ? stall->outer : copied_limit(limits, now);
    const Finding finding{outer ? Cause::outer_stall : Cause::stall, outer};
    if (stall->is_new) {
      const char* how = stall->throttled ? "throttled by memory.high under"
                        : outer          ? "thrashing under"
                                         : "thrashing just below";
      const char* so = outer ? ", which is not its own. A larger request would not help."
                             : ": it keeps reading the same pages back in. Ask for more memory.";
      decision_.record("stall", "The job is {} {}{}", how, describe(finding, limits), so);
      decision_.warn(aloud, "{}", decision_.events.back().detail);
    }
    if (stalls_.clock.current() >= plan.stall_timeout.value_or(for_ever)) conclude(finding);
  }

  void apply_time_limit(Seconds at) {
    const bool may_be_warned = (!fate.main_ended() || linger_.goes_on_alone()) && !soft_limit_stops_job();
    if (fate.cause || !job_runs() || (!may_be_warned && !fate.time_limit)) return;
    fate.time_limit = time_.apply(fate, at, work.figures.cpu.total(), decision_);
    if (time_.must_kill(at)) conclude({});
  }

  // Read in this order, a borrower that is ending shows either in its own need or in the spare memory.
  void weigh_loan(const Snapshot& now) {
    if (loan.wants_borrowers) now.borrowers();
    const Ancestors ancestors = outer_needs_.read(now);
    now.machine();
    const bool sampled = sample(now);
    if (const auto recall = loan.weigh(ancestors, now, !fate.main_ended(), decision_)) {
      fate.oom_killed = true;
      conclude(*recall);
      if (sampled) publish();
      return;
    }
    set_brake();
    if (loan.seems_repaid() || loan.is_called_in()) look_at_ = std::min(look_at_, now.at);
  }

  Seconds choose_wait(const Snapshot& now) {
    constexpr Seconds while_throttled{0.1};
    constexpr Seconds while_a_kill_is_due{0.02};
    constexpr Seconds while_cpu_time_slips_away{0.02};
    const bool alarmed = std::exchange(alarmed_, false);
    heeds_alarm_ = !alarmed;
    const bool throttles = limits.enforcement == Enforcement::cgroup_v2;
    const bool polls_soft_limit = !soft_.reached_at && (!throttles || soft_.brake == unlimited);
    const Seconds wait = pace_.next(
        {.at = now.at,
         .own_cpu = now.read.own_cpu_time(),
         .need = measured.last().need,
         .busy = alarmed || measured.estimate().may_hide_peak() || allocation.may_hide_peak(),
         .kernel_keeps_peak = measured.estimate().kernel_keeps_peak(),
         .processes_polled = polled_.rows.size(),
         .polled_limit = std::min({polls_soft_limit ? soft_.limit : unlimited, polled_limit(), deadly_room_}),
         .wanted_wait =
             std::min({time_.until_cpu_is_used(work.figures.cpu.total(), now), process_limit_.longest_wait,
                       work.slips_away ? while_cpu_time_slips_away : for_ever})});
    const bool kill_is_due = std::exchange(kill_has_begun_, false) || kills.due();
    return std::min({wait, time_.until_signal(now.at), kill_is_due ? while_a_kill_is_due : for_ever,
                     alarmed && throttles && brake_ < unlimited ? while_throttled : for_ever,
                     fate.main_ended() ? linger_.longest_wait() : for_ever});
  }

  // The first cause stands, unless the job has been warned of its time.
  void conclude(const Finding& found) {
    const Finding finding = loan.explain(found, decision_);
    if (fate.cause) return;
    if (finding.outer) evidence.outer = finding.outer;
    fate.cause = fate.time_limit.value_or(finding.cause);
  }

  // The job has ended by itself or at a warning, and its leftovers have had their time.
  void finish(const Snapshot& now) {
    if (fate.time_limit) conclude({});
    blame_scheduler(now.at, allocation.review(now, decision_));
    time_.review(linger_.wall, work.figures.cpu.total(), decision_);
    review_hard_limit();
    measured.review(decision_);
    if (fate.may_have_lost_process) {
      decision_.warn(
          fate.exit_code != 0,
          "The kernel killed a process for lack of memory just as one of the job's ended. Without a "
          "cgroup, it cannot be told whether that was the same one.");
    }
    // The command itself may have been too brief to be listed.
    note_client(base_name(plan.command.front()), allocation.is_on(), decision_);
    if (fate.exit_code == 0 && last_signal_ && may_cut_work_short(*last_signal_)) {
      decision_.note_unseen_work(
          fmt::format("it was sent {}, and may have stopped early", signal_name(*last_signal_)));
    }
    const bool seems_whole = fate.exit_code == 0 && measured.figures.need_is != NeedIs::at_least;
    if (seems_whole && only_waited(plan, std::max(measured.estimate().need(), allocation.need()),
                                   work.figures, linger_.wall)) {
      decision_.note_unseen_work(
          "it mostly waited and held next to nothing, so other processes may have done its work");
    }
    begin_ending(linger_.wall);
    if (now.any_process && !fate.spares_leftovers) return kill_job(now.at);
    end(now);
  }

  // For a job that ended by itself: whether its scheduler's limits made it.
  void blame_scheduler(Seconds at, int kills_in_allocation) {
    if (fate.is_overdue) conclude({Cause::scheduler_time});
    if (kills_in_allocation == 0) return;
    const auto ran_out_at = evidence.allocation.ran_out_at;
    if (!ran_out_at) return decision_.note_unseen_work("a step's --mem or another limit killed a process");
    fate.oom_killed = true;
    fate.lost_processes = std::max(fate.lost_processes, kills_in_allocation);
    // A job that is cancelled long after a kill has not failed of that.
    const bool is_cancelled = last_signal_ == SIGTERM && at - *ran_out_at > Seconds(90);
    if (fate.exit_code != 0 && !is_cancelled) conclude({Cause::allocation_limit, allocation.limit});
  }

  // Warns if a job that ended by itself passed its limit while nobody looked.
  void review_hard_limit() {
    constexpr Bytes dying_jobs_overrun = mebibytes(2);
    if (fate.oom_killed == true) return;
    const Bytes hard = kernels_limit();
    const Bytes peak = measured.last().peak.value_or(Bytes{});
    const Bytes need = measured.estimate().need();
    if (peak > hard + share_of(hard, noise_share) + dying_jobs_overrun && !limits.stands_in_for) {
      limits.were_changed = true;
      decision_.warn(aloud, "The limit must have been raised for a time: the job held {}.", human(peak));
    } else if (polled_limit() < unlimited && need > hard) {
      decision_.warn(aloud, "The job reached {} between two samples, over its limit of {}.", human(need),
                     human(hard));
    }
  }

  void begin_ending(Seconds wall) {
    is_killing_ = true;
    if (fate.wall) return;  // The supervisor had got this far.
    const bool met_given_limit =
        fate.time_limit || fate.cause == Cause::process_limit || fate.cause == Cause::outer_stall;
    const bool asked_for_all = plan.ends_at_a_kill() && fate.cause && !launcher_killed_;
    // With no limit to uphold, the launcher's death takes only the main process, as under a direct exec.
    fate.spares_leftovers = plan.spares_leftovers() && !met_given_limit && !asked_for_all;
    fate.wall = wall;
    fate.leftover_processes = linger_.leftovers;
    fate.killed_processes = linger_.killed;
    if (!is_polled() && !fate.supervisor_killed) fate.stalled = stalls_.clock.total();
  }

  void cut_short(const Snapshot& now) {
    begin_ending(now.at);
    kill_job(now.at);
    decision_.kill->by_oom_killer = (plan.end_by_oom_kill && asked_too_little(verdict_of(fate))) ||
                                    (fate.cause == Cause::recall && oom_kill_is_safer(measured.last()));
  }

  // In the front. The kills are weighed once the job is dead, which shows how much it held.
  void take_over(const Snapshot& now) {
    fate.supervisor_killed = true;
    const bool ended_before_first_look = fate.main_ended() && !launcher_killed_ && !fate.oom_killed;
    if (ended_before_first_look || (launcher_killed_ && now.main != 0)) count_kills(now);
    if (ended_before_first_look) weigh_kills(now);
    cut_short(now);
  }

  // This is repeated until nothing is left. On an overloaded node we wait as long as the job's processes do,
  // so only our own naps count toward giving up.
  void kill_job(Seconds at) {
    decision_.kill = KillJob{.main_only = fate.spares_leftovers, .in_haste = !plan.end_by_oom_kill};
    nap_ = std::clamp(nap_ * 2, Seconds(0.002), Seconds(0.1));
    napped_ += nap_;
    look_at_ = at + nap_;
  }

  void go_on_killing(const Snapshot& now) {
    constexpr Seconds time_to_die{10};  // A process that waits for a dead file server never does.
    if (now.any_process && now.at < look_at_) return;
    const bool any_to_kill = now.any_process && (!fate.spares_leftovers || !fate.main_ended());
    if (any_to_kill && napped_ < time_to_die) return kill_job(now.at);
    // A job that was cut short is sampled once more, for the high-water marks of those that died since.
    const bool sampled = (fate.cause || launcher_killed_) && now.main != 0 && sample(now);
    if (launcher_killed_ && !fate.cause && now.main != 0) weigh_kills(now);
    if (launcher_killed_ || fate.time_limit) conclude({Cause::launcher_killed});
    if (fate.cause && !fate.supervisor_killed) work.read(now, decision_);
    if (sampled) publish();
    fate.processes_left_behind = any_to_kill;
    end(now);
  }

  void end(const Snapshot& now) {
    // The front is handed processes that are not the job's.
    if (!fate.supervisor_killed) work.review(decision_);
    fate.has_survivors = now.any_process && fate.spares_leftovers;
    if (fate.has_survivors && fate.cause) fate.leftover_processes = static_cast<int>(now.pids().size());
    done = true;
  }

  const Plan& plan;
  Evidence& evidence;
  Kills& kills;
  bool& done;
  LimitFacts& limits = evidence.limits;
  Fate& fate = evidence.fate;
  Measurements measured{limits, evidence.memory};
  Programs programs{evidence.programs};
  Work work{plan, evidence.work};
  Loan loan{plan, evidence};
  AllocationMeter allocation{plan, evidence.allocation};
  Decision decision_;  // The one that is being made.
  PolledNeed polled_;
  Runtimes runtimes_;
  OuterNeeds outer_needs_;
  Tampering tampering_;
  VictimChoice victims_;

  SoftLimit soft_{limits.soft.value_or(unlimited)};
  WriteBrake writes_;
  Stalls stalls_;
  TimeLimit time_{plan};
  ProcessLimit process_limit_{plan};
  Linger linger_{plan, fate};
  Pace pace_{!is_polled()};

  Seconds look_at_ = pace_.first();
  Bytes deadly_room_ = unlimited;  // What was left for the job under a limit whose kill takes us along.
  Seconds near_until_{};
  Seconds refresh_at_{1};
  std::pair<Bytes, Bytes> reported_;  // The needs of the command and of its allocation.
  Bytes brake_ = std::min(soft_.brake, loan.brake());
  std::optional<Bytes> copied_bytes_;  // The limit that ours stands in for, when ours was chosen.
  std::optional<int> last_signal_;     // That the job was sent, by anybody.
  int largest_ = 0;                    // Of a polled job's processes.
  bool kill_has_begun_ = false;
  bool alarmed_ = false;  // Since the last look.
  bool heeds_alarm_ = true;
  bool is_resting_ = false;  // While a victim's pages are freed.
  bool launcher_killed_ = false;
  bool is_killing_ = false;
  Seconds nap_{};
  Seconds napped_{};
};

State::State(const Plan& plan, Evidence so_far, const Kills& counted)
    : evidence(std::move(so_far)), kills(counted), rules(std::make_unique<Rules>(plan, *this)) {}

State::~State() = default;

Decision decide(State& state, const Snapshot& now) {
  // A job that runs for a week makes neither the launcher nor its report grow.
  constexpr std::size_t most_entries = 100;
  Decision decision = state.rules->step(now);
  state.next_look = state.rules->next_look();
  Evidence& evidence = state.evidence;
  if (evidence.outer && !evidence.outer->cgroup && !evidence.outer->bytes) evidence.outer.reset();
  if (evidence.unseen_work.empty()) evidence.unseen_work = decision.unseen_work;
  for (const Event& event : decision.events) {
    if (evidence.events.size() == most_entries) {
      evidence.events.pop_back();
      decision.warn(quietly, "Only the first 99 events and the last are listed.");
    }
    evidence.events.push_back({now.at, event.name, event.detail});
  }
  for (const Warning& warning : decision.warnings) {
    const bool is_new = std::ranges::count(evidence.warnings, warning.text, &Warning::text) == 0;
    if (is_new && evidence.warnings.size() < most_entries) evidence.warnings.push_back(warning);
  }
  return decision;
}

}  // namespace cgleash
