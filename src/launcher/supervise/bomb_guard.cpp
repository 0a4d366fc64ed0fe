#include "launcher/supervise/bomb_guard.hpp"

#include <sys/prctl.h>

#include <set>

#include "launcher/sys/proc.hpp"

namespace cgleash {
namespace {

// A main process that makes a group of its own, as timeout(1) does, is followed there.
std::array<pid_t, 2> groups_of_job(const SharedState& shared) {
  return {shared.guard, shared.job == 0 || shared.job_reaped ? shared.guard.load() : shared.job.load()};
}

// While our group has the terminal, the caller's would not hear of Ctrl-C, and its script would go on.
void pass_on_keys(pid_t callers_group, Seconds patience) {
  for (auto signal = next_signal(patience); signal; signal = next_signal(Seconds{})) {
    const int number = signal->si_signo;
    const bool is_terminals = asks_to_end(number) || number == SIGTSTP || number == SIGWINCH;
    if (signal->si_code == SI_KERNEL && is_terminals) killpg(callers_group, number);
  }
}

// Returns how many tasks the job had at one moment, as soon as that is over the limit, or 0 once it has
// ended.
int wait_for_too_many(const SharedState& shared, pid_t job, pid_t callers_group, std::size_t limit) {
  constexpr Seconds between_counts{0.02};  // A bomb starts a few hundred on each core meanwhile.
  constexpr int most_after_a_wrap = 2000;
  const auto is_gone = [&shared, guard = shared.guard.load()](int task) {
    return task == guard || std::ranges::count(groups_of_job(shared), getpgid(task)) == 0;
  };
  NewPids new_pids(job);
  std::set<int> tasks{job};
  for (std::size_t last_count = 1; last_count <= limit;) {
    pass_on_keys(callers_group, between_counts);
    if (shared.guard_may_go) {
      pass_on_keys(callers_group, {});
      return 0;
    }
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
  const pid_t callers_group = getpgrp();
  if (prctl(PR_SET_PDEATHSIG, SIGKILL) != 0 || getppid() != run.front || setpgid(0, 0) != 0) return;
  shared.guard.change(0, getpid());
  const int count =
      wait_for_too_many(shared, job, callers_group, static_cast<std::size_t>(run.plan.processes.value_or(0)));
  if (count == 0) return;
  shared.too_many_tasks = count;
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

// The signal that ended the job may still be waiting for the guard to pass it on.
void stop_bomb_guard(const Run& run, Helper& guard) {
  constexpr Seconds patience{2};
  run.shared.guard_may_go = true;
  guard.kill(SIGCONT);
  if (!guard.wait(patience)) guard.kill();
}

}  // namespace cgleash
