#include "inspect/read/timeline.hpp"

#include <algorithm>
#include <array>
#include <filesystem>
#include <fstream>

#include "base/failure.hpp"
#include "base/text.hpp"
#include "inspect/read/input.hpp"
#include "inspect/text/layout.hpp"

namespace cgleash::inspect {
namespace {

constexpr std::array<std::string_view, 4> column_names{"seconds", "need_bytes", "cache_bytes", "limit_bytes"};
constexpr std::size_t column_limit = 64;

// No field of a timeline holds a comma, but a spreadsheet may have put quotes around any.
std::vector<std::string_view> fields_of(std::string_view line) {
  std::vector<std::string_view> fields;
  for (std::size_t at = 0; at <= line.size() && fields.size() <= column_limit;) {
    const auto end = std::min(line.find(',', at), line.size());
    auto field = trim(line.substr(at, end - at));
    if (field.size() >= 2 && field.starts_with('"') && field.ends_with('"')) {
      field = field.substr(1, field.size() - 2);
    }
    fields.push_back(field);
    at = end + 1;
  }
  return fields;
}

struct Header {
  std::array<std::size_t, column_names.size()> positions{};
  std::size_t columns = 0;
};

std::optional<Header> as_header(const std::vector<std::string_view>& fields) {
  Header header{.columns = fields.size()};
  for (std::size_t i = 0; i < column_names.size(); ++i) {
    const auto found = std::find_if(fields.begin(), fields.end(), [&](std::string_view field) {
      return lowercase(field) == column_names[i];
    });
    if (found == fields.end()) return std::nullopt;
    header.positions[i] = static_cast<std::size_t>(found - fields.begin());
  }
  if (header.columns > column_limit) throw Failure("has more than the limit of {} columns", column_limit);
  return header;
}

double number(std::string_view field, std::string_view column, double most) {
  const double value = to_number(field).value_or(-1);
  if (value >= 0 && value <= most) return value;
  throw Failure("has \"{}\" for {}, not a plain number from 0 to {:.0e}", clip(field, 40), column, most);
}

TimelineRow as_row(const std::vector<std::string_view>& fields, const Header& header) {
  if (fields.size() != header.columns) throw Failure("does not have the header's {} fields", header.columns);
  const auto bytes = [&](std::size_t column) -> std::optional<Bytes> {
    const std::string_view field = fields[header.positions[column]];
    if (field.empty()) return std::nullopt;
    const double value = number(field, column_names[column], static_cast<double>(unlimited.count));
    const auto whole = static_cast<std::int64_t>(value);
    if (static_cast<double>(whole) == value) return Bytes{whole};
    throw Failure("has \"{}\" for {}, not a whole number", clip(field, 40), column_names[column]);
  };
  const Seconds at(number(fields[header.positions[0]], column_names[0], longest_time.count()));
  return {at, bytes(1), bytes(2), bytes(3)};
}

// A line with no end may have been cut anywhere. It is whole if its last field is that of the line before.
bool is_whole(const std::vector<std::string_view>& fields, const std::vector<std::string_view>& before) {
  return fields.size() == before.size() && fields.back() == before.back();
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

Timeline parse_timeline(std::string_view csv) {
  csv = plain_text(csv);
  const bool unfinished = !csv.ends_with('\n') && !csv.ends_with('\r');
  Timeline rows;
  std::optional<Header> header;
  std::vector<std::string_view> before;
  for (std::size_t line = 1; !csv.empty(); ++line) {
    auto fields = fields_of(take_line(csv));
    if (std::all_of(fields.begin(), fields.end(), [](std::string_view field) { return field.empty(); })) {
      continue;
    }
    try {
      if (!header) {
        header = as_header(fields);
      } else if (!csv.empty() || !unfinished || is_whole(fields, before)) {
        const TimelineRow row = as_row(fields, *header);
        if (!rows.empty() && row.at < rows.back().at) throw Failure("is earlier than the line before it");
        rows.push_back(row);
      }
    } catch (const Failure& failure) {
      throw Failure("line {} {}. Use the file as cgleash wrote it.", line, failure.what());
    }
    before = std::move(fields);
  }
  if (!header) {
    throw Failure(
        "it lacks the header seconds,need_bytes,cache_bytes,limit_bytes with commas as separators. "
        "Give a file that \"cgleash --timeline\" wrote.");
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

}  // namespace cgleash::inspect
