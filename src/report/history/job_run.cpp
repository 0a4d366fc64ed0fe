#include "report/history/job_run.hpp"

#include <fmt/ranges.h>

#include <algorithm>

#include "cgleash/advice.hpp"
#include "cgleash/text.hpp"
#include "report/read/steps.hpp"
#include "site/verdicts.hpp"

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
  // Most of the allocation's need may be that of other steps and ranks.
  if (report.memory.need.value_or(Bytes{}) * 2 < allocation.need && report.job.tasks.value_or(1) == 1) {
    run.peak_step = "";
  }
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

Covers covered_by(const JobRun& run) {
  if (!ended_itself(run.verdict)) {
    return met_other_limit(run.verdict) ? Covers::until_failure : Covers::a_moment;
  }
  if (run.failed) return Covers::until_failure;
  return run.gap.empty() ? Covers::all : Covers::a_part;
}

}  // namespace

void JobRun::set_watched() {
  if (!need) return;
  const Bytes figure = need->bytes + mapped;
  const Bytes advice = advised.value_or(Bytes{});
  bounds = Bounds{figure, figure, advice, covered_by(*this), false, !gap.empty()};
  // A report has no field for a job that crawled or ran Java. Its advice is then more than its figures give.
  const bool advised_more = tells_of_need() && advice > request_for_need(need->bytes, mapped);
  if (!is_lower_bound(need->is) && bounds->covers == Covers::all) {
    if (!advised_more) bounds->least_request = {};
  } else if (asked_too_little(verdict) || (advised_more && advice > requested.value_or(unlimited))) {
    bounds->covers = Covers::until_limit;
    bounds->low = bounds->high =
        need->is == NeedIs::more_than ? need->bytes : std::max(need->bytes, requested.value_or(Bytes{}));
  } else if (bounds->covers == Covers::all || bounds->covers == Covers::a_part) {
    bounds->covers = Covers::a_part;
  } else {
    bounds->least_request = {};
  }
}

void JobRun::set_reading(const Reading& reading) {
  if (unexplained_kill && gap.empty()) gap = "a run died by SIGKILL, which is often for memory";
  Bytes figure = reading.need.value_or(Bytes{});
  if (figure == Bytes{} && gap.empty()) return;
  // Peaks that add up to more than the request did not all come at once.
  const Bytes request = requested.value_or(unlimited);
  figure = std::min(figure, std::max(request, reading.largest_part));
  bounds = Bounds{.low = figure,
                  .high = std::max(figure, std::min(reading.at_most, request)),
                  .covers = covered_by(*this),
                  .may_overstate = may_count_cache || reading.largest_part < unlimited,
                  .has_gap = !gap.empty()};
  const bool is_whole = bounds->covers == Covers::all;
  if (figure > Bytes{}) need = Need{figure, is_whole ? NeedIs::sampled : NeedIs::at_least};
  // A shorter run may have been sampled only as it started.
  if (is_whole && wall.value_or(reading.interval) < reading.interval) bounds->covers = Covers::a_moment;
}

void JobRun::set_killed(std::optional<Bytes> limit, std::optional<Bytes> highest) {
  verdict = Verdict::memory_limit;
  failed = false;
  if (!limit && !requested && gap.empty()) gap = "the limit that killed a run is not recorded";
  // A sample above the limit may hold cache, so it proves no more.
  const Bytes sample = highest.value_or(Bytes{});
  const Bytes passed = limit.value_or(sample);
  if (passed > Bytes{}) need = Need{passed, limit ? NeedIs::more_than : NeedIs::at_least};
  bounds = Bounds{.low = passed,
                  .high = std::max(passed, sample),
                  .covers = Covers::until_limit,
                  .has_gap = !gap.empty()};
}

std::string JobRun::identity_of_attempt() const {
  return fmt::format("{} {}", identity, wall.value_or(Seconds{}).count());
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
             .array_task = job.array_task.value_or(""),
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
  for (const std::string& word : job.command) {
    run.arguments = run.arguments * 31 + std::hash<std::string>()(word);
  }
  run.lost_process = ended_itself(report.verdict) && report.memory.oom_killed == true;
  const auto& outer = report.limits.outer;
  run.met_users_limit = report.verdict == Verdict::outer_limit && outer &&
                        (outer->is_of_a_run() || report.summary.starts_with("Ended to make room"));
  run.has_advice = report.advice.has_value();
  if (const auto steps = peak_steps(report); steps && steps->is_sure) {
    run.peak_step = fmt::format("{}", fmt::join(steps->names, " and "));
    run.peak_step_share = steps->share_of_run;
  }
  if (run.need) run.advised = request_for(report, *run.need);
  if (job.user_cpu && job.system_cpu) run.cpu = *job.user_cpu + *job.system_cpu;
  if (report.allocation) take_allocation(report, *report.allocation, run);
  if (job.id && (report.allocation || (job.rank && job.tasks > 1))) run.part = part_of(report);
  if (report.allocation) run.nodes = std::max(job.nodes.value_or(1), 1);
  run.set_watched();
  return run;
}

}  // namespace cgleash::report
