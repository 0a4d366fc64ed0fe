#include "launcher/judge/judge.hpp"

#include <csignal>

#include "cgleash/advice.hpp"
#include "launcher/judge/words.hpp"

namespace cgleash {

Verdict verdict_of(const Evidence& evidence) {
  if (!evidence.cause) {
    if (evidence.exit_code) return Verdict::exited;
    if (!evidence.signal) return Verdict::running;
    return evidence.counters_unreadable && evidence.signal == SIGKILL ? Verdict::lost : Verdict::signaled;
  }
  switch (*evidence.cause) {
    case Cause::own_limit:
    case Cause::scheduler_limit:
    case Cause::polled_limit:
    case Cause::recall:
    case Cause::unkillable: return Verdict::memory_limit;
    case Cause::inner_limit: return Verdict::inner_limit;
    case Cause::outer_limit:
    case Cause::outer_stall: return Verdict::outer_limit;
    case Cause::machine: return Verdict::host_memory;
    case Cause::hidden_limit_or_machine: return Verdict::outside_memory;
    case Cause::soft_limit: return Verdict::soft_limit;
    case Cause::stall: return Verdict::stalled;
    case Cause::wall_time:
    case Cause::cpu_time: return Verdict::time_limit;
    case Cause::process_limit: return Verdict::process_limit;
    case Cause::launcher_killed: break;
  }
  return Verdict::lost;
}

Report judge_not_started(const Plan& plan, const Evidence& evidence, std::string why) {
  Report report{.verdict = Verdict::not_started,
                .summary = std::move(why),
                .job = {.command = plan.command,
                        .id = plan.job_id,
                        .label = plan.label,
                        .input = plan.input,
                        .account = plan.account,
                        .requested_cpus = plan.requested_cpus},
                .limits = {.enforcement = evidence.enforcement,
                           .requested = plan.requested,
                           .hard = evidence.limits.hard,
                           .soft = evidence.limits.soft,
                           .swap = evidence.limits.swap,
                           .protect = evidence.limits.protect,
                           .outer = evidence.outer(),
                           .changed_by_job = evidence.limits_changed,
                           .borrow = evidence.limits.borrow}};
  if (plan.requested) report.limits.source = plan.source;
  if (!evidence.cgroup.empty()) report.limits.cgroup = evidence.cgroup.str();
  for (const auto& [at, name, detail] : evidence.events) report.events.push_back({at, name, detail.str()});
  for (const auto& warning : evidence.warnings) report.warnings.push_back(warning.text.str());
  return report;
}

Report judge(const Plan& plan, const Evidence& evidence) {
  Report report = judge_not_started(plan, evidence, "");
  report.job.wall = evidence.wall;
  report.job.exit_code = evidence.exit_code;
  report.job.signal = evidence.signal;
  report.job.leftover_processes = evidence.leftover_processes;
  report.job.killed_processes = evidence.killed_processes;
  // After the supervisor, the front reaps, and is also handed processes that are not the job's.
  if (evidence.main_ended() && !evidence.supervisor_killed) {
    report.job.user_cpu = evidence.cpu.user;
    report.job.system_cpu = evidence.cpu.system;
    if (evidence.io) {
      report.job.read = evidence.io->read;
      report.job.written = evidence.io->written;
    }
  }
  report.job.most_processes = evidence.most_tasks;
  if (evidence.most_tasks) {
    report.job.most_processes_exact = evidence.most_tasks_is_exact && !evidence.supervisor_killed;
  }
  if (plan.enforce != Enforce::off) report.limits.wall = plan.time;
  if (evidence.enforcement != Enforcement::none) {
    report.limits.cpu = plan.cpu_time;
    report.limits.processes = plan.processes;
  }
  report.memory = {evidence.need, evidence.peak, evidence.shared, evidence.oom_killed, evidence.stalled};
  if (evidence.may_have_lost_process && evidence.oom_killed != true) report.memory.oom_killed.reset();
  if (report.memory.oom_killed) report.job.lost_processes = evidence.lost_processes;
  for (const Process& process : evidence.largest) {
    report.memory.largest_processes.push_back({process.pid, process.name.str(), process.bytes});
  }
  report.verdict = verdict_of(evidence);
  report.memory.mapped = evidence.mapped;
  if (evidence.need) {
    if (evidence.limits.borrow) report.memory.borrowed = evidence.loan.borrowed;
    const NeedIs at_best = evidence.need_is_exact ? NeedIs::exact : NeedIs::sampled;
    report.memory.need_is = classify_need(report, evidence.need_is_partial ? NeedIs::at_least : at_best);
    if (evidence.clues.stuck_cache) report.memory.need_is = NeedIs::at_least;
  }
  report.summary = summarize(report, evidence, plan);
  report.advice = advise(report, evidence.clues);
  if (report.advice && asked_too_little(report.verdict)) {
    report.hold = Hold{.reason = report.summary + " " + report.advice->text};
  }
  return report;
}

Ending ending_of(const Report& report) {
  if (report.verdict == Verdict::exited) return {false, report.job.exit_code.value_or(0)};
  if (report.verdict == Verdict::time_limit) return {false, status_time_limit};
  return {true, report.verdict == Verdict::signaled ? report.job.signal.value_or(SIGKILL) : SIGKILL};
}

}  // namespace cgleash
