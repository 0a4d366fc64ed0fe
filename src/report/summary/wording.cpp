// What the table and the page both say of a summary.
#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>

#include "report/summary/summary_output.hpp"
#include "report/text/layout.hpp"

namespace cgleash::report {

UsageUnit UsageUnit::for_figure(double gib_hours) {
  if (gib_hours == 0 || gib_hours >= 1) return {"GiB-h", 1};
  return gib_hours * 1024 >= 1 ? UsageUnit{"MiB-h", 1024} : UsageUnit{"MiB-s", 1024.0 * 3600};
}

UsageUnit UsageUnit::for_groups(const Summary& summary, bool with_lost) {
  double most = 0;
  for (const Group& group : summary.groups) {
    most = std::max(
        {most, group.unused_gib_hours.value_or(0), with_lost ? group.lost_gib_hours().value_or(0) : 0});
  }
  return for_figure(most);
}

std::string UsageUnit::number(std::optional<double> gib_hours) const {
  if (!gib_hours) return "-";
  const double figure = *gib_hours * in_gib_hour;
  const int decimals = figure > 0 && figure < 1 ? 1 - static_cast<int>(std::floor(std::log10(figure))) : 1;
  return fmt::format("{:.{}f}", figure, std::min(decimals, 12));
}

std::string UsageUnit::text(std::optional<double> gib_hours) const {
  if (!gib_hours) return "-";
  if (*gib_hours == 0) return "0";
  const auto whole = static_cast<std::size_t>(std::llround(*gib_hours * in_gib_hour));
  return fmt::format("{} {}", whole >= 100 ? with_commas(whole) : number(gib_hours), name);
}

std::string usage_text(std::optional<double> gib_hours) {
  const double figure = gib_hours.value_or(0);
  return figure >= 1e6 ? fmt::format("{:.1f} million GiB-h", figure / 1e6)
                       : UsageUnit::for_figure(figure).text(gib_hours);
}

std::string peak_step_text(const Group& group) {
  constexpr double all_along = 0.9;
  if (group.peak_step.empty()) return "-";
  const bool is_brief = group.peak_step_share < all_along;
  return clip_name(group.peak_step, 48) +
         (is_brief ? " (" + percent_text(group.peak_step_share) + " of the run)" : "");
}

std::string group_text(std::string_view name, std::size_t most) {
  return name.empty() ? "(unknown)" : clip_name(name, most);
}

std::string undated_note(const Summary& summary) {
  return fmt::format("--since left out {} with no date.", count_of(summary.undated, "job"));
}

std::string gaps_note(const Summary& summary) {
  return fmt::format("The records of {} cannot lower a request: {}.", count_of(summary.jobs_with_gaps, "job"),
                     fmt::join(summary.gaps, "; "));
}

std::vector<std::string> caveats(const Summary& summary) {
  std::vector<std::string> notes;
  const auto jobs = [](std::size_t count) { return count_of(count, "job"); };
  const auto is_bound = [](const Group& group) { return group.highest && is_lower_bound(group.highest->is); };
  if (std::ranges::any_of(summary.groups, is_bound)) {
    notes.emplace_back(
        "> and >= mark lower bounds: some jobs failed, met a limit or held memory that could not be seen. "
        "What they need is unknown, so the request shown for them is only the next one to try.");
  }
  if (summary.by_scheduler != 0) {
    notes.push_back(fmt::format(
        "The figures of {} are sampled by a scheduler: they may miss a short peak, or include file cache. "
        "A scheduler blames the request for any kill for memory, even when the machine ran out.",
        jobs(summary.by_scheduler)));
  }
  if (!summary.gaps.empty()) notes.push_back(gaps_note(summary));
  if (summary.unmeasured != 0) {
    notes.push_back(
        fmt::format("No figure of the need for {}.{}", jobs(summary.unmeasured),
                    summary.by_scheduler == 0
                        ? ""
                        : " A scheduler has none for very short jobs, and gives none under \"sacct -X\"."));
  }
  const auto lacks_request = [](const Group& group) {
    return group.highest && !group.unused_gib_hours && !is_lower_bound(group.highest->is);
  };
  if (summary.by_scheduler != 0 && std::ranges::any_of(summary.groups, lacks_request)) {
    notes.emplace_back(
        "Unused memory is known only where the history has the request and the run time: "
        "ReqMem and Elapsed for sacct, memory and realtime in Nextflow's trace.fields.");
  }
  if (summary.all.unexplained_kills != 0) {
    notes.push_back(
        fmt::format("{} died by SIGKILL. That is often for memory, but the history does not say, so "
                    "it is not counted as a kill for memory. The request of such a job is not lowered.",
                    jobs(summary.all.unexplained_kills)));
  }
  if (summary.undated != 0) notes.push_back(undated_note(summary));
  return notes;
}

}  // namespace cgleash::report
