// Finding the files of reports, and reading them back.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "cgleash/report.hpp"
#include "report/read/json_text.hpp"

namespace cgleash::report {

struct ReportFiles {
  std::vector<std::string> paths;      // Sorted, and one for each file.
  std::vector<std::string> problems;   // A message for each folder that could not be read.
  std::vector<std::string> set_aside;  // The folders that were not searched.
};

// Whether it is another user's file that we may not read, as in a history that all may write.
bool is_private(const std::string& path);

// The last part of its path, with or without a slash after it.
std::string folder_name(const std::string& path);

// Those in the folder itself, at no cost for each file but its name.
ReportFiles list_reports(const std::string& folder);

// Searches folders to any depth, passing over their dot-files and *.csv, *.svg, *.html and *.prom. A node's
// record is listed only if its report is gone.
// It leaves to the caller each folder that `sets_aside` picks by its name.
ReportFiles find_reports(const std::vector<std::string>& paths,
                         bool (*sets_aside)(std::string_view) = nullptr);

constexpr Bytes report_size_limit = mebibytes(16);

// Unknown fields are ignored. Throws a Failure that says what is wrong.
Report report_from(const Json& json);

// The text must be one report.
Report parse_report(std::string_view json);

// What a launcher shows of its running job. Nothing if the text is not that.
std::optional<LiveFigures> parse_live_figures(std::string_view json);

// Whether an HTCondor node has kept a record beside this report, because the run's wrapper was killed.
bool has_node_record(const std::string& path);

// As parse_report(); the Failure names the file. A report that says `running` gets its end from such a
// record.
Report load_report(const std::string& path);

}  // namespace cgleash::report
