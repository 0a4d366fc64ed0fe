#include "supervise/bomb_guard.hpp"

#include <sys/prctl.h>

#include <set>

#include "sys/proc.hpp"

namespace cgleash {
namespace {

// A main process that makes a group of its own, as timeout(1) does, is followed there.
std::array<pid_t, 2> groups_of_job(const SharedState& shared) {
  return {shared.guard, shared.job == 0 || shared.job_reaped ? shared.guard.load() : shared.job.load()};
}

// Returns how many tasks the job had at one moment, as soon as that is over the limit.
int wait_for_too_many(const SharedState& shared, pid_t job, std::size_t limit) {
  constexpr useconds_t between_counts = 20'000;  // A bomb starts a few hundred on each core meanwhile.
  constexpr int most_after_a_wrap = 2000;
  const auto is_gone = [&shared, guard = shared.guard.load()](int task) {
    return task == guard || std::ranges::count(groups_of_job(shared), getpgid(task)) == 0;
  };
  NewPids new_pids(job);
  std::set<int> tasks{job};
  for (std::size_t last_count = 1; last_count <= limit;) {
    usleep(between_counts);
    const auto [after, last] = new_pids.next();
    for (int task = after <= last ? after + 1 : std::max(last - most_after_a_wrap, 1); task <= last; ++task) {
      if (!is_gone(task)) tasks.insert(task);
    }
    if (tasks.size() <= std::min(limit, 2 * last_count)) continue;
    // Those that are found a second time were all there when this began.
    std::erase_if(tasks, is_gone);
    last_count = tasks.size();
  }
  return static_cast<int>(tasks.size());
}

void guard(const Run& run, pid_t job) {
  SharedState& shared = run.shared;
  prctl(PR_SET_NAME, "cgleash-guard");
  run.close_inherited();
  if (prctl(PR_SET_PDEATHSIG, SIGKILL) != 0 || getppid() != run.front || setpgid(0, 0) != 0) return;
  shared.guard.change(0, getpid());
  shared.too_many_tasks =
      wait_for_too_many(shared, job, static_cast<std::size_t>(run.plan.processes.value_or(0)));
  // Our own group comes last, because we die with it.
  const auto [ours, its_own] = groups_of_job(shared);
  killpg(its_own, SIGKILL);
  killpg(ours, SIGKILL);
}

}  // namespace

Helper start_bomb_guard(const Run& run, pid_t job) {
  Helper helper;
  const auto work = [&] {
    guard(run, job);
    return "";
  };
  if (!helper.start(Helper::As::sibling, work)) return helper;
  const timespec a_while{.tv_sec = 1};
  run.shared.guard.wait_while(0, &a_while);
  if (run.shared.guard != 0) setpgid(job, run.shared.guard);
  return helper;
}

}  // namespace cgleash
