#include "launcher/supervise/supervisor.hpp"

#include <sys/mman.h>
#include <sys/prctl.h>

#include "launcher/supervise/bomb_guard.hpp"
#include "launcher/supervise/kernel.hpp"
#include "launcher/supervise/spawn.hpp"

namespace cgleash {
namespace {

struct HeldJob {
  std::unique_ptr<Enclosure> enclosure;
  Helper bomb_guard;
};

// A count that is the difference of two dips if an ancestor runs out between them. At the start, that would
// make the next reading look like a rise.
OomCounts first_counts(Enclosure& enclosure) {
  OomCounts counts = enclosure.count_ooms().value_or(OomCounts{});
  if (!counts.by_notification) return counts;
  const OomCounts again = enclosure.count_ooms().value_or(counts);
  counts.own = std::max(counts.own, again.own);
  std::ranges::transform(counts.outer, again.outer, counts.outer.begin(), std::ranges::max);
  return counts;
}

// Sets the limits, and starts the job in the enclosure.
HeldJob start_in(std::unique_ptr<Enclosure> enclosure, const Run& run, Outputs& outputs) {
  SharedState& shared = run.shared;
  const Ancestors ancestors = enclosure->ancestry.read();
  const JobLimits wanted = choose_limits(run.plan, enclosure->enforcement, ancestors).limits;
  shared.watch.enclose(enclosure->enforcement, enclosure->cgroup, ancestors, enclosure->set_limits(wanted));
  for (const Warning& warning : enclosure->warnings) shared.evidence.warn(warning);
  // Until the front has its witness, a signal to the group would reach the job twice.
  while (!shared.front_ready && getppid() == run.front) usleep(100);
  shared.watch.start(first_counts(*enclosure));
  Helper bomb_guard = spawn_job(run, *enclosure, outputs);

  run.close_inherited();
  enclosure->job_started();
  // An ancestor's memory.high would put us to sleep as well, for seconds, at each page that we read back in.
  if (by_kernel(enclosure->enforcement) && ancestors.may_throttle()) mlockall(MCL_CURRENT);
  return {std::move(enclosure), std::move(bomb_guard)};
}

// On a cgroup if the plan allows one and it works, and otherwise under polling.
HeldJob start_job(const Run& run, Outputs& outputs) {
  const Plan& plan = run.plan;
  if (!plan.allows_cgroup()) return start_in(make_polled_enclosure(plan), run, outputs);
  try {
    return start_in(make_cgroup_enclosure(plan, run.shared.address), run, outputs);
  } catch (const Obstacle& obstacle) {
    run.shared.address.name = "";
    if (plan.requires_cgroup()) throw;
    auto enclosure = make_polled_enclosure(plan);
    const bool limited = plan.hard || plan.soft || plan.processes;
    enclosure->warnings.push_back({fmt::format("{} by polling: {}. Run \"cgleash --check\" for the fix.",
                                               limited ? "Enforcing" : "Measuring", obstacle.cause),
                                   limited});
    return start_in(std::move(enclosure), run, outputs);
  }
}

// The one loop: the kernel is observed, the watch decides, and the kernel carries that out.
void follow(Watch& watch, Kernel kernel, Outputs& outputs) {
  while (!watch.done()) {
    for (const Action& action : watch.step(kernel.wait(watch.next_look()))) kernel.perform(action);
    outputs.catch_up();
  }
}

Ending run_to_end(const Run& run, HeldJob& job, Outputs& outputs, Fd from_front) {
  constexpr Seconds time_to_empty{10};
  Enclosure& enclosure = *job.enclosure;
  follow(run.shared.watch, Kernel(run, enclosure, outputs, std::move(from_front)), outputs);
  stop_bomb_guard(run, job.bomb_guard);
  Evidence& evidence = run.shared.evidence;
  const Survivors survivors = run.shared.watch.spares_leftovers() ? Survivors::give_back : Survivors::kill;
  if (!enclosure.remove(evidence.processes_left_behind ? Seconds{} : time_to_empty, survivors) ||
      evidence.processes_left_behind) {
    evidence.warn({"Some processes of the job could not be killed or moved, and are left behind."});
  }
  const auto failure = start_failure(run);
  return failure ? outputs.finish_not_started(*failure) : outputs.finish();
}

}  // namespace

void adopt_orphans() {
  if (prctl(PR_SET_CHILD_SUBREAPER, 1) != 0) throw Failure("cannot adopt the job's orphans: {}.", reason());
}

void supervise(const Run& run, Outputs& outputs, Fd from_front) {
  HeldJob job;
  try {
    adopt_orphans();
    job = start_job(run, outputs);
  } catch (const Failure& failure) {
    run.shared.ending = outputs.finish_not_started({failure.what()});
  }
  if (job.enclosure) run.shared.ending = run_to_end(run, job, outputs, std::move(from_front));
  _exit(0);
}

Ending take_over(const Run& run, Outputs& outputs, std::vector<int> other_processes) {
  auto enclosure = adopt_cgroup_enclosure(run.plan, run.shared.address);
  if (!enclosure) enclosure = make_polled_enclosure(run.plan, std::move(other_processes));
  HeldJob job{std::move(enclosure)};
  return run_to_end(run, job, outputs, Fd());
}

}  // namespace cgleash
