// Which files a list of files and folders stands for.
#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace cgleash::report {

struct ReportFiles {
  std::vector<std::string> paths;      // Sorted, and one for each file.
  std::vector<std::string> problems;   // A message for each folder that could not be read.
  std::vector<std::string> set_aside;  // The folders that were not searched.
};

bool has_csv_name(std::string_view path);

// Whether it is another user's file that we may not read, as in a history that all may write.
bool is_private(const std::string& path);

// The last part of its path, with or without a slash after it.
std::string folder_name(const std::string& path);

// Those in the folder itself, at no cost for each file but its name.
ReportFiles list_reports(const std::string& folder);

// Searches folders to any depth, passing over their dot-files and *.csv, *.svg, *.html and *.prom.
// It leaves to the caller each folder that `sets_aside` picks by its name.
ReportFiles find_reports(const std::vector<std::string>& paths,
                         bool (*sets_aside)(std::string_view) = nullptr);

}  // namespace cgleash::report
