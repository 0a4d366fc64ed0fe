#include "report/list/list.hpp"

#include <fmt/ranges.h>

#include <set>
#include <utility>

#include "report/history/whole_job.hpp"

namespace cgleash::report {
namespace {

constexpr std::string_view csv_header =
    "id,verdict,failed,need_bytes,need_is,requested_bytes,advised_bytes,started,wall_seconds,user,host,label,"
    "command,peak_step,file\n";

// As the scheduler's commands take it.
const std::string& id_of(const JobRun& run) { return run.array_task.empty() ? run.id : run.array_task; }

std::string start_of(const JobRun& run) {
  return run.started >= earliest_moment ? utc_text(*run.started) : "";
}

std::optional<Bytes> advice_of(const JobRun& run) { return run.has_advice ? run.advised : std::nullopt; }

std::string verdict_text(const JobRun& run) {
  const char* more = run.failed && run.verdict == Verdict::exited ? ", failed" : "";
  return fmt::format("{}{}", name(run.verdict), run.lost_process ? ", lost a process" : more);
}

Row table_row(const JobRun& run) {
  const auto cell = [](std::string_view text, std::size_t most) {
    return text.empty() ? "-" : clip_name(text, most);
  };
  return {cell(id_of(run), 32),         verdict_text(run),
          need_text(run.need),          size_text(run.requested),
          request_text(advice_of(run)), cell(start_of(run), 20),
          time_text(run.wall),          cell(run.label.empty() ? run.command : run.label, 32),
          cell(run.peak_step, 40),      cell(run.file, 200)};
}

std::string csv_row(const JobRun& run) {
  const auto size = [](std::optional<Bytes> bytes) { return bytes ? std::to_string(bytes->count) : ""; };
  const auto cell = [](std::string_view text) { return text.empty() ? "" : csv_text(text); };
  const Row cells{cell(id_of(run)),
                  std::string(name(run.verdict)),
                  run.verdict == Verdict::running           ? ""
                  : has_succeeded(run) && !run.lost_process ? "false"
                                                            : "true",
                  run.need ? fmt::format("{},{}", run.need->bytes.count, name(run.need->is)) : ",",
                  size(run.requested),
                  size(advice_of(run)),
                  start_of(run),
                  run.wall ? fmt::format("{:.3f}", run.wall->count()) : "",
                  cell(run.user),
                  cell(run.host),
                  cell(run.label),
                  cell(run.command),
                  cell(run.peak_step),
                  cell(run.file)};
  return fmt::format("{}\n", fmt::join(cells, ","));
}

// The task numbers, if all are of one Slurm array: "14_2", or "14_[5-9%2]" for tasks that still wait.
std::optional<std::vector<std::string>> tasks_of_one_array(const std::vector<std::string>& ids) {
  const std::string array = ids.front().substr(0, ids.front().find('_'));
  std::set<std::pair<std::int64_t, std::string>> tasks;
  for (const std::string& id : ids) {
    if (!to_integer(array) || !id.starts_with(array + "_")) return std::nullopt;
    const std::string_view rest = std::string_view(id).substr(array.size() + 1);
    for (const std::string_view task : split(rest.substr(0, rest.find('%')), "[,]")) {
      const auto first = to_integer(task.substr(0, task.find('-')));
      if (!first || task.find_first_not_of("0123456789-:") != std::string_view::npos) return std::nullopt;
      tasks.emplace(*first, task);
    }
  }
  std::vector<std::string> numbers;
  numbers.reserve(tasks.size());
  for (const auto& [first, task] : tasks) numbers.push_back(task);
  return numbers;
}

std::string ids_text(const std::vector<Row>& rows, std::vector<std::string>& notes) {
  std::vector<std::string> ids;
  std::set<std::string_view> seen;
  for (const Row& row : rows) {
    if (seen.insert(row.front()).second) ids.push_back(row.front());
  }
  if (ids.empty()) return "";
  const auto tasks = tasks_of_one_array(ids);
  if (!tasks &&
      std::ranges::any_of(ids, [](const std::string& id) { return tasks_of_one_array({id}).has_value(); })) {
    notes.emplace_back(
        "these are whole ids, which \"sbatch --array\" does not take: the jobs are not all tasks of one "
        "array. "
        "Give one array's reports, or --since.");
  }
  return fmt::format("{}\n", fmt::join(tasks.value_or(ids), ","));
}

// The same for each time that a scheduler has run one job.
std::size_t work_of(const JobRun& run) {
  return std::hash<std::string>()(fmt::format("{}\n{}\n{}", id_of(run), run.label, run.arguments));
}

// These go into a command line, where a forged report must not be able to add a word or an option.
bool is_usable_id(std::string_view id) {
  const std::string lower = lowercase(id);
  const bool is_range = id.find('[') < id.find(',') && id.ends_with(']');
  return !id.empty() && id.front() != '-' && (is_range || id.find(',') == std::string_view::npos) &&
         lower.find_first_not_of("abcdefghijklmnopqrstuvwxyz0123456789_.-+[]%:@,") == std::string::npos;
}

}  // namespace

void JobList::add(const JobRun& run) {
  const Moment started = run.started.value_or(Moment{});
  const std::size_t work = format_ == ListFormat::ids ? work_of(run) : 0;
  last_starts_[work] = std::max(last_starts_[work], started);
  if (!verdicts_.empty() && std::ranges::count(verdicts_, run.verdict) == 0) return;
  const auto end = run.end();
  if (since_ && !end) ++undated_;
  if (since_ && (!end || *end < *since_)) return;
  if (format_ == ListFormat::ids && !is_usable_id(id_of(run))) {
    ++without_id_;
    return;
  }
  const std::string line = format_ == ListFormat::csv ? csv_row(run) : id_of(run);
  lines_.push_back({started, work, format_ == ListFormat::table ? table_row(run) : Row{line}});
}

std::string JobList::text(Palette palette, std::vector<std::string>& notes) && {
  if (undated_ != 0) {
    notes.push_back(fmt::format("--since left out {} with no date.", count_of(undated_, "job")));
  }
  if (without_id_ != 0) {
    notes.push_back(
        fmt::format("left out {} with no id of a scheduler's. The other formats name their files.",
                    count_of(without_id_, "job")));
  }
  std::ranges::stable_sort(lines_, {}, &Line::started);
  std::vector<Row> rows;
  for (Line& line : std::exchange(lines_, {})) {
    // A job that has been run again since goes by that run.
    if (format_ != ListFormat::ids || line.started == last_starts_[line.work]) {
      rows.push_back(std::move(line.cells));
    }
  }
  if (format_ == ListFormat::ids) return ids_text(rows, notes);
  if (format_ == ListFormat::csv) {
    std::string text(csv_header);
    for (const Row& row : rows) text += row.front();
    return text;
  }
  rows.insert(rows.begin(), {"JOB", "VERDICT", "NEED", "REQUEST", "ASK FOR", "STARTED", "TIME", "LABEL",
                             "PEAK STEP", "FILE"});
  std::string alignment = "<<>>><><<<";
  drop_empty_columns(rows, alignment, {"JOB", "PEAK STEP", "ASK FOR"});
  return palette.with_heading(table(rows, alignment));
}

}  // namespace cgleash::report
