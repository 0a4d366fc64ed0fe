// Reports and job ads in JSON.
#include <nlohmann/json.hpp>

#include "cgleash/text.hpp"
#include "report/history/readers.hpp"
#include "report/read/ads.hpp"
#include "report/read/reports.hpp"

namespace cgleash::report {
namespace {

// "cgleash --report FILE --history FOLDER" writes one run twice.
JobRun identified_run_of(const Report& report) {
  JobRun run = run_of(report);
  const JobFacts& job = report.job;
  if (!job.pid || !job.started) return run;
  run.identity = fmt::format("{} {} {} {} {}", run.host, *job.pid, *job.started, run.id, run.label);
  for (const std::string& word : job.command) run.identity.append(" ").append(word);
  return run;
}

// Its opening tells, and the whole may be far larger than any report.
void refuse_sacct_json(std::string opening) {
  std::erase_if(opening, [](char c) { return c == ' ' || c == '\n'; });
  if (!opening.starts_with(R"({"meta":)") && !opening.starts_with(R"({"jobs":[{"account":)")) return;
  throw Failure("it is Slurm's JSON, whose fields differ by version. Use \"{}\".", sacct_command);
}

JobRun run_in(const Json& record) {
  if (record.contains("max_rss")) throw Failure("it is a benchmark. Have Snakemake write a .tsv file.");
  std::optional<Ad> ad;
  const bool is_report = record.contains("format") || record.contains("verdict");
  if (!is_report) AdSplitter([&](const Ad& found) { ad = found; }).add_json(record);
  if (!ad) return identified_run_of(report_from(record));
  try {
    return run_of(*ad);
  } catch (const Failure& failure) {
    throw Failure("the ad {}.", failure.what());
  }
}

bool is_too_large(const JsonText& record) { return std::ssize(record.text) > report_size_limit.count; }

// Cuts the lines into records, which stand in a row or in arrays.
class JsonRecords {
 public:
  explicit JsonRecords(Lines& lines) : lines_(lines) {
    next_line();
    in_arrays_ = trim(rest_).starts_with('[');
  }

  [[nodiscard]] bool in_arrays() const { return in_arrays_; }

  // Goes to the start of the next record.
  bool has_more() {
    const std::string_view between = in_arrays_ ? " \t[,]" : " \t";
    for (; (!rest_.empty() || next_line()) && between.find(rest_.front()) != between.npos;
         rest_.remove_prefix(1)) {
      if (rest_.front() == '[' || rest_.front() == ']') is_array_open_ = rest_.front() == '[';
    }
    if (is_array_open_ && !rest_.starts_with('{')) {
      throw Failure("it is not valid JSON (the array breaks off at line {}).", lines_.number());
    }
    return !rest_.empty();
  }

  JsonText next() {
    JsonText record;
    // Outside an array, all up to the next record belongs to this one, so a stray bracket shows as damage.
    while (!(record.take(rest_) && in_arrays_)) {
      if (!rest_.empty()) continue;
      if (is_too_large(record) || !next_line() || cuts_off(record)) break;
      record.text += '\n';
    }
    one_line_each_ = record.text.find('\n') == std::string::npos;
    return record;
  }

 private:
  bool next_line() {
    auto line = lines_.next();
    while (line && trim(*line).empty()) line = lines_.next();
    rest_ = line.value_or("");
    return line.has_value();
  }

  // An object starts at a line's first column, so a damaged one does not take the next along.
  // In a file with no indentation, an inner object starts there too.
  [[nodiscard]] bool cuts_off(const JsonText& record) const {
    if (!rest_.starts_with('{')) return false;
    return one_line_each_ || std::string_view("[,:").find(trim(record.text).back()) == std::string::npos;
  }

  Lines& lines_;
  std::string_view rest_;  // Of the last line.
  bool in_arrays_ = false;
  bool is_array_open_ = false;
  bool one_line_each_ = false;
};

}  // namespace

bool opens_json(std::string_view line) {
  line = trim(line);
  if (!line.starts_with('[')) return line.starts_with('{');
  line = trim(line.substr(1));
  return line.empty() || line.starts_with('{') || line == "]";
}

void read_json_records(Lines& lines, const RunSink& sink) {
  JsonRecords records(lines);
  for (bool is_first = true, has_more = records.has_more(); has_more; is_first = false) {
    const std::size_t first_line = lines.number();
    const JsonText record = records.next();
    if (is_first) refuse_sacct_json(record.text.substr(0, 100));
    if (is_too_large(record)) {
      throw Failure("the record at line {} is larger than the limit of {}.", first_line,
                    human(report_size_limit));
    }
    has_more = records.has_more();
    bool is_parsed = false;
    try {
      const Json json = record.parse();
      is_parsed = true;
      JobRun run = run_in(json);
      sink.take(run);
    } catch (const Failure& failure) {
      if (!records.in_arrays() && is_first && !has_more) throw;
      const std::string fault = fmt::format("line {}: {}", first_line, failure.what());
      // After bad syntax in an array, nothing tells where the next record starts.
      if (records.in_arrays() && !is_parsed) throw Failure("{}", fault);
      sink.leave_out(fault);
    }
  }
}

}  // namespace cgleash::report
