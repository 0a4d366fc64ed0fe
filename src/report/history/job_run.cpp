#include "report/history/job_run.hpp"

#include <algorithm>

#include "cgleash/advice.hpp"
#include "cgleash/text.hpp"
#include "report/history/command_name.hpp"

namespace cgleash::report {
namespace {

// The launcher's own advice knows more than the figures, but in older reports it may be unsafe.
Bytes request_for(const Report& report, Need need) {
  const auto advice = report.memory.need_is && report.advice ? report.advice : advise(report);
  const Bytes fitting = request_for_need(need.bytes, report.memory.mapped.value_or(Bytes{}));
  if (!advice) return std::max(fitting, report.limits.requested.value_or(Bytes{}));
  return need.is == NeedIs::more_than ? advice->request : std::max(advice->request, fitting);
}

// The request is the allocation's, so its figures take the place of the command's.
void take_allocation(const Report& report, const AllocationFacts& allocation, JobRun& run) {
  run.need = allocation_need_of(report);
  run.mapped = {};  // The fitting request has room for them.
  run.advised = allocation.fitting.value_or(
      std::max(request_for_need(run.need->bytes), run.requested.value_or(Bytes{})));
  if (!is_lower_bound(run.need->is)) run.advised = std::max(*run.advised, request_for_need(run.need->bytes));
  if (has_word("--mem --mem-per-cpu --mem-per-gpu", allocation.option.value_or(""))) {
    run.option = *allocation.option;
  }
  run.is_one_step = report.job.step && report.limits.source == "Slurm's limit" && run.option == "--mem";
  run.units = std::max(allocation.units, 1);
  if (allocation.cpu || report.job.tasks.value_or(1) > 1) run.cpu = allocation.cpu;
  if (allocation.whole_script && report.job.name) run.command = *report.job.name;
}

JobPart part_of(const Report& report) {
  const JobFacts& job = report.job;
  const auto is_kill = [](const Event& event) { return event.name.ends_with("-kill"); };
  // A job that is requeued keeps its id, and so does a job of another cluster.
  return {
      .job = fmt::format("{} {} {}", job.id.value_or(""), job.allocated.value_or(""), job.user.value_or("")),
      .step = job.step,
      .rank = job.rank,
      .tasks = job.tasks.value_or(1),
      .is_allocation = report.allocation.has_value(),
      .whole_script = report.allocation && report.allocation->whole_script,
      .was_victim = std::ranges::any_of(report.events, is_kill),
      .own_need = report.memory.need};
}

}  // namespace

void JobRun::set_reading(const Reading& reading) {
  const auto [highest, largest_part, at_most, interval] = reading;
  if (!highest || *highest == Bytes{}) return;
  const bool whole = gap.empty() && !failed && ended_itself(verdict);
  need = Need{*highest, whole ? NeedIs::sampled : NeedIs::at_least};
  const Bytes fitting = request_for_need(*highest);
  if (requested && fitting > *requested) {
    // Cache fills any limit, so a full one is no reason to raise it.
    advised = *highest > *requested ? fitting : requested;
  } else if (!whole) {
    advised = requested;
  } else if (wall.value_or(interval) >= interval) {
    advised = fitting;  // A shorter run may have been sampled only as it started.
  }
}

void JobRun::set_killed(std::optional<Bytes> limit, std::optional<Bytes> highest) {
  verdict = Verdict::memory_limit;
  failed = false;
  if (limit) {
    // A sample above the limit may hold cache, so it proves no more.
    need = Need{*limit, NeedIs::more_than};
    advised = std::max({request_above_limit(*limit), request_for_need(highest.value_or(Bytes{})),
                        requested.value_or(Bytes{})});
  } else if (highest && *highest > Bytes{}) {
    need = Need{*highest, NeedIs::at_least};
  }
}

std::optional<Moment> JobRun::end() const {
  if (!started || *started < earliest_moment) return std::nullopt;
  return *started + wall.value_or(Seconds{});
}

std::optional<double> JobRun::gib_hours(std::optional<Bytes> size) const {
  if (!size || !wall) return std::nullopt;
  return gib_hours_of(*size, *wall) * nodes;
}

JobRun run_of(const Report& report) {
  const JobFacts& job = report.job;
  JobRun run{.id = job.id.value_or(""),
             .command = command_name(job.command),
             .label = job.label.value_or(""),
             .user = job.user.value_or(""),
             .host = job.node.value_or(job.host.value_or("")),
             .group = job.account.value_or(""),
             .verdict = report.verdict,
             .failed = !is_news(report) && job.exit_code != 0,
             .need = need_of(report),
             .mapped = report.memory.mapped.value_or(Bytes{}),
             .requested = report.limits.requested,
             .input = job.input,
             .started = read_date(job.started.value_or("")),
             .wall = job.wall,
             .cpus = job.requested_cpus};
  if (run.need) run.advised = request_for(report, *run.need);
  if (job.user_cpu && job.system_cpu) run.cpu = *job.user_cpu + *job.system_cpu;
  if (report.allocation) take_allocation(report, *report.allocation, run);
  if (job.id && (report.allocation || (job.rank && job.tasks > 1))) run.part = part_of(report);
  if (report.allocation) run.nodes = std::max(job.nodes.value_or(1), 1);
  return run;
}

}  // namespace cgleash::report
