#include "report/advise/read_experience.hpp"

#include <algorithm>
#include <nlohmann/json.hpp>
#include <utility>

#include "cgleash/history.hpp"
#include "report/history/sources.hpp"
#include "report/read/report_files.hpp"
#include "report/text/console.hpp"

namespace cgleash::report {
namespace {

bool is_history_folder(std::string_view name) {
  return name.starts_with(label_folder_prefix) || name == unlabelled_folder;
}

std::vector<std::string> paths_of(ReportFiles files) {
  for (const std::string& problem : files.problems) complain(problem);
  return std::move(files.paths);
}

void read_whole(const std::vector<std::string>& paths, Experience& experience) {
  const auto take = [&](const JobRun& run) {
    if (const auto lesson = lesson_of(run)) experience.add(label_of(run), *lesson);
  };
  read_files(paths, take, [](std::size_t /*held_back*/) { return false; });
}

void read_newest(const std::string& folder, std::size_t successes, Experience& experience) {
  std::vector<std::string> paths = paths_of(list_reports(folder));
  std::ranges::reverse(paths);
  std::vector<std::pair<std::string, Lesson>> lessons;
  std::size_t found = 0;
  const auto take = [&](const JobRun& run) {
    const auto lesson = lesson_of(run);
    if (lesson) lessons.emplace_back(label_of(run), *lesson);
    if (lesson && lesson->succeeded()) ++found;
  };
  // Of the jobs that are held back, some will have failed, and the oldest may lack reports.
  read_files(paths, take, [&](std::size_t held_back) { return found + held_back / 4 >= successes; });
  // A report gives its start in whole seconds. The names tell the order within one.
  std::ranges::reverse(lessons);
  for (const auto& [label, lesson] : lessons) experience.add(label, lesson);
}

bool has_measured_run(const Experience& experience, const std::string& label) {
  const auto found = experience.records().find(label);
  return found != experience.records().end() &&
         std::ranges::count(found->second.lessons(), Lesson::Kind::measured, &Lesson::kind) != 0;
}

}  // namespace

Experience read_experience(const std::vector<std::string>& paths, const std::optional<std::string>& label) {
  Experience experience;
  const ReportFiles found = find_reports(paths, is_history_folder);
  read_whole(paths_of(found), experience);

  const auto is_wanted = [&, wanted = label_folder(label)](const std::string& folder) {
    return !label || folder_name(folder) == wanted;
  };
  // Without a folder, the label may be the command of runs that had none.
  const bool may_be_command = !label || std::ranges::none_of(found.set_aside, is_wanted);
  std::vector<std::string> other_labels;
  for (const std::string& folder : found.set_aside) {
    if (folder_name(folder) == unlabelled_folder) {
      if (may_be_command) read_whole(paths_of(list_reports(folder)), experience);
    } else if (is_wanted(folder)) {
      read_newest(folder, remembered_runs, experience);
    } else {
      other_labels.push_back(folder);
    }
  }
  if (label && !has_measured_run(experience, as_reported(*label))) {
    for (const std::string& folder : other_labels) read_newest(folder, glanced_runs, experience);
  }
  return experience;
}

std::string as_reported(const std::string& label) {
  using nlohmann::json;
  return json::parse(json(label).dump(-1, ' ', false, json::error_handler_t::replace)).get<std::string>();
}

}  // namespace cgleash::report
