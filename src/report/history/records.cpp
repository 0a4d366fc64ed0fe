// Tells the kinds of history apart.
#include "cgleash/text.hpp"
#include "report/history/readers.hpp"
#include "report/read/ads.hpp"
#include "report/read/timeline.hpp"
#include "report/text/layout.hpp"

namespace cgleash::report {
namespace {

// Room for a title, and for the attributes that come before the first one that is of use.
constexpr std::size_t most_lines_before = 500;

// The name in "Name = expression".
std::string_view attribute_in(std::string_view line) {
  const auto equals = line.find('=');
  return equals == std::string_view::npos ? "" : trim(line.substr(0, equals));
}

// From "condor_history -l", or the history file, where a banner ends each ad.
void read_long_ads(Lines& lines, const RunSink& sink) {
  std::size_t last_attribute = lines.number();
  AdSplitter ads([&](const Ad& ad) {
    try {
      JobRun run = run_of(ad);
      sink.take(run);
    } catch (const Failure& failure) {
      sink.leave_out(fmt::format("an ad before line {} {}.", lines.number() + 1, failure.what()));
    }
  });
  // In a file with a blank line after every line, only more of them part two ads.
  std::size_t least_gap = SIZE_MAX;
  for (bool first = true; const auto whole_line = lines.next(); first = false) {
    const std::string_view line = trim(*whole_line);
    if (line.empty()) continue;
    const std::size_t gap = lines.number() - std::exchange(last_attribute, lines.number());
    if (gap > least_gap) ads.end_block();
    if (!first) least_gap = std::min(least_gap, gap);
    if (line.starts_with("***")) {
      ads.end_ad();
    } else if (const auto name = attribute_in(line); !name.empty()) {
      ads.add(name, trim(line.substr(line.find('=') + 1)));
    }
  }
  ads.end_ad();
}

void refuse_lookalikes(std::string_view line) {
  const std::string lower = lowercase(trim(line.substr(0, 1000)));
  if (has_word(lower, "jobid") && (has_word(lower, "state") || has_word(lower, "maxrss"))) {
    throw Failure("it is from sacct without -P, and has no line of dashes that fits its header. Use \"{}\".",
                  sacct_command);
  }
  if (lower.starts_with("id ") && has_word(lower, "owner") && has_word(lower, "run_time")) {
    throw Failure("it is HTCondor's short listing, which has no memory figures. Use \"condor_history -l\".");
  }
  if (lower.starts_with("verdict =") || lower.starts_with("verdict:")) {
    throw Failure("it is a report in another form. Have cgleash write it with --report-format json.");
  }
}

// The reader of a file that starts with this line, and of the rows under this header. Null if there is none.
decltype(&read_pbs_log) reader_from(std::string_view line) {
  if (opens_json(line)) return read_json_records;
  if (opens_condor_event(line)) return read_condor_log;
  if (is_pbs_record(trim(line)) || line.find(" Exit_status=") != std::string_view::npos) return read_pbs_log;
  return is_wanted_attribute(attribute_in(line)) ? read_long_ads : nullptr;
}

decltype(&read_sacct) reader_under(const Table& table) {
  if (is_sacct(table)) return read_sacct;
  if (is_nextflow_trace(table)) return read_nextflow_trace;
  if (is_plain_trace(table)) return read_plain_trace;
  return is_snakemake_benchmark(table) ? read_snakemake_benchmark : nullptr;
}

}  // namespace

Content read_records(Lines& lines, const RunSink& sink) {
  const auto is_known = [](const Table& one) { return reader_under(one) != nullptr || is_timeline(one); };
  std::string above;  // The last line that was not blank.
  for (std::size_t count = 0; count < most_lines_before; ++count) {
    const auto line = lines.next();
    if (!line) break;
    if (trim(*line).empty()) continue;
    if (auto ruled = Table::ruled(above, *line); ruled && is_sacct(*ruled)) {
      read_sacct(lines, *ruled, sink);
      return Content::jobs;
    }
    refuse_lookalikes(above);
    if (auto* read = reader_from(*line)) {
      lines.put_back();
      read(lines, sink);
    } else if (auto table = Table::under(*line, is_known)) {
      auto* read_rows = reader_under(*table);
      if (read_rows == nullptr) return Content::timeline;
      read_rows(lines, *table, sink);
    } else {
      above = *line;
      // A timeline whose writer was cut off.
      if (same_letters(trim(*line), "seconds")) return Content::timeline;
      continue;
    }
    return Content::jobs;
  }
  refuse_lookalikes(above);
  if (above.empty()) throw Failure("it is empty.");
  return Content::unknown;
}

}  // namespace cgleash::report
