#include "launcher/judge/evidence.hpp"

namespace cgleash {
namespace {

std::string in_words(const Step& step) {
  const std::string workers = step.processes > 1 ? fmt::format(" in {} processes", step.processes) : "";
  return fmt::format("{} ({}{})", printable(step.name), human(step.bytes), workers);
}

// `when` is empty, or starts with a blank.
std::string largest_step(const Step& step, std::string_view when, const Step& next = {}) {
  if (step.bytes < mebibytes(1)) return "";  // The shell that waited for it did not fill the limit.
  return fmt::format(" Largest {}{}: {}{}.", step.processes > 1 ? "program" : "process", when, in_words(step),
                     next.bytes * 4 >= step.bytes ? ", then " + in_words(next) : "");
}

// For a job that memory did not end.
std::string harm_by_memory(const Report& report, const Evidence& evidence) {
  const MemoryFacts& memory = report.memory;
  const int lost = report.job.lost_processes.value_or(0);
  const std::string who = evidence.allocation.ran_out_at ? " Its allocation" : " It";
  std::string text = memory.oom_killed == true ? who + " lost a process for lack of memory." : "";
  if (lost > 1) text = fmt::format("{} lost {} processes for lack of memory.", who, lost);
  text += largest_step(evidence.programs.at_kill, " at the last look before that");
  if (evidence.fate.lost_at_own_limit && report.limits.hard) {
    text += fmt::format(" To lose none, it needs more than its limit of {}.", human(*report.limits.hard));
  }
  const double stalled = memory.stalled.value_or(Seconds{}).count();
  if (stalled > 0) text += fmt::format(" It was stalled for {:.0f} s.", stalled);
  return text;
}

std::string of_size(std::optional<Bytes> size) { return size ? " of " + human(*size) : ""; }

std::string outer_limit(const OuterLimit& outer) {
  // Only a container's root has a limit.
  if (outer.cgroup == "/") return fmt::format("the limit{} on this container", of_size(outer.bytes));
  return fmt::format("the limit{} on {}", of_size(outer.bytes),
                     outer.cgroup ? printable(*outer.cgroup) : "a cgroup outside this container");
}

std::string what_filled_it(const Evidence& evidence) {
  const MemoryFigures& all = evidence.allocation.memory.need ? evidence.allocation.memory : evidence.memory;
  std::string text;
  if (const auto cache = evidence.memory.clues.stuck_cache) {
    text += fmt::format(" Unwritten file cache held {}, and could not be freed in time.", human(*cache));
  }
  if (all.shared && all.need && *all.shared * 2 >= *all.need && *all.shared >= mebibytes(1)) {
    text += fmt::format(" Files in tmpfs (such as /dev/shm) or shared memory held {}.", human(*all.shared));
  }
  // A victim may have lived between two looks.
  const Step& step = evidence.programs.step;
  const bool is_most = (step.bytes + evidence.programs.next.bytes) * 2 >= evidence.memory.recent_need;
  return text + largest_step(step, is_most ? "" : " at the last look", evidence.programs.next);
}

std::string not_the_request(const Report& report) {
  const auto asked = report.limits.requested;
  const std::string of_asked = asked ? fmt::format(" of the {} that it asked for", human(*asked)) : "";
  const auto need = report.memory.need;
  return (need ? fmt::format(" It used {}{}.", human(*need), of_asked) : "") +
         " A larger request would not help.";
}

// For a job that was ended at its own limit, or at the end of its loan.
std::string why_no_more(const Evidence& evidence) {
  const LoanFacts& loan = evidence.loan;
  if (!evidence.limits.borrow) return "";
  if (loan.borrowed > Bytes{}) {
    return fmt::format(" It had also borrowed {}{}.", human(loan.borrowed),
                       loan.is_capped ? ", all that it may" : "");
  }
  if (evidence.limits.borrow == Bytes{}) return " There was no room above that to borrow.";
  return loan.was_asked_for && loan.lent == Bytes{}
             ? " No memory was spare for it to borrow."
             : " It reached that limit before cgleash could lend it more.";
}

std::string cut_short(const Report& report, Cause cause, const Evidence& evidence, const Plan& plan) {
  const std::string& derivation = plan.derivation;
  const auto& outer = report.limits.outer;
  const std::string limit = describe({cause, outer}, evidence.limits);
  const std::string own_limit = derivation.empty() ? limit : fmt::format("{} ({})", limit, derivation);
  const std::string filled = what_filled_it(evidence);
  const double stalled = report.memory.stalled.value_or(Seconds{}).count();
  switch (cause) {
    case Cause::own_limit:
    case Cause::scheduler_limit:
    case Cause::polled_limit:
      return fmt::format("Killed at {}.{}{}", own_limit, why_no_more(evidence), filled);
    case Cause::allocation_limit:
      return fmt::format("Ended at {}, where the kernel killed a process of its allocation.", own_limit);
    case Cause::scheduler_time: return "Ended at its time limit in Slurm." + harm_by_memory(report, evidence);
    case Cause::recall:
      return fmt::format("Ended by a recall: it had borrowed {} above {}, and {}.{}",
                         human(evidence.loan.borrowed), own_limit,
                         describe_shortage({evidence.loan.shortage, outer}), filled);
    case Cause::unkillable:
      return fmt::format("Ended at {}, where the kernel could kill none of its processes.{}", own_limit,
                         filled);
    case Cause::inner_limit: return fmt::format("Killed at {}, not at the limit that cgleash set.", limit);
    case Cause::outer_limit:
      if (outer && plan.slurms_cgroup && is_within(outer->cgroup.value_or(""), *plan.slurms_cgroup)) {
        return fmt::format("Killed at {}, which is below --memory. Ask Slurm for more.", limit);
      }
      return fmt::format("Killed at {}, which is not the job's own.{}", limit, not_the_request(report));
    case Cause::machine: return "Killed because the machine ran out of memory." + not_the_request(report);
    case Cause::hidden_limit_or_machine:
      return fmt::format(
          "Killed for lack of memory outside the job: at {}a limit that cannot be seen from here, or because "
          "the machine ran out.{}",
          outer ? outer_limit(*outer) + ", at " : "", not_the_request(report));
    case Cause::budget: return "Ended to make room in a full budget." + not_the_request(report);
    case Cause::soft_limit: return fmt::format("Stopped at {}.{}", limit, filled);
    case Cause::stall:
      return fmt::format("Ended after thrashing for {:.0f} s just below {}.{}", stalled, own_limit, filled);
    case Cause::outer_stall:
      return fmt::format("Ended after stalling for {:.0f} s under {}, which is not the job's own.{}", stalled,
                         limit, not_the_request(report));
    case Cause::wall_time:
    case Cause::cpu_time:
    case Cause::process_limit:
      return fmt::format("Ended at {}.{}", describe(cause, plan), harm_by_memory(report, evidence));
    case Cause::launcher_killed: break;
  }
  const char* ended = evidence.fate.has_survivors
                          ? "the main process was ended too. The others were left running"
                          : "the job was ended too";
  if (report.memory.oom_killed.value_or(false)) {
    return fmt::format(
        "cgleash itself was killed, so {}. The kernel had killed a process for lack of memory.", ended);
  }
  return fmt::format("cgleash itself was killed, for no cause that the memory counters show, so {}.", ended);
}

// One or two sentences for the job's owner.
std::string summarize(const Report& report, const Evidence& evidence, const Plan& plan) {
  if (evidence.fate.cause) return cut_short(report, *evidence.fate.cause, evidence, plan);
  if (report.verdict == Verdict::running && evidence.limits.near_group_kill) {
    return fmt::format(
        "The job had reached {}, close to {}. A kill there ends cgleash too, so if the job is gone, that "
        "limit probably ended it.",
        human(report.memory.need.value_or(Bytes{})), outer_limit(report.limits.outer.value_or(OuterLimit{})));
  }
  if (report.verdict == Verdict::running) {
    const std::string told = evidence.fate.is_overdue ? " at its time limit in Slurm" : "";
    return "The job has not ended, or cgleash was killed before it could say so." +
           (evidence.fate.was_told_to_end ? " It was sent SIGTERM" + told + "." : "");
  }
  if (report.verdict == Verdict::lost) {
    return "Killed by SIGKILL. The memory counters could not be read, so the cause is unknown.";
  }
  const JobFacts& job = report.job;
  std::string text = job.signal ? fmt::format("Ended by {}, not by a memory limit.", signal_name(*job.signal))
                                : fmt::format("Exited with status {}.", job.exit_code.value_or(0));
  if (evidence.loan.borrowed > Bytes{}) {
    text += fmt::format(" It borrowed {} above its limit{}.", human(evidence.loan.borrowed),
                        of_size(report.limits.hard));
  }
  if (std::ranges::count(report.events, "recall", &Event::name) > 0) text += " The loan was recalled.";
  return text + harm_by_memory(report, evidence);
}

NeedIs need_is(const Report& report, const MemoryFigures& figures, bool is_partial) {
  if (figures.clues.stuck_cache) return NeedIs::at_least;
  return classify_need(report, is_partial ? NeedIs::at_least : figures.need_is);
}

// Adds the allocation to the report. The advice is that for one job which is all of it.
void advise_allocation(Report& report, const Plan& plan, const AllocationFigures& all, Clues clues) {
  const Bytes need = std::max(all.memory.need, report.memory.need).value_or(Bytes{});
  static_cast<Pressure&>(clues) = all.memory.clues;
  clues.growth = clues.growth > 0.1 ? 1 : 0;  // Ranks look at different moments, and should give one answer.
  clues.beside_runtime = need - report.memory.need.value_or(Bytes{});
  Report whole = report;
  if (all.ran_out_at && report.verdict != Verdict::running) whole.verdict = Verdict::memory_limit;
  whole.memory.need = need;
  whole.memory.need_is = need_is(whole, all.memory, !clues.unseen_work.empty());
  whole.memory.mapped = std::max(all.memory.mapped, report.memory.mapped);
  report.advice = advise(whole, clues);
  const bool is_script = std::ranges::any_of(plan.command, is_batch_script);
  report.allocation = {need, *whole.memory.need_is, {}, all.cpu, {}, clues.units, is_script};
  if (!clues.option.empty()) report.allocation->option = clues.option;
  if (!report.advice) return;
  report.allocation->fitting = report.advice->request;
  if (plan.job.nodes > 1 && plan.shared_with) {
    clues.unseen_work = *plan.shared_with;
    whole.memory.need_is = NeedIs::at_least;
    report.advice = advise(whole, clues).value_or(*report.advice);
  }
  const bool is_step = plan.job.step && plan.source == "Slurm's limit" && clues.option == "--mem";
  report.advice->text += is_script ? " That covers all of the job on this node."
                         : is_step ? " That covers only this step, so give it to srun."
                                   : " That covers the job on this node only while this command ran.";
}

}  // namespace

std::string describe(const Finding& finding, const JobLimits& limits) {
  const OuterLimit outer = finding.outer.value_or(OuterLimit{});
  switch (finding.cause) {
    case Cause::allocation_limit:
    case Cause::scheduler_limit: return "its memory limit" + of_size(outer.bytes);
    case Cause::inner_limit: return "a limit that the job set up itself";
    case Cause::outer_limit:
    case Cause::outer_stall: return outer_limit(outer);
    case Cause::machine: return "the end of the machine's memory";
    case Cause::hidden_limit_or_machine: return "a hidden outer limit or the end of the machine's memory";
    case Cause::launcher_killed: return "a limit that cannot be told";
    case Cause::soft_limit: return "its soft limit" + of_size(limits.soft);
    default: return "its memory limit" + of_size(limits.hard);
  }
}

std::string describe(Cause limit, const Plan& plan) {
  if (limit == Cause::process_limit) {
    const int most = plan.processes.value_or(0);
    return fmt::format("its limit of {} {} (--processes)", most,
                       most == 1 ? "process or thread" : "processes and threads");
  }
  const std::string time =
      duration((limit == Cause::cpu_time ? plan.cpu_time : plan.time).value_or(Seconds{}));
  if (limit == Cause::cpu_time) return fmt::format("its CPU time limit of {} (--cpu-time)", time);
  return fmt::format("its time limit of {} (--time)", time);
}

std::string describe_shortage(const Finding& finding) {
  if (finding.cause == Cause::machine) return "the machine ran short of spare memory";
  if (finding.cause == Cause::hidden_limit_or_machine) return "memory ran out outside the job";
  return "spare memory ran short under " + outer_limit(finding.outer.value_or(OuterLimit{}));
}

Verdict verdict_of(const Fate& fate) {
  if (!fate.cause) {
    if (fate.exit_code) return Verdict::exited;
    if (!fate.signal) return Verdict::running;
    return fate.counters_unreadable && fate.signal == SIGKILL ? Verdict::lost : Verdict::signaled;
  }
  switch (*fate.cause) {
    case Cause::inner_limit: return Verdict::inner_limit;
    case Cause::outer_limit:
    case Cause::budget:
    case Cause::outer_stall: return Verdict::outer_limit;
    case Cause::machine: return Verdict::host_memory;
    case Cause::hidden_limit_or_machine: return Verdict::outside_memory;
    case Cause::soft_limit: return Verdict::soft_limit;
    case Cause::stall: return Verdict::stalled;
    case Cause::scheduler_time:
    case Cause::wall_time:
    case Cause::cpu_time: return Verdict::time_limit;
    case Cause::process_limit: return Verdict::process_limit;
    case Cause::launcher_killed: return Verdict::lost;
    default: return Verdict::memory_limit;
  }
}

Report judge_not_started(const Plan& plan, const Evidence& evidence, std::string why) {
  const LimitFacts& limits = evidence.limits;
  Report report{
      .verdict = Verdict::not_started, .summary = std::move(why), .job = plan.job, .events = evidence.events};
  report.limits = {limits.enforcement, evidence.cgroup, std::nullopt, plan.requested, limits.hard,
                   limits.borrow,      limits.soft,     limits.swap,  limits.protect};
  report.limits.outer = evidence.outer;
  report.limits.changed_by_job = limits.were_changed;
  report.job.command = plan.command;
  // Unless all of their tasks are measured, nothing tells which of the CPUs are this command's.
  if (plan.job.tasks.value_or(1) > 1 && !evidence.allocation.memory.need) report.job.requested_cpus.reset();
  if (plan.requested) report.limits.source = plan.source;
  for (const Warning& warning : evidence.warnings) report.warnings.push_back(warning.text);
  return report;
}

Report judge(const Plan& plan, const Evidence& evidence) {
  const auto& [limits, fate, figures, work, loan, cgroup, outer, programs, unseen, events, said, all] =
      evidence;
  Report report = judge_not_started(plan, evidence, "");
  report.verdict = verdict_of(fate);
  JobFacts& job = report.job;
  job.wall = fate.wall;
  job.exit_code = fate.exit_code;
  job.signal = fate.signal;
  job.leftover_processes = fate.leftover_processes;
  job.killed_processes = fate.killed_processes;
  // After the supervisor, the front reaps, and is also handed processes that are not the job's.
  if (fate.main_ended() && !fate.supervisor_killed) {
    job.user_cpu = work.cpu.user;
    job.system_cpu = work.cpu.system;
    if (work.io) std::tie(job.read, job.written) = std::pair(work.io->read, work.io->written);
  }
  job.most_processes = work.most_tasks;
  if (work.most_tasks) job.most_processes_exact = work.most_tasks_is_exact && !fate.supervisor_killed;
  if (plan.enforce != Enforce::off) report.limits.wall = plan.time;
  if (limits.enforcement != Enforcement::none) {
    report.limits.cpu = plan.cpu_time;
    report.limits.processes = plan.processes;
  }
  MemoryFacts& memory = report.memory = {figures.need,     {},
                                         figures.mapped,   {},
                                         figures.peak,     figures.shared,
                                         fate.oom_killed,  fate.stalled,
                                         programs.largest, programs.table};
  if (fate.may_have_lost_process && fate.oom_killed != true) memory.oom_killed.reset();
  if (memory.oom_killed) job.lost_processes = fate.lost_processes;
  if (figures.need) {
    if (limits.borrow) memory.borrowed = loan.borrowed;
    const bool is_partial = !unseen.empty() || fate.may_have_lost_process;
    memory.need_is = need_is(report, figures, is_partial);
    // The command may have had little to do with that.
    if (fate.cause == Cause::allocation_limit) memory.need_is = NeedIs::at_least;
  }
  report.summary = summarize(report, evidence, plan);
  Clues clues = figures.clues;
  clues.unseen_work = unseen;
  clues.soft_limit_is_fixed = !plan.soft_is_share;
  const Allocation allocation = plan.allocation.value_or(Allocation{});
  clues.option = allocation.option;
  clues.units = allocation.units;
  if (all.memory.need) advise_allocation(report, plan, all, clues);
  if (!all.memory.need) report.advice = advise(report, clues);
  if (clues.option.empty() && (plan.source == "--memory" || !plan.in_batch)) clues.option = "--memory";
  if (report.advice && !clues.option.empty()) {
    report.advice->option = as_option(report.advice->request, clues.option, clues.units);
  }
  if (report.advice && asked_too_little(report.verdict)) {
    report.hold = Hold{.reason = report.summary + " " + report.advice->text};
  }
  return report;
}

}  // namespace cgleash
