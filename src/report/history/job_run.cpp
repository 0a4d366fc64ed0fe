#include "report/history/job_run.hpp"

#include <algorithm>

#include "cgleash/advice.hpp"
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

}  // namespace

void JobRun::set_sample(std::optional<Bytes> highest, bool is_whole, Seconds interval) {
  if (!highest || *highest == Bytes{}) return;
  const bool whole = is_whole && !failed && ended_itself(verdict);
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
             .host = job.host.value_or(""),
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
  return run;
}

}  // namespace cgleash::report
