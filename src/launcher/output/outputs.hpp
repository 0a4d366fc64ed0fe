// All that a run writes: the report, the timeline, and the lines on standard error.
#pragma once

#include <sys/utsname.h>

#include "cgleash/history.hpp"
#include "cgleash/launch.hpp"
#include "launcher/output/live.hpp"
#include "launcher/output/timeline.hpp"
#include "launcher/run/run.hpp"

namespace cgleash {

// While the job runs, a process of its own does the writing, so that a file system that hangs holds up
// nothing else. It is started before the supervisor if there is a timeline, and otherwise on first use.
class Outputs {
 public:
  Listener& listener;
  Wish wish;  // The listener's, at the last call of add().

  Outputs(Run& run, Listener& of_run) : listener(of_run), run_(run) {
    if (utsname names{}; uname(&names) == 0) host_ = names.nodename;
  }

  // Before the job starts. A file that cannot be written is a Failure, or under a forgiving plan a warning.
  void open_reports() {
    if (plan_.report) attempt(report_, [this] { report_.emplace(*plan_.report, plan_.report_format); });
    if (!plan_.history) return;
    if (plan_.name_in_history.empty()) plan_.name_in_history = new_history_name(plan_.job.label);
    const std::string path = *plan_.history + "/" + plan_.name_in_history;
    attempt(history_, [&] { history_.emplace(path, Format::json, MissingFolders::make); });
  }

  void open_timeline() {
    if (!plan_.timeline) return;
    attempt(timeline_, [this] {
      timeline_.emplace(*plan_.timeline, plan_.timeline_with);
      // The old report has just been removed, so this finds them out however they are spelled.
      if (!report_ || !report_->exists()) return;
      throw Failure("the report and the timeline are both {}. Give each its own file.",
                    in_quotes(*plan_.timeline));
    });
  }

  void start_timeline() {
    attempt(timeline_, [this] {
      if (!timeline_ || start_writer(false)) return;
      throw Failure("cannot start the timeline's writer: {}. Check \"ulimit -a\" and the cgroup's pids.max.",
                    reason());
    });
  }

  void write_running(const Evidence& evidence) {
    shared_.writing_since = now();
    const Report running = completed(judge(plan_, evidence));
    const std::size_t known = plan_.warnings.size();
    if (report_) attempt(report_, [&] { report_->write(running); });
    if (history_) attempt(history_, [&] { history_->write(running); });
    for (std::size_t i = known; i < plan_.warnings.size(); ++i) warn(plan_.warnings[i].text);
    say_warnings(evidence, false);
    shared_.writing_since = Seconds{};
    listener.starting(running);
  }

  // While the job runs. This never waits for a file.
  void add(const Decision& decision, const Evidence& evidence) {
    for (const TimelinePoint& point : decision.timeline) {
      if (timeline_ && !send({Errand::point, point})) dropped_rows_ = true;
    }
    const bool has_sample = !decision.timeline.empty() && !evidence.fate.wall;
    const Seconds age = has_sample ? decision.timeline.back().at : Seconds{};
    wish = has_sample ? listener.running(live_.show(plan_.job, user_, evidence, age), age) : Wish{};
    const bool rewrites = decision.rewrite_report && (report_ || history_);
    if (evidence.fate.wall || evidence.fate.main_ended() || (!rewrites && !has_more_to_say(evidence))) return;
    if (errands_.writer || start_writer(true)) send({rewrites ? Errand::rewrite : Errand::say});
  }

  // For the last report, beside the evidence's.
  void warn(std::string text) { last_warnings_.push_back(std::move(text)); }

  // Writes the last report, and returns how the launcher is to end.
  Ending finish(const Evidence& evidence, const std::optional<StartFailure>& failure) {
    stop_writer();
    Report report =
        completed(failure ? judge_not_started(plan_, evidence, failure->text) : judge(plan_, evidence));
    report.warnings.insert(report.warnings.end(), last_warnings_.begin(), last_warnings_.end());
    const Ending ending =
        failure ? failure->ending : ending_of(report, evidence.fate.cause == Cause::scheduler_time);
    shared_.fallback_ending = ending;
    shared_.writing_since = now();
    const auto unwritten = write_reports(report);
    say_warnings(evidence, true);
    for (const auto& text : plan_.verbosity == Verbosity::quiet ? Texts{} : last_warnings_) say(text);
    for (const auto& text : unwritten) say(text);
    if (failure) say(report.summary);
    const bool is_told = is_wanted(is_news(report)) || !unwritten.empty();
    if (!failure && is_told) say(in_one_line(report) + times(report.job));
    shared_.writing_since = Seconds{};
    return listener.finished(report, ending);
  }

 private:
  using Texts = std::vector<std::string>;
  struct Errand {
    enum { point, say, rewrite, stop } kind = stop;
    TimelinePoint figures;
  };

