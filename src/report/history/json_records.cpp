#include "report/history/json_records.hpp"

#include <istream>
#include <utility>

#include "cgleash/text.hpp"
#include "report/history/condor_run.hpp"
#include "report/history/sacct.hpp"
#include "report/read/ad_splitter.hpp"
#include "report/read/report_reader.hpp"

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

// Only its end shows which of the two an object is.
class JsonRecord {
 public:
  void add(std::string_view path, const JsonValue& value) {
    is_report_ = is_report_ || path == ".format" || path == ".verdict";
    report_.add(path, value);
    if (!is_report_) ads_.add_json(path, value);
  }

  JobRun finish() {
    if (!is_report_) ads_.end_ad();
    if (!ad_) return identified_run_of(std::move(report_).finish());
    try {
      return run_of(*ad_);
    } catch (const Failure& failure) {
      throw Failure("the ad {}.", failure.what());
    }
  }

 private:
  bool is_report_ = false;
  ReportParser report_;
  std::optional<Ad> ad_;
  AdSplitter ads_{[this](const Ad& ad) { ad_ = ad; }};
};

// Lets the JSON library read the lines.
class LineStream : public std::streambuf {
 public:
  explicit LineStream(Lines& lines) : lines_(lines) {}

  // Whether more than blanks is left.
  bool has_more() {
    while (sgetc() == ' ' || sgetc() == '\t' || sgetc() == '\n') sbumpc();
    return sgetc() != traits_type::eof();
  }

 private:
  int_type underflow() override {
    auto line = lines_.next();
    while (line && line->empty()) line = lines_.next();
    if (!line) return traits_type::eof();
    line_.assign(*line).push_back('\n');
    setg(line_.data(), line_.data(), line_.data() + line_.size());
    return traits_type::to_int_type(line_.front());
  }

  Lines& lines_;
  std::string line_;
};

void read_json_arrays(Lines& lines, const RunSink& sink) {
  std::optional<JsonRecord> record;
  std::size_t first_line = 0;
  const auto hand_over = [&] {
    try {
      if (!record) return;
      JobRun run = record->finish();
      sink.take(run);
    } catch (const Failure& failure) {
      sink.leave_out(fmt::format("line {}: {}", first_line, failure.what()));
    }
  };
  LineStream buffer(lines);
  std::istream stream(&buffer);
  while (buffer.has_more()) {
    walk_json(stream, [&](std::string_view path, const JsonValue& value) {
      if (path.empty() && value.kind == JsonValue::Kind::array) return;
      if (path.starts_with("[]")) path.remove_prefix(2);
      if (path.empty()) {
        hand_over();
        record.emplace();
        first_line = lines.number();
      }
      if (record) record->add(path, value);
    });
    hand_over();
    record.reset();
  }
}

// An object starts at a line's first column, so a damaged one does not take the next along.
void read_json_objects(Lines& lines, const RunSink& sink) {
  std::string text;
  std::size_t first_line = lines.number() + 1;
  std::size_t records = 0;
  bool one_line_each = false;
  const auto hand_over = [&](bool is_last) {
    ++records;
    one_line_each = text.find('\n') + 1 == text.size();
    try {
      JsonRecord record;
      walk_json(text, [&](std::string_view path, const JsonValue& value) { record.add(path, value); });
      JobRun run = record.finish();
      sink.take(run);
    } catch (const Failure& failure) {
      if (is_last && records == 1) throw;
      sink.leave_out(fmt::format("line {}: {}", first_line, failure.what()));
    }
    text.clear();
    first_line = lines.number();
  };
  while (const auto line = lines.next()) {
    if (trim(*line).empty()) continue;
    // In a file with no indentation, an inner object starts there too.
    const auto is_inner = [&] {
      return !one_line_each && std::string_view("[,:").find(trim(text).back()) != std::string::npos;
    };
    if (line->starts_with('{') && !text.empty() && !is_inner()) hand_over(false);
    text.append(*line).push_back('\n');
    if (records == 0 && lines.number() < first_line + 4) refuse_sacct_json(text.substr(0, 100));
    if (std::ssize(text) > report_size_limit.count) {
      throw Failure("the record at line {} is larger than the limit of {}.", first_line,
                    human(report_size_limit));
    }
  }
  hand_over(true);
}

}  // namespace

bool opens_json(std::string_view line) {
  line = trim(line);
  if (!line.starts_with('[')) return line.starts_with('{');
  line = trim(line.substr(1));
  return line.empty() || line.starts_with('{') || line == "]";
}

void read_json_records(Lines& lines, const RunSink& sink) {
  const bool is_array = trim(lines.next().value_or("")).starts_with('[');
  lines.put_back();
  is_array ? read_json_arrays(lines, sink) : read_json_objects(lines, sink);
}

}  // namespace cgleash::report
