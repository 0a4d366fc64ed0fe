// The reports that `show` is given, which may be those of a job's steps, ranks and nodes.
#include <filesystem>

#include "cgleash/advice.hpp"
#include "cgleash/text.hpp"
#include "report/history/whole_job.hpp"
#include "report/read/reports.hpp"
#include "report/show/show.hpp"
#include "report/text/layout.hpp"

namespace cgleash::report {
namespace {

namespace fs = std::filesystem;

// "job.1.json" and so on, for "job.json".
std::vector<std::string> other_ranks(const fs::path& first) {
  std::vector<std::string> paths = list_reports(first.has_parent_path() ? first.parent_path() : ".").paths;
  std::erase_if(paths, [&](const fs::path& path) {
    const std::string name = path.filename();
    const std::string before = first.stem().native() + ".";
    const std::string after = first.extension();
    const bool fits =
        name.size() > before.size() + after.size() && name.starts_with(before) && name.ends_with(after);
    return !fits || !to_integer(name.substr(before.size(), name.size() - before.size() - after.size()));
  });
  return paths;
}

std::string rank_name(const JobRun& run) {
  const JobPart& part = *run.part;
  return fmt::format("rank {}{}{}", part.rank.value_or(0),
                     part.step ? fmt::format(" of step {}", *part.step) : "",
                     run.nodes > 1 ? " on " + clip(run.host, 40) : "");
}

// Of the step that had the largest rank.
std::string unevenness(const std::vector<JobRun>& runs) {
  const auto size = [](const JobRun* run) { return run->part->own_need.value_or(Bytes{}); };
  std::vector<const JobRun*> ranks;
  for (const JobRun& run : runs) {
    if (run.part->rank && run.part->own_need && run.part->tasks > 1) ranks.push_back(&run);
  }
  if (ranks.empty()) return "";
  const JobRun* largest = *std::ranges::max_element(ranks, {}, size);
  std::erase_if(ranks, [&](const JobRun* run) { return run->part->step != largest->part->step; });
  const JobRun* smallest = *std::ranges::min_element(ranks, {}, size);
  Bytes sum;
  for (const JobRun* run : ranks) sum += size(run);
  if (ranks.size() < 2 || sum == Bytes{}) return "";
  return fmt::format("{} held the most, {}, which is {:.1f} times the mean of {}; rank {} held the least, {}",
                     rank_name(*largest), size_text(size(largest)),
                     ratio(size(largest), sum / std::ssize(ranks)), count_of(ranks.size(), "rank"),
                     smallest->part->rank.value_or(0), size_text(size(smallest)));
}

std::string describe_job(const std::vector<JobRun>& runs, const JobRun& whole) {
  std::string text;
  const auto add = [&](std::string_view label, const std::string& line) {
    if (!line.empty()) text += paragraph(line, fmt::format("  {:12}", label));
  };
  const int measured = nodes_measured(runs);
  add("reports", fmt::format("{}, from {} of {}", runs.size(), measured,
                             count_of(static_cast<std::size_t>(std::max(whole.nodes, measured)), "node")));
  add("verdict", std::string(name(whole.verdict)) + (whole.failed ? ", and it failed" : ""));
  if (whole.need) {
    add("need", in_words(*whole.need) + (whole.part->is_allocation ? "" : ", for one rank") +
                    (measured > 1 ? "; the worst node is " + clip(whole.host, 40) : ""));
  }
  add("ranks", unevenness(runs));
  const JobRun& first = most_telling(runs);
  if (first.part->rank && first.wall && !has_succeeded(first)) {
    add("died first", fmt::format("{}, after {}: {}", rank_name(first), duration(*first.wall),
                                  first.failed ? "it failed" : name(first.verdict)));
  }
  if (first.is_one_step && asked_too_little(first.verdict) && first.advised) {
    add("its step", "has a limit of its own; give srun " + as_option(*first.advised, first.option));
  }
  return text;
}

std::optional<Advice> advice_for(const JobRun& whole) {
  if (!whole.advised || !whole.tells_of_need()) return std::nullopt;
  const Bytes request = *whole.advised;
  const std::string typed =
      whole.option.empty() ? human(request) : as_option(request, whole.option, whole.units);
  const char* verb = whole.need->is == NeedIs::more_than ? "Try"
                     : request == whole.requested        ? "Keep"
                                                         : "Ask for";
  return Advice{
      request,
      fmt::format("{} {}, going by all of these reports.{}", verb, typed,
                  whole.is_part_of_script ? " They cover the job only while their commands ran." : "")};
}

}  // namespace

JobReports read_job_reports(const std::vector<std::string>& paths) {
  ReportFiles files = find_reports(paths);
  if (!files.problems.empty()) throw Failure("{}", files.problems.front());
  if (files.paths.empty()) throw Failure("found no report in {}.", in_quotes(paths.front()));
  JobReports job{files.paths.front(), load_report(files.paths.front())};
  std::vector<JobRun> runs{run_of(job.report)};
  const bool is_alone = files.paths.size() == 1;
  if (is_alone && !runs.front().part) return job;
  if (is_alone && job.report.job.rank == 0 && job.path != "-") {
    for (std::string& path : other_ranks(job.path)) files.paths.push_back(std::move(path));
  }
  std::vector<std::string> used{job.path};
  for (auto path = files.paths.begin() + 1; path != files.paths.end(); ++path) {
    JobRun run = run_of(load_report(*path));
    const bool is_same_job = run.part && runs.front().part && run.part->job == runs.front().part->job;
    if (!is_same_job && !is_alone) {
      throw Failure("{} and {} are not parts of one job. Show each by itself, or use summary.",
                    in_quotes(job.path), in_quotes(*path));
    }
    if (!is_same_job) continue;  // An earlier job with more ranks has left it.
    runs.push_back(std::move(run));
    used.push_back(*path);
  }
  const JobRun* shown = &most_telling(runs);
  const auto script = std::ranges::find_if(runs, [](const JobRun& run) { return run.part->whole_script; });
  if (has_succeeded(*shown)) {
    shown = script != runs.end() ? &*script : runs.data();
  }
  if (shown != runs.data()) {
    job.path = used.at(static_cast<std::size_t>(shown - runs.data()));
    job.report = load_report(job.path);
  }
  const JobRun whole = merge_parts(runs);
  const bool has_others = runs.size() > 1 || whole.nodes > 1 || (whole.part->rank && whole.part->tasks > 1);
  if (has_others) job.whole_job = describe_job(runs, whole);
  if (runs.size() > 1) job.report.advice = advice_for(whole);
  return job;
}

}  // namespace cgleash::report
