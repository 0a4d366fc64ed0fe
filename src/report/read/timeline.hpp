// A job over time, as --timeline wrote it.
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "cgleash/units.hpp"
#include "report/read/table.hpp"

namespace cgleash::report {

constexpr Bytes timeline_size_limit = mebibytes(64);

struct TimelineRow {
  Seconds at{};
  std::optional<Bytes> need;
  std::optional<Bytes> cache;
  std::optional<Bytes> limit;
  // From --timeline-with. The first three are totals since the start.
  std::optional<double> cpu_seconds;
  std::optional<double> read_bytes;
  std::optional<double> written_bytes;
  std::optional<double> processes;
};

// In order of time.
using Timeline = std::vector<TimelineRow>;

// One figure of each row. The total is the need with the cache on top.
using Series = std::optional<Bytes> (*)(const TimelineRow&);
std::optional<Bytes> need_in(const TimelineRow& row);
std::optional<Bytes> limit_in(const TimelineRow& row);
std::optional<Bytes> total_in(const TimelineRow& row);

// None if no row has the figure.
std::optional<Bytes> highest_of(const Timeline& timeline, Series series);

bool is_timeline(const Table& table);

// Leaves out a last line that is still being written. Throws a Failure that names the line at fault.
Timeline parse_timeline(std::string_view csv);

// As parse_timeline(); the Failure names the file.
Timeline load_timeline(const std::string& path);

// Where the timeline that a report calls `recorded` is now.
std::optional<std::string> find_timeline(const std::string& report_path, const std::string& recorded);

}  // namespace cgleash::report
