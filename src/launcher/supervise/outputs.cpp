#include "launcher/supervise/outputs.hpp"

#include "cgleash/history.hpp"
#include "launcher/judge/judge.hpp"
#include "launcher/judge/words.hpp"
#include "launcher/sys/machine.hpp"
#include "launcher/sys/users.hpp"

namespace cgleash {

Outputs::Outputs(const Run& run, Listener& listener)
    : plan_(run.plan),
      shared_(run.shared),
      listener_(listener),
      origin_{.user = user_name(plan_.user ? plan_.user->uid : own_uid()),
              .host = host_name(),
              .started = utc_now()} {}

template <typename File, typename Use>
void Outputs::attempt(std::optional<File>& file, Use use) {
  try {
    use();
  } catch (const Failure& failure) {
    file.reset();
    if (!plan_.forgiving) throw;
    shared_.evidence.warn({failure.what()});
  }
}

void Outputs::open_reports() {
  attempt(report_, [this] {
    if (plan_.report) report_.emplace(*plan_.report, plan_.report_format);
  });
  attempt(history_, [this] {
    if (!plan_.history) return;
    history_.emplace(new_history_path(*plan_.history, plan_.label), Format::json, MissingFolders::make);
  });
}

void Outputs::open_timeline() {
  attempt(timeline_, [this] {
    if (!plan_.timeline) return;
    timeline_.emplace(*plan_.timeline, plan_.timeline_with);
    // The old report has just been removed, so this finds them out however they are spelled.
    if (report_ && report_->exists()) {
      throw Failure("the report and the timeline are both {}. Give each its own file.",
                    in_quotes(*plan_.timeline));
    }
  });
}

void Outputs::start_timeline(const std::vector<int>& jobs_descriptors) {
  attempt(timeline_, [&] {
    if (timeline_) timeline_->start_writer(jobs_descriptors);
  });
}

void Outputs::write_running() {
  shared_.writing_since = now();
  const Report running = completed(judge(plan_, shared_.evidence));
  for (auto* file : {&report_, &history_}) {
    attempt(*file, [&] {
      if (*file) (*file)->write(running);
    });
  }
  shared_.writing_since = Seconds{};
  listener_.starting(running);
  if (shared_.warnings_said == shared_.evidence.warnings.size() || !is_writable_now(STDERR_FILENO)) return;
  shared_.writing_since = now();
  for (const auto& text : take_warnings()) say(text);
  shared_.writing_since = Seconds{};
}

// Those that are still to be said aloud.
std::vector<std::string> Outputs::take_warnings() {
  std::vector<std::string> texts;
  const auto& warnings = shared_.evidence.warnings;
  for (std::size_t& said = shared_.warnings_said; said < warnings.size(); ++said) {
    const auto& [text, aloud] = warnings.begin()[said];
    if (plan_.verbosity == Verbosity::verbose || (plan_.verbosity == Verbosity::normal && aloud)) {
      texts.push_back(text.str());
    }
  }
  return texts;
}

// Standard error may be a file on a dead server too, so a helper does the writing.
void Outputs::catch_up() {
  const Evidence& evidence = shared_.evidence;
  const std::size_t said = shared_.warnings_said;
  const bool nothing_new = said == evidence.warnings.size() && !report_is_stale_;
  if (nothing_new || evidence.cause || evidence.main_ended() || !errand_.wait({})) return;
  const auto warnings = take_warnings();
  if (warnings.empty() && !report_is_stale_) return;
  const auto running = report_is_stale_ ? std::optional(completed(judge(plan_, evidence))) : std::nullopt;
  const bool started = errand_.start(Helper::As::sibling, [&] {
    if (running && running->verdict == Verdict::running) write_reports(*running);
    for (const auto& text : warnings) say(text);
    return std::string();
  });
  if (started) report_is_stale_ = false;
  if (!started) shared_.warnings_said = said;
}

// Returns a message for each file that could not be written.
std::vector<std::string> Outputs::write_reports(const Report& report) {
  std::vector<std::string> faults;
  for (auto* file : {&report_, &history_}) {
    try {
      if (*file) (*file)->write(report);
    } catch (const Failure& failure) {
      faults.emplace_back(failure.what());
    }
  }
  return faults;
}

Report Outputs::completed(Report report) const {
  report.job.user = origin_.user;
  report.job.host = origin_.host;
  if (report.verdict != Verdict::not_started) report.job.started = origin_.started;
  if (timeline_) report.timeline = timeline_->path();
  return report;
}

Ending Outputs::finish() {
  if (const auto warning = timeline_ ? timeline_->finish() : std::nullopt) shared_.evidence.warn({*warning});
  const Report report = completed(judge(plan_, shared_.evidence));
  return deliver(report, ending_of(report));
}

Ending Outputs::finish_not_started(StartFailure failure) {
  if (timeline_) timeline_->finish();
  return deliver(completed(judge_not_started(plan_, shared_.evidence, std::move(failure.text))),
                 {false, failure.status, failure.exec_error});
}

Ending Outputs::deliver(const Report& report, Ending ending) {
  shared_.fallback_ending = ending;
  shared_.writing_since = now();
  constexpr Seconds time_for_errand{1};
  if (!errand_.wait(time_for_errand)) errand_.kill();
  const auto unwritten = write_reports(report);
  for (const auto& text : take_warnings()) say(text);
  for (const auto& text : unwritten) say(text);

  const bool wanted =
      plan_.verbosity == Verbosity::verbose || (plan_.verbosity == Verbosity::normal && is_news(report));
  if (report.verdict == Verdict::not_started) {
    say(report.summary);
  } else if (wanted || !unwritten.empty()) {
    const std::string times = plan_.verbosity == Verbosity::verbose ? describe_times(report.job) : "";
    say(fmt::format("{}: {}{}{}", name(report.verdict), report.summary,
                    report.advice ? " " + report.advice->text : "", times.empty() ? "" : " " + times));
  }
  shared_.writing_since = Seconds{};
  return listener_.finished(report, ending);
}

}  // namespace cgleash
