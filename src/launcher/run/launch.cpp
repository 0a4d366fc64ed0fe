// One run, from a plan to the launcher's end.
#include <sys/mman.h>
#include <sys/signalfd.h>

#include "launcher/output/outputs.hpp"
#include "launcher/run/job.hpp"

namespace cgleash {
namespace {

// The one loop, and then the last report.
Ending follow(Run& run, Job& job, JobCgroup* cgroup, State& state, Outputs& outputs, Helper guard = {}) {
  constexpr Seconds time_to_empty{10};
  const Evidence& evidence = state.evidence;
  while (!state.done) {
    const Snapshot now = job.wait(state.next_look, evidence.limits, outputs.wish);
    const Decision decision = decide(state, now);
    job.apply(decision, evidence.limits);
    run.shared.handover.save(state);
    outputs.add(decision, evidence);
  }
  run.shared.job_is_over = true;
  job.signal_front(SIGCHLD);
  // The signal that ended the job may still be waiting for the guard to pass it on.
  guard.finish(Seconds(2), SIGCONT);
  const Fate& fate = evidence.fate;
  run.shared.has_survivors = fate.has_survivors;
  const Seconds patience = fate.processes_left_behind ? Seconds{} : time_to_empty;
  if ((cgroup != nullptr && !cgroup->remove(patience, fate.spares_leftovers)) || fate.processes_left_behind) {
    outputs.warn("Some processes of the job could not be killed or moved, and are left behind.");
  }
  return outputs.finish(evidence, start_failure(run));
}

[[noreturn]] void end_supervisor(Run& run, Ending ending) {
  run.shared.ending = ending;
  _exit(0);
}

// Sets the limits, and starts the job. With no cgroup, it is polled.
[[noreturn]] void run_job(Run& run, JobCgroup* cgroup, std::vector<Warning> warnings, Outputs& outputs) {
  Job job(run, cgroup);
  const Snapshot start = job.snapshot();
  const Enforcement enforcement = cgroup != nullptr ? cgroup->version() : polling_enforces(run.plan);
  JobLimits limits = choose_limits(run.plan, enforcement, start.ancestors()).limits;
  if (cgroup != nullptr) limits = cgroup->set_limits(limits, start.ancestors(), warnings);
  if (cgroup == nullptr) warn_of_polling(run.plan, warnings);
  const auto name = cgroup != nullptr ? std::optional(cgroup->job->name()) : std::nullopt;
  State state(run.plan, {.limits = {limits, enforcement}, .cgroup = name, .warnings = warnings});
  // Until the front has its witness, a signal to the group would reach the job twice.
  while (run.shared.front_ready == 0 && getppid() == run.front) run.shared.front_ready.wait_while(0);
  decide(state, start);
  run.shared.handover.save(state);
  if (limits.hard) setenv("CGLEASH_MEMORY_BYTES", std::to_string(limits.hard->count).c_str(), 1);
  Helper guard = spawn_job(run, cgroup, [&] { outputs.write_running(state.evidence); });

  run.close_inherited();
  if (cgroup != nullptr) cgroup->job_started();
  // An ancestor's memory.high would put us to sleep as well, for seconds, at each page that we read back in.
  const auto throttles = [](const Ancestor& one) { return one.throttle < unlimited; };
  if (cgroup != nullptr && std::ranges::any_of(start.ancestors().all, throttles)) mlockall(MCL_CURRENT);
  end_supervisor(run, follow(run, job, cgroup, state, outputs, std::move(guard)));
}

void adopt_orphans() {
  if (prctl(PR_SET_CHILD_SUBREAPER, 1) != 0) throw Failure("cannot adopt the job's orphans: {}.", reason());
}

// The supervisor's whole life: on a cgroup if the plan allows one and it works, and otherwise polling.
[[noreturn]] void supervise(Run& run, Outputs& outputs) try {
  const Plan& plan = run.plan;
  outputs.listener.placing(run.plan);
  std::vector<Warning> warnings = plan.warnings;
  adopt_orphans();
  try {
    const auto cgroup = plan.allows_cgroup() ? JobCgroup::open(plan, run.shared.address) : nullptr;
    if (cgroup) run_job(run, cgroup.get(), warnings, outputs);
  } catch (const Obstacle& obstacle) {
    run.shared.address.set("");
    if (plan.requires_cgroup()) throw;
    const bool limited = plan.hard || plan.soft || plan.processes;
    const bool has_fix = !plan.job.id || plan.forgiving;  // A user of Slurm, LSF or PBS has none.
    warnings.push_back({fmt::format("{} by polling: {}. Run \"cgleash --check\" for the fix.",
                                    limited ? "Enforcing" : "Measuring", obstacle.cause),
                        limited && has_fix});
  }
  run_job(run, nullptr, warnings, outputs);
} catch (const Failure& failure) {
  end_supervisor(run, outputs.finish({.warnings = run.plan.warnings}, StartFailure{failure.what()}));
}

// In the front, after the supervisor was killed. The job's processes have become its own.
Ending take_over(Run& run, Outputs& outputs, std::vector<int> other_processes) {
  std::unique_ptr<JobCgroup> cgroup;
  try {
    if (run.shared.address.size > 0) cgroup = JobCgroup::open(run.plan, run.shared.address);
  } catch (const Obstacle&) {
    // It was not yet made, or is already removed.
  }
  if (run.shared.started == Seconds{}) run.shared.started = now();
  Evidence evidence;
  Kills kills;
  run.shared.handover.load(evidence, kills);
  State state(run.plan, evidence, kills);
  Job job(run, cgroup.get(), std::move(other_processes));
  return follow(run, job, cgroup.get(), state, outputs);
}

// Otherwise a file of ours could become standard error, and get our messages.
void reserve_standard_error() {
  if (fcntl(STDERR_FILENO, F_GETFD) >= 0) return;
  Fd placeholder = open_at(AT_FDCWD, "/", O_PATH);
  if (placeholder.get() == STDERR_FILENO) placeholder.release();
  if (placeholder) dup3(placeholder.get(), STDERR_FILENO, O_CLOEXEC);
}

// This process becomes the front, until the run is over.
Ending start_supervisor(Run& run, Outputs& outputs) {
  outputs.open_timeline();
  block_signals();
  outputs.start_timeline();
  const sigset_t all = all_signals();
  run.signal_queue = Fd(signalfd(-1, &all, SFD_CLOEXEC | SFD_NONBLOCK));
  if (run.signal_queue) run.to_supervisor = make_pipe();
  if (!run.to_supervisor.reader) throw Failure("cannot receive signals: {}. Check \"ulimit -n\".", reason());
  run.leads_shells_job = getpgrp() == run.front && getsid(0) != run.front &&
                         open_at(AT_FDCWD, "/dev/tty", O_RDONLY | O_NONBLOCK);
  // A shell that execs us leaves us its background commands.
  siginfo_t child{};
  const bool has_children = waitid(P_ALL, 0, &child, WEXITED | WNOHANG | WNOWAIT) == 0;
  std::vector<int> other_processes = has_children ? descendants() : std::vector<int>{};
  adopt_orphans();
  run.shared.address.owner = run.front;

  const pid_t supervisor = fork_or_fail();
  if (supervisor == 0) {
    run.to_supervisor.writer = Fd();
    supervise(run, outputs);
  }
  stand_for_job(run, supervisor);
  if (run.shared.has_survivors) keep_login_for_survivors(run.shared.address.name());
  if (run.shared.ending) return *run.shared.ending;
  run.to_supervisor = {};
  return take_over(run, outputs, std::move(other_processes));
}

}  // namespace

void launch(Plan plan, Listener& listener, std::optional<std::string> refusal) {
  reserve_standard_error();
  // Opening a file can hang, so the signals that ask a program to end still do that for now.
  sigset_t blocked = all_signals();
  for (const int signal : {SIGTERM, SIGINT, SIGHUP, SIGQUIT}) sigdelset(&blocked, signal);
  const InheritedSignals signals = block_signals(blocked);
  void* memory = mmap(nullptr, sizeof(Shared), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
  if (memory == MAP_FAILED) throw Failure("cannot allocate memory: {}. Check \"ulimit -v\".", reason());
  Run run{std::move(plan), *new (memory) Shared, signals, inherited_descriptors(), getpid()};
  Outputs outputs(run, listener);
  std::optional<Ending> ending;
  try {
    outputs.open_reports();
    if (!refusal) ending = start_supervisor(run, outputs);
  } catch (const Failure& failure) {
    if (refusal) say(failure.what());
    refusal = refusal.value_or(failure.what());
  }
  if (!ending) block_signals();
  if (!ending) ending = outputs.finish({.warnings = run.plan.warnings}, StartFailure{refusal.value_or("")});
  listener.leaving(run.shared.caller_has_signalled, run.shared.asked_to_end.first);
  end_process(*ending);
}

}  // namespace cgleash
