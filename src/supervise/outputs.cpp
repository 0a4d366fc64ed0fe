#include "supervise/outputs.hpp"

#include "judge/judge.hpp"
#include "sys/machine.hpp"
#include "sys/users.hpp"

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

void Outputs::open_report() {
  attempt(report_, [this] {
    if (plan_.report) report_.emplace(*plan_.report, plan_.report_format);
  });
}

void Outputs::open_timeline() {
  attempt(timeline_, [this] {
    if (!plan_.timeline) return;
    timeline_.emplace(*plan_.timeline);
    // The old report has just been removed, so this finds them out however they are spelled.
    if (report_ && report_->exists()) {
      throw Failure("the report and the timeline are both {}. Give each its own file.",
                    in_quotes(*plan_.timeline));
    }
  });
}

void Outputs::write_running() {
  const Report running = completed(judge(plan_, shared_.evidence));
  attempt(report_, [&] {
    if (report_) report_->write(running);
  });
  listener_.starting(running);
  say_warnings(false);
}

void Outputs::say_warnings(bool patiently) {
  const auto& warnings = shared_.evidence.warnings;
  for (std::size_t& said = shared_.warnings_said; said < warnings.size(); ++said) {
    const auto& [text, aloud] = warnings.begin()[said];
    if (plan_.verbosity == Verbosity::quiet || (plan_.verbosity == Verbosity::normal && !aloud)) continue;
    if (!patiently && !is_writable_now(STDERR_FILENO)) return;
    say(text.str());
  }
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
  return deliver(completed(judge_not_started(plan_, shared_.evidence, std::move(failure.text))),
                 {false, failure.status});
}

Ending Outputs::deliver(const Report& report, Ending ending) {
  std::optional<std::string> unwritten;
  try {
    if (report_) report_->write(report);
  } catch (const Failure& failure) {
    unwritten = failure.what();
  }
  say_warnings(true);
  if (unwritten) say(*unwritten);

  const bool wanted =
      plan_.verbosity == Verbosity::verbose || (plan_.verbosity == Verbosity::normal && is_news(report));
  if (report.verdict == Verdict::not_started) {
    say(report.summary);
  } else if (wanted || unwritten) {
    say(fmt::format("{}: {}{}", name(report.verdict), report.summary,
                    report.advice ? " " + report.advice->text : ""));
  }
  return listener_.finished(report, ending);
}

}  // namespace cgleash
