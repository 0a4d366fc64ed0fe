// The default history, and finding one job's earlier runs in any history.
#pragma once

#include <filesystem>

#include "cgleash/history.hpp"
#include "launcher/output/files.hpp"
#include "report/advise/experience.hpp"
#include "report/read/reports.hpp"

namespace cgleash::fit {

// A file's name, as in "gzip xaa", is no subcommand.
inline std::string default_label(std::vector<std::string> command) {
  for (std::error_code gone; std::string & word : std::span(command).subspan(1)) {
    const bool is_bare = word.find_first_of("./") == word.npos;
    if (is_bare && std::filesystem::is_regular_file(word, gone)) word.insert(0, "./");
  }
  return report::command_name(command).substr(0, 200);
}

// It is made private, since reports hold command lines. Nothing if it cannot be written.
inline std::optional<std::string> default_history() {
  const auto is_set = [](const char* name) { return getenv(name) != nullptr && *getenv(name) == '/'; };
  std::string path = is_set("HOME") ? getenv("HOME") + std::string("/.local/state/cgleash/history") : "";
  if (is_set("XDG_STATE_HOME")) path = getenv("XDG_STATE_HOME") + std::string("/cgleash/history");
  std::error_code failed;
  const mode_t mask = umask(0077);
  std::filesystem::create_directories(path, failed);
  umask(mask);
  return access(path.c_str(), W_OK) == 0 ? std::optional(path) : std::nullopt;
}

// Drops this label's oldest reports and, now and then, the labels that have not run for longest.
inline void trim_history(const std::filesystem::path& folder) {
  namespace fs = std::filesystem;
  constexpr std::size_t most_of_label = 2 * report::remembered_runs;  // Failed attempts count too.
  constexpr std::size_t most_in_all = 10'000;
  constexpr std::size_t batch = 25;
  std::error_code gone;  // Other runs trim it too.
  const auto reports = report::list_reports(folder).paths;
  for (std::size_t at = 0; at + most_of_label < reports.size(); ++at) fs::remove(reports[at], gone);
  if (reports.size() % batch != 1 || reports.size() > most_of_label) return;
  std::multimap<fs::file_time_type, fs::path, std::greater<>> labels;
  for (const auto& one : fs::directory_iterator(folder.parent_path(), gone)) {
    labels.emplace(one.last_write_time(gone), one);
  }
  for (std::size_t kept = 0; const auto& [time, path] : labels) {
    kept += std::max(list_directory(AT_FDCWD, path).size(), batch);
    if (kept > most_in_all && path.filename().native().starts_with("label=")) fs::remove_all(path, gone);
  }
}

// The end of the names of one job's reports. Jobs of one label may differ in any of the things in it.
inline std::string mark_of_job(std::vector<std::string> words) {
  std::string all = absolute_path("").value_or("");
  words.emplace_back("/dev/stdin");
  for (struct stat file{}; const std::string& word : words) {
    const bool is_data = stat(word.c_str(), &file) == 0 && !S_ISDIR(file.st_mode) && !S_ISCHR(file.st_mode);
    all += word + (is_data ? fmt::format(" {} {} {}\n", file.st_ino, file.st_size, file.st_mtime) : "\n");
  }
  for (char** entry = environ; *entry != nullptr; ++entry) all += **entry == '_' ? "" : *entry;
  return fmt::format("-{:016x}.json", checksum(all));
}

// Whether the job's newest report shows that it cannot run in this much.
inline bool job_needs_more(Bytes budget, const std::string& folder, const std::string& mark) try {
  auto paths = report::list_reports(folder).paths;
  std::erase_if(paths, [&](const std::string& path) { return !path.ends_with(mark); });
  const Report last = paths.empty() ? Report{} : report::load_report(paths.back());
  return last.verdict == Verdict::memory_limit ? last.limits.requested >= budget : last.memory.need > budget;
} catch (const Failure&) {
  return false;
}

}  // namespace cgleash::fit
