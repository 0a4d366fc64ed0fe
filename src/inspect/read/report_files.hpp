// Which files a list of files and folders stands for.
#pragma once

#include <string>
#include <vector>

namespace cgleash::inspect {

struct ReportFiles {
  std::vector<std::string> paths;     // Sorted, and one for each file.
  std::vector<std::string> problems;  // A message for each folder that could not be read.
};

// Searches folders to any depth. Timelines are left out, and so are the dot-files in a folder.
ReportFiles find_reports(const std::vector<std::string>& paths);

}  // namespace cgleash::inspect