  void attempt(auto& file, const auto& use) {
    try {
      use();
    } catch (const Failure& failure) {
      file.reset();
      if (!plan_.forgiving) throw;
      plan_.warnings.push_back({failure.what()});
    }
  }

  [[nodiscard]] bool is_wanted(bool usually) const {
    return plan_.verbosity == Verbosity::verbose || (plan_.verbosity == Verbosity::normal && usually);
  }

  [[nodiscard]] bool has_more_to_say(const Evidence& evidence) const {
    const std::size_t said = std::min(shared_.warnings_said, evidence.warnings.size());
    return std::ranges::any_of(std::span(evidence.warnings).subspan(said),
                               [this](auto& one) { return is_wanted(one.aloud); });
  }

  // While the job runs, only if that would not wait.
  void say_warnings(const Evidence& evidence, bool may_wait) {
    pollfd writable{STDERR_FILENO, POLLOUT, 0};
    if (!has_more_to_say(evidence) || (!may_wait && poll(&writable, 1, 0) <= 0)) return;
    while (shared_.warnings_said < evidence.warnings.size()) {
      const auto& [text, is_aloud] = evidence.warnings[shared_.warnings_said++];
      if (is_wanted(is_aloud)) say(text);
    }
  }

  [[nodiscard]] std::string times(const JobFacts& job) const {
    if (plan_.verbosity != Verbosity::verbose || !job.wall) return "";
    const std::string line = " It ran " + duration(*job.wall);
    if (!job.user_cpu || !job.system_cpu) return line + ".";
    return fmt::format("{}, and used {} of CPU time.", line, duration(*job.user_cpu + *job.system_cpu));
  }

  [[nodiscard]] Report completed(Report report) const {
    report.job.user = user_;
    report.job.host = host_;
    report.job.updated = utc_now();
    report.job.pid = run_.front;
    if (report.verdict != Verdict::not_started) report.job.started = started_;
    if (timeline_) report.timeline = timeline_->path;
    return report;
  }

  // Returns a message for each file that could not be written.
  Texts write_reports(const Report& report) {
    Texts faults;
    for (auto* file : {&report_, &history_}) {
      try {
        if (*file) (*file)->write(report);
      } catch (const Failure& failure) {
        faults.emplace_back(failure.what());
      }
    }
    return faults;
  }

  // The writer's whole life. Returns why rows of the timeline are missing, if any are.
  std::string write_errands() {
    setsid();  // To outlive a SIGKILL to the launcher's process group.
    errands_.writer = Fd();
    if (timeline_) run_.close_inherited();
    if (timeline_ && !timeline_->wait_for_reader(errands_.reader.get())) return "";
    for (Errand errand;
         read(errands_.reader.get(), &errand, sizeof errand) > 0 && errand.kind != Errand::stop;) {
      if (errand.kind == Errand::point && timeline_) timeline_->add(errand.figures);
      if (errand.kind == Errand::point) continue;
      Evidence evidence;
      Kills kills;
      shared_.handover.load(evidence, kills);
      const Report running = completed(judge(plan_, evidence));
      if (errand.kind == Errand::rewrite && running.verdict == Verdict::running) {
        write_reports(running);
        listener.rewritten(running);
      }
      say_warnings(evidence, false);
    }
    return timeline_ ? timeline_->finish() : "";
  }

  bool start_writer(bool as_sibling) {
    errands_ = make_pipe();
    const bool started = errands_.writer && fcntl(errands_.writer.get(), F_SETFL, O_NONBLOCK) == 0 &&
                         writer_.start("cgleash-writer", as_sibling, [this] { return write_errands(); });
    errands_.reader = Fd();
    if (!started) errands_ = {};
    if (timeline_) timeline_->close();
    return started;
  }

  bool send(const Errand& errand) { return write(errands_.writer.get(), &errand, sizeof errand) > 0; }

  void stop_writer() {
    constexpr Seconds patience{3};
    if (!errands_.writer) return;
    retry_for(patience, [this] { return send({}) || errno != EAGAIN; });
    auto why = writer_.finish(patience);
    if (!why || (why->empty() && dropped_rows_)) why = "the file did not take them in time";
    if (timeline_ && !why->empty()) warn("The timeline lacks rows that could not be written: " + *why + ".");
  }

  Run& run_;
  Plan& plan_ = run_.plan;
  Shared& shared_ = run_.shared;
  std::string user_ = user_name(plan_.user ? plan_.user->uid : own_uid());
  std::optional<std::string> host_;
  std::string started_ = utc_now();
  std::optional<ReportFile> report_;
  std::optional<ReportFile> history_;  // The same report, in the history.
  std::optional<TimelineFile> timeline_;
  LiveFile live_;
  Texts last_warnings_;
  Pipe errands_;
  Helper writer_;
  bool dropped_rows_ = false;
};

}  // namespace cgleash
