// Which files a list of files and folders stands for.
#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace cgleash::inspect {

struct ReportFiles {
  std::vector<std::string> paths;     // Sorted, and one for each file.
  std::vector<std::string> problems;  // A message for each folder that could not be read.
};

bool has_csv_name(std::string_view path);

// Searches folders to any depth, passing over their dot-files and *.csv, *.svg, *.html and *.prom.
ReportFiles find_reports(const std::vector<std::string>& paths);

}  // namespace cgleash::inspect
