// Of a --history folder, it reads no more than the advice can use, so a long history costs little.
#include <algorithm>
#include <nlohmann/json.hpp>
#include <utility>

#include "cgleash/history.hpp"
#include "report/advise/experience.hpp"
#include "report/history/hosts.hpp"
#include "report/history/readers.hpp"
#include "report/read/reports.hpp"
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

class Learner {
 public:
  explicit Learner(bool by_owner) : by_owner_(by_owner) {}

  void read_whole(const std::vector<std::string>& paths) {
    read_files(paths, [&](auto& run) { take(run); });
  }

  void read_newest(const std::string& folder, std::size_t successes) {
    std::vector<std::string> paths = paths_of(list_reports(folder));
    std::ranges::reverse(paths);
    std::vector<JobRun> runs;
    std::size_t found = 0;
    const auto keep = [&](const JobRun& run) {
      runs.push_back(run);
      if (const auto lesson = lesson_of(run); lesson && lesson->succeeded()) ++found;
    };
    // Of the jobs that are held back, some will have failed, and the oldest may lack reports.
    read_files(paths, keep, [&](std::size_t held_back) { return found + held_back / 4 >= successes; });
    // A report gives its start in whole seconds. The names tell the order within one.
    std::for_each(runs.rbegin(), runs.rend(), [&](const JobRun& run) { take(run); });
  }

  [[nodiscard]] bool has_measured(const std::string& label) const {
    return std::ranges::any_of(history_.experience.record(label).lessons(), &Lesson::is_measured);
  }

  History finish() && {
    for (const HostRecord& host : hosts_.suspect()) unchecked_kills_.erase(host.name);
    for (const auto& [host, kills] : unchecked_kills_) {
      for (const Entry& kill : kills) learn(kill);
    }
    return std::move(history_);
  }

 private:
  struct Entry {
    std::string label;
    std::string user;
    Lesson lesson;
  };

  void learn(const Entry& entry) {
    history_.experience.add(entry.label, entry.lesson);
    if (by_owner_) history_.owners[entry.user].add(entry.label, entry.lesson);
  }

  void take(const JobRun& run) {
    constexpr std::size_t most_gaps = 3;
    // A report and its copy in a history folder are read apart.
    const bool may_repeat = run.is_last_report() && !run.identity.empty();
    if (may_repeat && !reports_.insert(run.identity_of_attempt()).second) return;
    hosts_.add(run, 0);
    const auto lesson = lesson_of(run);
    if (!lesson) return;
    if (may_be_hosts_fault(run)) {
      unchecked_kills_[run.host].push_back({label_of(run), run.user, *lesson});
    } else {
      learn({label_of(run), run.user, *lesson});
    }
    Manner& manner = history_.manners[label_of(run)];
    if (lesson->has_gap && manner.gaps.size() < most_gaps) manner.gaps.insert(run.gap);
    if (lesson->started < manner.started) return;
    manner = {lesson->started,       run.option,      run.units,
              run.is_part_of_script, run.is_one_step, run.command.starts_with("nf-"),
              std::move(manner.gaps)};
  }

  bool by_owner_;
  History history_;
  std::set<std::string> reports_;
  HostTally hosts_;
  std::map<std::string, std::vector<Entry>> unchecked_kills_;  // By host.
};

}  // namespace

History read_history(const std::vector<std::string>& paths, const std::optional<std::string>& label,
                     bool by_owner) {
  Learner learner(by_owner);
  const ReportFiles found = find_reports(paths, is_history_folder);
  learner.read_whole(paths_of(found));

  const auto is_wanted = [&, wanted = label_folder(label)](const std::string& folder) {
    return !label || folder_name(folder) == wanted;
  };
  // Without a folder, the label may be the command of runs that had none.
  const bool may_be_command = !label || std::ranges::none_of(found.set_aside, is_wanted);
  std::vector<std::string> other_labels;
  for (const std::string& folder : found.set_aside) {
    if (folder_name(folder) == unlabelled_folder) {
      if (may_be_command) learner.read_whole(paths_of(list_reports(folder)));
    } else if (is_wanted(folder)) {
      learner.read_newest(folder, remembered_runs);
    } else {
      other_labels.push_back(folder);
    }
  }
  if (label && !learner.has_measured(as_reported(*label))) {
    for (const std::string& folder : other_labels) learner.read_newest(folder, glanced_runs);
  }
  return std::move(learner).finish();
}

std::string as_reported(const std::string& label) {
  using nlohmann::json;
  return json::parse(json(label).dump(-1, ' ', false, json::error_handler_t::replace)).get<std::string>();
}

}  // namespace cgleash::report
