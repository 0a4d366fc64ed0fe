// All that a run writes: the report, the timeline, and the lines on standard error.
#pragma once

#include "launcher/output/report_file.hpp"
#include "launcher/output/timeline_file.hpp"
#include "launcher/supervise/run.hpp"

namespace cgleash {

// What a scheduler's wrapper adds to a run. Both are called with every signal blocked, and not always in the
// same process, so they share no state.
class Listener {
 public:
  virtual ~Listener() = default;

  // Just before the job starts, with the `running` report.
  virtual void starting(const Report& /*report*/) {}

  // Once, after the last report is written and the job's processes and cgroup are gone.
  virtual Ending finished(const Report& /*report*/, Ending ending) { return ending; }
};

struct StartFailure {
  std::string text;
  int status = status_failure;
  int exec_error = 0;
};

class Outputs {
 public:
  Outputs(const Run& run, Listener& listener);

  // Before the job starts. A file that cannot be written is a Failure, or under a forgiving plan a warning.
  void open_reports();
  void open_timeline();
  void start_timeline(const std::vector<int>& jobs_descriptors);
  void write_running();

  // While the job runs. None of these waits for a file.
  void add(const TimelinePoint& point) {
    if (timeline_) timeline_->add(point);
  }
  void rewrite_running() { report_is_stale_ = report_ || history_; }
  void catch_up();

  // These write the last report, and return how the launcher is to end.
  Ending finish();
  Ending finish_not_started(StartFailure failure);

 private:
  template <typename File, typename Use>
  void attempt(std::optional<File>& file, Use use);
  std::vector<std::string> take_warnings();
  std::vector<std::string> write_reports(const Report& report);
  [[nodiscard]] Report completed(Report report) const;
  Ending deliver(const Report& report, Ending ending);

  const Plan& plan_;
  SharedState& shared_;
  Listener& listener_;
  JobFacts origin_;  // The user, the host and the date.
  std::optional<ReportFile> report_;
  std::optional<ReportFile> history_;  // The same report, in the history.
  std::optional<TimelineFile> timeline_;
  bool report_is_stale_ = false;
  Helper errand_;
};

}  // namespace cgleash
