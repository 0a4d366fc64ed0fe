// Which files a list of files and folders stands for.
#include <fmt/format.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <filesystem>
#include <set>
#include <utility>

#include "cgleash/text.hpp"
#include "report/read/reports.hpp"
#include "site/node_records.hpp"

namespace cgleash::report {
namespace {

namespace fs = std::filesystem;

// Timelines, and what cgleash-report itself writes.
bool is_passed_over(std::string_view path) {
  const auto dot = path.rfind('.');
  return dot != std::string_view::npos && has_word(".csv .svg .html .prom", lowercase(path.substr(dot)));
}

// Reading a report brings in its node's record.
void sort_and_drop_records(std::vector<std::string>& paths) {
  std::sort(paths.begin(), paths.end());
  std::set<std::string> merged;
  for (const std::string& path : paths) {
    if (!path.ends_with(node_record_ending)) continue;
    if (std::ranges::binary_search(paths, path.substr(0, path.size() - node_record_ending.size()))) {
      merged.insert(path);
    }
  }
  std::erase_if(paths, [&merged](const std::string& path) { return merged.contains(path); });
}

// Adds the files of one folder, and returns its folders.
std::vector<fs::path> search(const fs::path& folder, ReportFiles& found) {
  std::vector<fs::path> below;
  std::error_code error;
  for (fs::directory_iterator entry(folder, error), end; !error && entry != end; entry.increment(error)) {
    const std::string& path = entry->path().native();
    if (path[path.rfind('/') + 1] == '.') continue;
    std::error_code unreachable;
    if (entry->is_directory(unreachable)) {
      below.push_back(entry->path());
    } else if (!is_passed_over(path) && (entry->is_regular_file(unreachable) || unreachable)) {
      // A pipe would block. A broken link is kept, so that reading it names it.
      found.paths.push_back(path);
    }
  }
  if (error) {
    found.problems.push_back(
        fmt::format("cannot read the folder {}: {}.", in_quotes(folder.native()), error.message()));
  }
  return below;
}

}  // namespace

bool is_private(const std::string& path) {
  struct stat file {};
  return stat(path.c_str(), &file) == 0 && file.st_uid != geteuid() && access(path.c_str(), R_OK) != 0;
}

bool has_node_record(const std::string& path) {
  std::error_code unreachable;
  return path != "-" && fs::is_regular_file(fs::symlink_status(node_record_of(path), unreachable));
}

std::string folder_name(const std::string& path) { return (fs::path(path) / "").parent_path().filename(); }

ReportFiles list_reports(const std::string& folder) {
  ReportFiles found;
  search(folder, found);
  sort_and_drop_records(found.paths);
  return found;
}

ReportFiles find_reports(const std::vector<std::string>& paths, bool (*sets_aside)(std::string_view)) {
  ReportFiles found;
  std::vector<fs::path> folders;
  std::error_code unreachable;
  for (const std::string& path : paths) {
    if (fs::is_directory(path, unreachable)) {
      folders.emplace_back(path);
    } else {
      found.paths.push_back(path);
    }
  }

  // A link may lead to a file or folder again. What cannot be reached is new, so that reading it names why.
  std::set<std::pair<dev_t, ino_t>> seen;
  const auto is_new = [&](const std::string& path) {
    struct stat file {};
    return stat(path.c_str(), &file) != 0 || seen.emplace(file.st_dev, file.st_ino).second;
  };
  for (std::size_t i = 0; i < folders.size(); ++i) {
    if (!is_new(folders[i])) continue;
    if (sets_aside != nullptr && sets_aside(folder_name(folders[i]))) {
      found.set_aside.push_back(folders[i]);
      continue;
    }
    for (fs::path& folder : search(std::exchange(folders[i], {}), found)) {
      folders.push_back(std::move(folder));
    }
  }

  sort_and_drop_records(found.paths);
  found.paths.erase(std::unique(found.paths.begin(), found.paths.end()), found.paths.end());
  std::erase_if(found.paths, [&](const std::string& path) { return path != "-" && !is_new(path); });
  return found;
}

}  // namespace cgleash::report
