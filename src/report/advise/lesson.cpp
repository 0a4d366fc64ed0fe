#include "report/advise/lesson.hpp"

#include <algorithm>

#include "cgleash/advice.hpp"

namespace cgleash::report {

std::optional<Lesson> lesson_of(const JobRun& run) {
  if (!run.need || !run.advised || !run.tells_of_need()) return std::nullopt;
  const auto [need, need_is] = *run.need;
  Lesson lesson{.need = need + run.mapped,
                .least_request = *run.advised,
                .maps_files = run.mapped > need / 16,
                .input = run.input,
                .requested = run.requested,
                .started = run.started.value_or(Moment{}),
                .wall = run.wall.value_or(Seconds{}),
                .option = run.option,
                .units = run.units,
                .is_part_of_script = run.is_part_of_script,
                .is_one_step = run.is_one_step};
  // A report has no field for a job that crawled or ran Java. Its advice is then more than its figures give.
  const bool advised_more = *run.advised > request_for_need(need, run.mapped);
  const bool told_to_raise = advised_more && *run.advised > run.requested.value_or(unlimited);
  // Spare on top of a limit that cache has filled would raise the request with every run.
  const bool filled_limit = run.may_count_cache && *run.advised < request_for_need(need);

  if (!is_lower_bound(need_is) && !filled_limit) {
    if (!advised_more) lesson.least_request = {};
  } else if (asked_too_little(run.verdict) || told_to_raise) {
    lesson.kind = Lesson::Kind::too_little;
    lesson.need = need_is == NeedIs::more_than ? need : std::max(need, run.requested.value_or(need));
  } else if (run.failed) {
    return std::nullopt;
  } else {
    lesson.kind = Lesson::Kind::at_least;
  }
  return lesson;
}

const std::string& label_of(const JobRun& run) { return run.label.empty() ? run.command : run.label; }

}  // namespace cgleash::report
