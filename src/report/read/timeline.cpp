#include "report/read/timeline.hpp"

#include <algorithm>
#include <array>
#include <filesystem>
#include <fstream>

#include "cgleash/text.hpp"
#include "report/read/input.hpp"
#include "report/text/layout.hpp"

namespace cgleash::report {
namespace {

constexpr std::array<std::string_view, 4> column_names{"seconds", "need_bytes", "cache_bytes", "limit_bytes"};
constexpr std::array<std::string_view, 4> optional_names{"cpu_seconds", "read_bytes", "written_bytes",
                                                         "processes"};

// A spreadsheet that parts fields with semicolons or tabs may write a decimal comma.
double timeline_number(const Table& table, Column column, double most) {
  std::string text(table[column]);
  if (table.separator() != ',') std::ranges::replace(text, ',', '.');
  const double value = to_number(text).value_or(-1);
  if (value >= 0 && value <= most) return value;
  throw Failure("has \"{}\" for {}, not a plain number from 0 to {:.0e}", clip(table[column], 40),
                column.name, most);
}

std::optional<double> timeline_count(const Table& table, Column column) {
  const std::string_view field = table[column];
  if (field.empty()) return std::nullopt;
  const double value = timeline_number(table, column, static_cast<double>(unlimited.count));
  const bool parts_thousands = field.size() > 4 && field.find_first_of(".,") == field.size() - 4;
  if (std::floor(value) == value && !parts_thousands) return value;
  throw Failure("has \"{}\" for {}, not a plain whole number", clip(field, 40), column.name);
}

std::optional<Bytes> timeline_bytes(const Table& table, Column column) {
  const auto count = timeline_count(table, column);
  return count ? std::optional(Bytes{std::llround(*count)}) : std::nullopt;
}

// A line with no end may have been cut anywhere. It is whole if its last field is that of the line before.
// An optional column changes from line to line, so there it is enough that the field has begun.
bool ends_alike(std::string_view line, std::string_view before, char separator, bool last_is_optional) {
  const std::string_view last = line.substr(line.rfind(separator) + 1);
  return std::ranges::count(line, separator) == std::ranges::count(before, separator) &&
         (last == before.substr(before.rfind(separator) + 1) || (last_is_optional && !last.empty()));
}

// With "--report r/job --timeline t/job", the file of the timeline's name beside a report is a report.
bool starts_as_json(const std::filesystem::path& path) {
  std::string start(64, ' ');
  std::ifstream(path).read(start.data(), std::ssize(start));
  const auto first = start.find_first_not_of("\uFEFF \t\r\n");
  return first != std::string::npos && start[first] == '{';
}

}  // namespace

std::optional<Bytes> need_in(const TimelineRow& row) { return row.need; }
std::optional<Bytes> limit_in(const TimelineRow& row) { return row.limit; }
std::optional<Bytes> total_in(const TimelineRow& row) {
  return row.need && row.cache ? std::optional(*row.need + *row.cache) : std::nullopt;
}

std::optional<Bytes> highest_of(const Timeline& timeline, Series series) {
  std::optional<Bytes> highest;
  for (const TimelineRow& row : timeline) highest = std::max(highest, series(row));
  return highest;
}

bool is_timeline(const Table& table) {
  return std::ranges::all_of(column_names, [&](std::string_view name) { return !!table.column({name}); });
}

Timeline parse_timeline(std::string_view csv) {
  csv = plain_text(csv);
  const bool unfinished = !csv.ends_with('\n') && !csv.ends_with('\r');
  std::size_t number = 0;
  std::string_view before;
  std::optional<Table> table;
  for (constexpr std::size_t longest_title = 500; !table && !csv.empty() && number < longest_title;
       ++number) {
    before = take_line(csv);
    table = Table::under(before, is_timeline);
  }
  if (!table) {
    throw Failure(
        "it lacks the header seconds,need_bytes,cache_bytes,limit_bytes. "
        "Give a file that \"cgleash --timeline\" wrote.");
  }
  std::array<Column, column_names.size()> columns;
  std::ranges::transform(column_names, columns.begin(), [&](auto name) { return table->column({name}); });
  std::array<Column, optional_names.size()> more;
  std::ranges::transform(optional_names, more.begin(), [&](auto name) { return table->column({name}); });
  const bool has_more = std::ranges::any_of(more, [](const Column& column) { return !!column; });

  Timeline rows;
  while (!csv.empty()) {
    const std::string_view line = take_line(csv);
    ++number;
    if (csv.empty() && unfinished && !ends_alike(line, before, table->separator(), has_more)) break;
    try {
      if (!table->read(line)) continue;
      const auto seconds = [&](Column column) {
        return timeline_number(*table, column, longest_time.count());
      };
      TimelineRow row{Seconds(seconds(columns[0])), timeline_bytes(*table, columns[1]),
                      timeline_bytes(*table, columns[2]), timeline_bytes(*table, columns[3])};
      if (!(*table)[more[0]].empty()) row.cpu_seconds = seconds(more[0]);
      row.read_bytes = timeline_count(*table, more[1]);
      row.written_bytes = timeline_count(*table, more[2]);
      row.processes = timeline_count(*table, more[3]);
      if (!rows.empty() && row.at < rows.back().at) throw Failure("is earlier than the line before it");
      rows.push_back(row);
    } catch (const Failure& failure) {
      throw Failure("line {} {}. Use the file as cgleash wrote it.", number, failure.what());
    }
    before = line;
  }
  return rows;
}

Timeline load_timeline(const std::string& path) {
  try {
    return parse_timeline(read_input(path, timeline_size_limit));
  } catch (const Failure& failure) {
    throw Failure("cannot read the timeline {}: {}", in_quotes(path), failure.what());
  }
}

std::optional<std::string> find_timeline(const std::string& report_path, const std::string& recorded) {
  namespace fs = std::filesystem;
  // Beside the report first: once both were copied away, a later run may have reused the recorded path.
  const fs::path beside = "." / fs::path(report_path).parent_path() / fs::path(recorded).filename();
  for (const fs::path& path : {beside, fs::path(recorded)}) {
    // Only a file: a report must not make its reader wait on a pipe or a device.
    std::error_code unreachable;
    if (fs::is_regular_file(path, unreachable) && !starts_as_json(path)) return path.string();
  }
  return std::nullopt;
}

}  // namespace cgleash::report
