#include "simulation.hpp"

#include <csignal>
#include <memory>
#include <stdexcept>
#include <utility>

#include "launcher/judge/judge.hpp"

namespace cgleash {

void Simulation::after(Seconds delay, std::function<void()> happening) {
  future_.emplace(now_ + delay, std::move(happening));
}

void Simulation::at(double seconds, std::function<void()> happening) {
  after(Seconds(seconds) - now_, [this, happening = std::move(happening)] {
    if (!processes_.empty()) happening();
  });
}

// The first thing that dooms the job is the true cause of its end.
void Simulation::settle(Verdict cause) {
  if (!truth_) truth_ = cause;
}

Bytes Simulation::need() const {
  Bytes sum;
  for (const auto& [pid, process] : processes_) sum += process.bytes;
  return sum;
}

void Simulation::hold(Pid pid, Bytes bytes) {
  if (truth_ && (truth_ != Verdict::exited || !processes_.contains(pid) || now_ > works_until)) return;
  Running& process = processes_[pid];
  const Bytes limit = by_kernel(enforcement) ? limits_.hard.value_or(unlimited) : unlimited;
  const Bytes room = limit - dirty_cache_ - (need() - process.bytes);
  faulted_ += std::max(std::min(bytes, room) - process.bytes, Bytes{});
  process.bytes = std::min(bytes, room);
  process.high_water = std::max(process.high_water, process.bytes);
  peak_ = std::max(peak_, need());
  if (bytes > room) {
    if (notifies) ++counts_.own;
    raise_alarm();
    oom_kill(pid, Verdict::memory_limit);
  }
  if (need() > limits_.hard.value_or(unlimited) && plan.on_oom == OnOom::job) settle(Verdict::memory_limit);
  if (need() >= limits_.soft.value_or(unlimited) && plan.on_soft == OnSoft::stop) settle(Verdict::soft_limit);
}

void Simulation::exit(int code) {
  if (truth_) return;
  settle(Verdict::exited);
  end(main_process, code, std::nullopt);
}

void Simulation::end_worker() { end(worker, 0, std::nullopt); }

void Simulation::crash(int signal) {
  if (truth_) return;
  settle(Verdict::signaled);
  end(main_process, std::nullopt, signal);
}

void Simulation::end(int pid, std::optional<int> exit_code, std::optional<int> signal) {
  const auto found = processes_.find(pid);
  if (found == processes_.end() || std::exchange(found->second.dying, true)) return;
  found->second.killed = signal == SIGKILL;
  any_killed_ = any_killed_ || signal == SIGKILL;
  after(exit_delay, [=, this] {
    any_ended_ = true;
    any_killed_ = false;
    const Process process{
        .pid = pid, .high_water = processes_[pid].high_water, .is_main = pid == main_process};
    processes_.erase(pid);
    // While the main process lives, it reaps the worker itself.
    if (!processes_.contains(main_process)) news_.push_back({now_, ChildEnded{process, exit_code, signal}});
  });
}

// Running out is counted first, then the kill, and only then is the victim sent SIGKILL.
void Simulation::oom_kill(Pid victim, Verdict cause) {
  const bool whole_job = plan.ends_at_a_kill() && cause != Verdict::inner_limit;
  if (whole_job || victim == main_process) settle(cause);
  after(kill_delay, [=, this] {
    std::vector<int> victims{victim};
    if (whole_job && enforcement == Enforcement::cgroup_v2) victims = {main_process, worker};
    for (const int pid : victims) {
      if (!processes_.contains(pid) || processes_[pid].dying) continue;
      if (kills_are_counted) ++counts_.kills;
      // A polled job shares the launcher's cgroup.
      if (!by_kernel(enforcement)) ++counts_.launcher_kills;
      end(pid, std::nullopt, SIGKILL);
    }
    if (enforcement != Enforcement::cgroup_v1) raise_alarm();
  });
}

void Simulation::raise_alarm() {
  after(alarm_delay, [this] { alarmed_ = true; });
}

void Simulation::count_running_out_at(std::size_t level) {
  ancestors.all.at(level).was_full = true;
  if (notifies) ++counts_.outer.at(level);
  if (enforcement == Enforcement::cgroup_v1) raise_alarm();
}

void Simulation::run_out_inside(Pid victim) {
  if (truth_) return;
  ++counts_.inner;
  raise_alarm();
  oom_kill(victim, Verdict::inner_limit);
}

void Simulation::run_out_above(std::size_t level, Pid victim) {
  if (truth_) return;
  count_running_out_at(level);
  const bool allocated = plan.allocation && ancestors.all.at(level).limit.bytes == plan.allocation->bytes;
  oom_kill(victim, allocated ? Verdict::memory_limit : Verdict::outer_limit);
}

void Simulation::run_out_of_machine(Pid victim) {
  if (!truth_) oom_kill(victim, Verdict::host_memory);
}

void Simulation::kill_neighbour_at(std::size_t level) {
  count_running_out_at(level);
  if (by_kernel(enforcement)) return;
  ++counts_.kills;
  ++counts_.launcher_kills;
  raise_alarm();
}

void Simulation::kill_front() {
  if (std::exchange(launcher_killed_, true)) return;
  settle(Verdict::lost);
  news_.push_back({now_, LauncherKilled::front});
}

void Simulation::kill_supervisor() {
  if (std::exchange(launcher_killed_, true)) return;
  settle(Verdict::lost);
  in_front_ = true;
  news_.insert(news_.begin(), {now_, LauncherKilled::supervisor});
  end(main_process, std::nullopt, SIGKILL);  // By PR_SET_PDEATHSIG.
}

void Simulation::kill_supervisor_at(std::size_t level) {
  if (truth_) return;
  kill_neighbour_at(level);
  if (by_kernel(enforcement)) ++counts_.launcher_kills;
  settle(Verdict::outer_limit);
  kill_supervisor();
}

bool Simulation::is_killed(int pid) const { return processes_.contains(pid) && processes_.at(pid).killed; }

Sample Simulation::sample() {
  Sample sample{.need = need(), .faulted = faulted_};
  if (!by_kernel(enforcement)) {
    sample.any_killed = std::exchange(any_killed_, false);
    sample.any_ended = std::exchange(any_ended_, false);
    return sample;
  }
  // A thrashing job reads a MiB back in, with a major fault, every hundredth of a second.
  const auto faults = static_cast<std::int64_t>((now_ - thrashing_since_.value_or(now_)).count() * 100);
  sample.cache = sample.unwritten = dirty_cache_;
  sample.peak = peak_ + dirty_cache_;
  sample.was_full = enforcement != Enforcement::cgroup_v1 || sample.peak >= limits_.hard;
  sample.evicted = mebibytes(faults);
  sample.refaulted = sample.evicted;
  sample.major_faults = sample.hard_hits = faults;
  return sample;
}

void Simulation::advance(Seconds until, const std::function<bool()>& woken) {
  while (!woken() && !future_.empty() && future_.begin()->first <= until) {
    const auto next = future_.extract(future_.begin());
    now_ = std::max(now_, next.key());
    next.mapped()();
  }
  if (!woken()) now_ = std::max(now_, until);
}

Observation Simulation::wait(const Look& look) {
  const Seconds read_time = slowest_read * std::uniform_real_distribution<>()(dice_);
  advance(now_ + read_time, [] { return false; });
  advance(look.when, [&] {
    const bool early = look.what == Look::At::leftovers ? processes_.empty() : look.or_on_alarm && alarmed_;
    return early || !news_.empty();
  });
  if (news_.empty()) return read(look);
  Observation first{now_, news_.front().what};
  news_.erase(news_.begin());
  return first;
}

Observation Simulation::read(const Look& look) {
  if (look.what == Look::At::counters) {
    OomCounts counts = counts_;
    // Cgroup v1 tells of running out only through a descriptor, which goes with the process that had it.
    counts.by_notification = enforcement == Enforcement::cgroup_v1;
    counts.kills_can_vanish = enforcement == Enforcement::cgroup_v1;
    if (counts.by_notification && in_front_) {
      counts.own = 0;
      counts.outer = {};
    }
    const Victims victims{is_killed(main_process), !by_kernel(enforcement) && is_killed(worker)};
    return {now_, Counters{counters_readable ? std::optional(counts) : std::nullopt,
                           std::exchange(alarmed_, false), look.with_victims ? victims : Victims{}}};
  }
  if (look.what == Look::At::usage) {
    Usage usage{.sample = sample()};
    if (look.with_ancestors) {
      usage.ancestors = ancestors;
      usage.machine = Machine{machine, available};
    }
    if (look.with_work) usage.work = Work{.cpu = CpuTime{(now_ - busy_since_) * busy_cores_}};
    return {now_, usage};
  }
  if (look.what == Look::At::activity) return {now_, Activity{.ancestors = ancestors}};
  if (look.what == Look::At::spare) {
    return {now_, Spare{.borrowers = std::vector<Borrower>{},
                        .ancestors = ancestors,
                        .machine = Machine{machine, machine - need()},
                        .sample = sample()}};
  }
  if (look.what == Look::At::leftovers) {
    return {now_,
            Leftovers{!processes_.empty(), Processes(processes_.size(), {worker, FixedText<64>("worker")}),
                      std::min(now_, works_until), stopped, stopped}};
  }
  Processes list;
  for (const auto& [pid, process] : processes_) {
    const bool is_main = pid == main_process;
    list.push_back(
        {pid, FixedText<64>(is_main ? "main" : "worker"), process.bytes, process.high_water, {}, is_main});
  }
  return {now_, list};
}

void Simulation::perform(const Action& action) {
  if (const auto* set = std::get_if<SetLimits>(&action)) {
    if (set->changed.hard) limits_.hard = set->changed.hard;
    news_.push_back({now_, LimitsSet{limits_.hard}});
  }
  if (const auto* warning = std::get_if<WarnJob>(&action)) {
    ++signals_sent_;
    news_.push_back({now_, JobWarned{.of = warning->of}});
  }
  if (const auto* victim = std::get_if<KillProcess>(&action)) {
    if (victim->pid == main_process) settle(Verdict::memory_limit);
    if (processes_.contains(victim->pid)) news_.push_back({now_, ProcessKilled{}});
    end(victim->pid, std::nullopt, SIGKILL);
  }
  if (std::holds_alternative<RewriteReport>(action)) last_running_report = judge(plan, *evidence_);
  if (const auto* how = std::get_if<KillJob>(&action)) {
    if (thrashing_since_ && plan.stall_timeout <= now_ - *thrashing_since_ + Seconds(2)) {
      settle(Verdict::stalled);
    }
    // If nothing had doomed the job, it was healthy, and no verdict can be right.
    settle(Verdict::running);
    end(main_process, std::nullopt, SIGKILL);
    if (!how->main_only) end(worker, std::nullopt, SIGKILL);
  }
}

Report Simulation::run() {
  constexpr Seconds longest_run = std::chrono::hours(1);
  for (Ancestor& ancestor : ancestors.all) ancestor.was_full = enforcement != Enforcement::cgroup_v1;
  Watch watch(plan, *evidence_);
  limits_ = choose_limits(plan, enforcement, ancestors).limits;
  watch.enclose(enforcement, by_kernel(enforcement) ? "/batch/slot/job" : "", ancestors, limits_);
  watch.start(counts_);
  while (!watch.done()) {
    if (now_ > longest_run) throw std::runtime_error("the watch never ended");
    for (const Action& action : watch.step(wait(watch.next_look()))) perform(action);
  }
  return judge(plan, *evidence_);
}

}  // namespace cgleash
