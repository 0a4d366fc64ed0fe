#include "simulation.hpp"

#include <csignal>
#include <memory>
#include <stdexcept>
#include <utility>

#include "launcher/judge/evidence.hpp"

namespace cgleash {
namespace {

std::int64_t pages(Bytes size) { return size.count / page_size().count; }

}  // namespace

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
  const Bytes growth = std::max(std::min(bytes, room) - process.bytes, Bytes{});
  faulted_ += growth;
  process.faulted += growth;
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
  after(exit_delay, [=, this] {
    const Running gone = processes_.extract(pid).mapped();
    // While the main process lives, it reaps the worker itself.
    if (processes_.contains(main_process)) {
      faulted_by_reaped_ += gone.faulted;
      return;
    }
    const Bytes faulted = gone.faulted + std::exchange(faulted_by_reaped_, {});
    ended_.push_back({.pid = pid,
                      .exit_code = exit_code,
                      .signal = signal,
                      .high_water = gone.high_water,
                      .faults = pages(faulted)});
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
  front_killed_ = true;
}

void Simulation::kill_supervisor() {
  if (std::exchange(launcher_killed_, true)) return;
  settle(Verdict::lost);
  supervisor_killed_ = true;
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

void Simulation::let_a_read_pass() {
  advance(now_ + slowest_read * std::uniform_real_distribution<>()(dice_), [] { return false; });
}

Readers Simulation::readers() {
  const auto status = [this](int pid) -> std::optional<ProcessStatus> {
    if (!processes_.contains(pid)) return std::nullopt;
    return ProcessStatus{.name = pid == main_process ? "main" : "worker",
                         .anonymous = processes_.at(pid).bytes,
                         .high_water = processes_.at(pid).high_water,
                         .pending = is_killed(pid) ? signal_bit(SIGKILL) : 0};
  };
  const auto stat = [this, status](int pid) -> std::optional<ProcessStat> {
    const auto shown = status(pid);
    if (!shown) return std::nullopt;
    return ProcessStat{.name = shown->name,
                       .state = is_killed(pid) ? 'Z'
                                : stopped      ? 'T'
                                               : 'S',
                       .faults = pages(processes_.at(pid).faulted),
                       .children_faults = pid == main_process ? pages(faulted_by_reaped_) : 0,
                       .resident = shown->anonymous};
  };
  const auto share = [status](int pid, const ProcessStatus& /*known*/) -> std::optional<ProcessShare> {
    const auto shown = status(pid);
    if (!shown) return std::nullopt;
    return ProcessShare{.anonymous = shown->anonymous, .whole_anonymous = shown->anonymous};
  };
  const auto above = [this](std::size_t level) { return Sample{.need = ancestors.all.at(level).need}; };
  return {
      .stat = stat,
      .status = status,
      .share = share,
      .cpu_time =
          [this](int pid) {
            return processes_.contains(pid) ? std::optional(std::min(now_, works_until)) : std::nullopt;
          },
      .io = [](int /*pid*/) { return std::nullopt; },
      .is_being_killed = [this](int pid) { return is_killed(pid); },
      .text = [](int pid, std::string_view /*file*/) { return pid == main_process ? "main" : "worker"; },
      .sample_above = above,
      .sample_around = [](std::size_t /*level*/) { return Sample{}; },
      .own_cpu_time = [] { return Seconds{}; },
      .totals_above = [this](std::size_t /*level*/) { return std::pair(above_, std::optional<CpuTime>()); },
      .steps_above = [this](std::size_t /*level*/) { return steps; }};
}

Snapshot Simulation::snapshot() {
  Snapshot now{readers_, now_};
  const auto slowly = [this](auto read) {
    return [this, read] {
      let_a_read_pass();
      return read();
    };
  };
  now.counts.read = [this]() -> std::optional<OomCounts> {
    alarmed_ = false;
    OomCounts counts = counts_;
    // Cgroup v1 tells of running out only through a descriptor, which goes with the process that had it.
    counts.by_notification = enforcement == Enforcement::cgroup_v1;
    if (counts.by_notification && in_front_) {
      counts = {counts.kills, counts.launcher_kills, 0, counts.inner, {}, 0, true, false};
    }
    return counters_readable ? std::optional(counts) : std::nullopt;
  };
  if (by_kernel(enforcement)) now.sample.read = slowly([this] { return sample(); });
  now.cpu.read = [this] {
    return CpuTime{duration_cast<std::chrono::microseconds>((now_ - busy_since_) * busy_cores_)};
  };
  now.pids.read = slowly([this] {
    std::vector<int> pids;
    for (const auto& [pid, process] : processes_) pids.push_back(pid);
    return pids;
  });
  now.members.read = slowly([this] {
    members_.clear();
    for (const auto& [pid, process] : processes_) members_[pid] = {readers_.stat(pid), {}, ++readings_};
    return &members_;
  });
  now.is_paused.read = [this] { return stopped; };
  now.ancestors.read = [this] { return ancestors; };
  now.machine.read = [this] { return Machine{machine, plan.borrows() ? machine - need() : available}; };
  now.cores.read = [this] { return cores; };
  now.largest_plain_fault.read = page_size;
  return now;
}

Snapshot Simulation::wait(NextLook look) {
  let_a_read_pass();
  advance(look.when, [&] {
    return (look.or_on_alarm && alarmed_) || !ended_.empty() || outcome_ || signals_ != 0 ||
           too_many_tasks_ > 0 || front_killed_ || supervisor_killed_;
  });
  Snapshot now = snapshot();
  now.main = main_process;
  now.any_process = !processes_.empty();
  now.outcome = std::exchange(outcome_, std::nullopt).value_or(Outcome{});
  now.ended = std::exchange(ended_, {});
  now.signals = std::exchange(signals_, 0);
  now.alarm = look.or_on_alarm && alarmed_;
  now.front_killed = std::exchange(front_killed_, false);
  now.supervisor_killed = std::exchange(supervisor_killed_, false);
  now.too_many_tasks = std::exchange(too_many_tasks_, 0);
  in_front_ = in_front_ || now.supervisor_killed;
  return now;
}

void Simulation::apply(const Decision& decision, const Evidence& evidence) {
  Outcome outcome{.hard = decision.limits.hard};
  signals_sent_ += static_cast<int>(decision.signals.size());
  if (outcome.hard) limits_.hard = outcome.hard;
  for (const int victim : decision.victims) {
    // A front that died during this look has not yet ended anything.
    if (victim == main_process && front_killed_ && truth_ == Verdict::lost) truth_.reset();
    if (victim == main_process) settle(Verdict::memory_limit);
    if (processes_.contains(victim)) ++outcome.processes_killed;
    end(victim, std::nullopt, SIGKILL);
  }
  if (outcome.hard || outcome.processes_killed > 0) outcome_ = outcome;
  if (decision.rewrite_report) last_running_report = judge(plan, evidence);
  if (decision.rewrite_report) rewrites.push_back(now_);
  if (!decision.kill) return;
  if (thrashing_since_ && plan.stall_timeout <= now_ - *thrashing_since_ + Seconds(2)) {
    settle(Verdict::stalled);
  }
  // If nothing had doomed the job, it was healthy, and no verdict can be right.
  settle(Verdict::running);
  end(main_process, std::nullopt, SIGKILL);
  if (!decision.kill->main_only) end(worker, std::nullopt, SIGKILL);
}

Report Simulation::run() {
  constexpr Seconds longest_run = std::chrono::hours(1);
  for (Ancestor& ancestor : ancestors.all) ancestor.was_full = enforcement != Enforcement::cgroup_v1;
  limits_ = choose_limits(plan, enforcement, ancestors).limits;
  auto state =
      std::make_unique<State>(plan, Evidence{.limits = {limits_, enforcement}, .cgroup = "/batch/slot/job"});
  decide(*state, snapshot());
  std::pair handed_over{state->evidence, state->kills};
  while (!state->done) {
    if (now_ > longest_run) throw std::runtime_error("the run never ended");
    const Snapshot now = wait(state->next_look);
    // The front has only what the supervisor has handed over.
    if (now.supervisor_killed) state = std::make_unique<State>(plan, handed_over.first, handed_over.second);
    const Decision decision = decide(*state, now);
    if (supervisor_killed_) {
      state->done = false;  // It died during that look, so nothing comes of it.
      continue;
    }
    apply(decision, state->evidence);
    handed_over = {state->evidence, state->kills};
  }
  return judge(plan, state->evidence);
}

}  // namespace cgleash
