// The running jobs in each format.
#include <nlohmann/json.hpp>

#include "report/text/metrics.hpp"
#include "report/top/top.hpp"

namespace cgleash::report {
namespace {

using JobRecord = nlohmann::ordered_json;

JobRecord record_of(const LiveJob& job) {
  const auto or_null = [](const auto& value) { return value ? JobRecord(*value) : JobRecord(); };
  const auto size = [](std::optional<Bytes> bytes) { return bytes ? JobRecord(bytes->count) : JobRecord(); };
  return {{"pid", job.pid},
          {"user", job.user},
          {"id", or_null(job.id)},
          {"label", or_null(job.label)},
          {"name", job.step.empty() ? JobRecord() : JobRecord(job.step)},
          {"need_bytes", job.need.count},
          {"highest_need_bytes", job.highest_need.count},
          {"hard_bytes", size(job.hard)},
          {"borrowed_bytes", size(job.borrowed)},
          {"stalled", or_null(job.stalled)},
          {"wall_seconds", std::round(job.wall.count() * 100) / 100}};
}

std::string state_of(const LiveJob& job) {
  const std::string loan = job.borrowed > Bytes{} ? "borrows " + size_text(job.borrowed) : "";
  return job.stalled == true ? "stalled" + (loan.empty() ? "" : ", " + loan) : loan;
}

Row row_of(const LiveJob& job) {
  const std::string state = state_of(job);
  return {std::to_string(job.pid),
          clip(job.user, 16),
          clip_name(job.id.value_or("-"), 16),
          clip_name(job.label.value_or("-"), 16),
          size_text(job.need),
          size_text(job.highest_need),
          size_text(job.hard),
          percent_text(job.share_of_limit()),
          duration(std::chrono::floor<std::chrono::seconds>(job.wall)),
          state.empty() ? "-" : state,
          job.step.empty() ? "-" : clip_name(job.step, 48)};
}

// Takes out the lesser columns until there is room for the rest, and for the start of each step's name.
void fit_columns(std::vector<Row>& rows, std::string& alignment, std::size_t room) {
  constexpr std::size_t least_for_step = 20;
  const auto width = [&] {
    std::size_t sum = 0;
    for (std::size_t column = 0; column < alignment.size(); ++column) {
      std::size_t widest = 0;
      for (const Row& row : rows) widest = std::max(widest, width_of(row[column]));
      sum += column + 1 < alignment.size() ? widest + 2 : std::min(widest, least_for_step);
    }
    return sum;
  };
  const bool has_one_user =
      std::all_of(rows.begin() + 1, rows.end(), [&](const Row& row) { return row[1] == rows[1][1]; });
  for (const std::string title :
       {has_one_user ? "USER" : "", "TIME", "LABEL", "HIGHEST", "USER", "LIMIT", "JOB"}) {
    const auto column = std::ranges::find(rows.front(), title) - rows.front().begin();
    if (column == std::ssize(alignment) || width() <= room) continue;
    for (Row& row : rows) row.erase(row.begin() + column);
    alignment.erase(static_cast<std::size_t>(column), 1);
  }
}

std::optional<Colour> colour_of(const LiveJob& job) {
  constexpr double near_limit = 0.9;
  if (job.stalled == true || job.share_of_limit() > 1.0) return Colour::red;
  return job.share_of_limit() >= near_limit ? std::optional(Colour::yellow) : std::nullopt;
}

// Whether its slot and its id are as HTCondor writes them.
bool is_in_slot(const LiveJob& job) {
  constexpr std::size_t longest = 40;
  return job.slot && job.slot->size() <= longest && is_attribute_name(*job.slot) && job.id &&
         job.id->find_first_not_of("0123456789.") == std::string::npos;
}

}  // namespace

std::string top_table(const LiveJobs& jobs, Palette palette, Window window) {
  const std::size_t room = std::max<std::size_t>(window.rows, 3) - 1;
  const std::size_t shown = jobs.size() <= room ? jobs.size() : room - 1;
  std::vector<Row> rows{
      {"PID", "USER", "JOB", "LABEL", "NEED", "HIGHEST", "LIMIT", "USED", "TIME", "STATE", "STEP"}};
  for (std::size_t i = 0; i < shown; ++i) rows.push_back(row_of(jobs[i]));
  std::string alignment = "><<<>>>>><<";
  drop_empty_columns(rows, alignment, {"JOB", "LABEL", "STATE"});
  fit_columns(rows, alignment, window.columns);

  const std::string all = table(rows, alignment);
  std::string text;
  std::size_t number = 0;
  for (const std::string_view whole : split(all, "\n")) {
    const std::string line =
        window.columns < width_of(whole) ? clip(whole, window.columns) : std::string(whole);
    const auto colour = number == 0 ? Colour::bold : colour_of(jobs[number - 1]);
    text += (colour ? palette.paint(*colour, line) : line) + "\n";
    ++number;
  }
  if (shown < jobs.size()) text += fmt::format("and {} more\n", with_commas(jobs.size() - shown));
  return text;
}

std::string top_json(const LiveJobs& jobs) {
  std::string text = "{\"jobs\": [";
  for (const LiveJob& job : jobs) {
    text += &job == jobs.data() ? "\n  " : ",\n  ";
    text += record_of(job).dump(-1, ' ', /*ensure_ascii=*/true, JobRecord::error_handler_t::replace);
  }
  return text + (jobs.empty() ? "]}\n" : "\n]}\n");
}

std::string top_prometheus(const LiveJobs& jobs) {
  std::vector<std::pair<std::string, JobRecord>> labelled;
  labelled.reserve(jobs.size());
  for (const LiveJob& job : jobs) {
    labelled.emplace_back(
        fmt::format("pid=\"{}\",{},{},{}", job.pid, label_pair("user", job.user),
                    label_pair("id", job.id.value_or("")), label_pair("label", job.label.value_or(""))),
        record_of(job));
  }
  Metrics metrics;
  metrics.begin("running_jobs", "Jobs that run under cgleash now.");
  metrics.add("", static_cast<double>(jobs.size()));
  for (const auto& [field, help] :
       {std::pair{"need_bytes", "What the kernel could not reclaim of the job now."},
        {"highest_need_bytes", "The most that its need has been."},
        {"hard_bytes", "Its hard limit."},
        {"borrowed_bytes", "How far its need is above that limit, on loan."},
        {"stalled", "1 while it thrashes or is throttled."},
        {"wall_seconds", "How long it has run."}}) {
    metrics.begin(fmt::format("job_{}", field), help);
    for (const auto& [labels, record] : labelled) {
      const JobRecord& value = record.at(field);
      if (!value.is_null()) {
        metrics.add(labels, value.is_boolean() ? (value == true ? 1 : 0) : value.get<double>());
      }
    }
  }
  metrics.begin("job_step_info", "The program that holds most of the job's memory now.");
  for (std::size_t i = 0; i < jobs.size(); ++i) {
    if (!jobs[i].step.empty()) metrics.add(labelled[i].first + "," + label_pair("step", jobs[i].step), 1);
  }
  return std::move(metrics).text();
}

std::string top_classad(const LiveJobs& jobs) {
  // A later ad replaces an earlier one of its slot, and the oldest launcher there is the wrapper.
  LiveJobs youngest_first = jobs;
  std::ranges::stable_sort(youngest_first, {}, &LiveJob::wall);
  std::string text;
  for (const LiveJob& job : youngest_first) {
    text += render(job, Format::classad);
    // The startd keeps the last ad of each tag for ever, so the tag is the slot and not the job.
    text += is_in_slot(job) ? fmt::format(
                                  "SlotMergeConstraint = TARGET.JobId =?= \"{0}\" && "
                                  "splitSlotName(TARGET.Name)[0] =?= \"{1}\"\n- {1}\n",
                                  job.id.value_or(""), job.slot.value_or(""))
                            : "SlotMergeConstraint = false\n- none\n";
  }
  return text;
}

}  // namespace cgleash::report
