#include "cgleash/run.hpp"

#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "cgleash/report/report_file.hpp"
#include "cgleash/supervise/front.hpp"
#include "cgleash/supervise/spawn.hpp"
#include "cgleash/supervise/supervisor.hpp"
#include "cgleash/sys/machine.hpp"

namespace cgleash {
namespace {

Ending ending_of(const Evidence& evidence, Verdict verdict) {
  if (evidence.start_failure) return {false, evidence.start_failure->status};
  if (verdict == Verdict::exited) return {false, evidence.job.exit_code.value_or(0)};
  return {true, verdict == Verdict::signaled ? evidence.job.signal.value_or(SIGKILL) : SIGKILL};
}

// Otherwise a file of ours could become standard error, and get our messages.
void reserve_standard_error() {
  if (fcntl(STDERR_FILENO, F_GETFD) >= 0) return;
  Fd placeholder = open_at(AT_FDCWD, "/", O_PATH);
  if (placeholder.get() == STDERR_FILENO) placeholder.release();
  if (placeholder) dup3(placeholder.get(), STDERR_FILENO, O_CLOEXEC);
}

class Run {
 public:
  Run(const Plan& plan, Listener& listener)
      : plan_(plan), listener_(listener), ledger_(make_ledger()), journal_(plan, ledger_) {}

  Ending launch() {
    try {
      open_outputs();
      return split();
    } catch (const Failure& failure) {
      return fail(failure.what());
    }
  }

  Ending refuse(std::string_view why) {
    try {
      if (plan_.report) report_file_.emplace(*plan_.report, plan_.report_format);
    } catch (const Failure& failure) {
      say(failure.what());
    }
    return fail(why);
  }

 private:
  // Under a forgiving plan, a file that cannot be written costs a warning and not the job.
  template <typename File, typename Use>
  void attempt(std::optional<File>& file, Use use) {
    try {
      use();
    } catch (const Failure& failure) {
      file.reset();
      if (!plan_.forgiving) throw;
      journal_.warn({failure.what()});
    }
  }

  void open_outputs() {
    if (plan_.report) {
      attempt(report_file_, [this] { report_file_.emplace(*plan_.report, plan_.report_format); });
    }
    if (!plan_.timeline) return;
    attempt(timeline_, [this] {
      timeline_.emplace(*plan_.timeline);
      // The old report has just been removed, so this finds them out however they are spelled.
      if (report_file_ && report_file_->exists()) {
        throw Failure("the report and the timeline are both {}. Give each its own file.",
                      in_quotes(*plan_.timeline));
      }
    });
  }

  // Becomes the front, and starts the supervisor.
  Ending split() {
    const Fd signal_queue = open_signal_queue();
    auto relays = make_pipe();
    if (!relays) throw fork_failure();
    auto& [relays_in, relays_out] = *relays;
    // A shell that execs us leaves us its background commands.
    siginfo_t child{};
    const bool has_children = waitid(P_ALL, 0, &child, WEXITED | WNOHANG | WNOWAIT) == 0;
    std::vector<int> strangers = has_children ? descendants(getpid()) : std::vector<int>{};
    adopt_orphans();
    journal_.evidence.job.started = utc_now();
    ledger_.started = now();

    const pid_t front = getpid();
    ledger_.footprint.owner = front;
    const pid_t supervisor = fork();
    if (supervisor < 0) throw fork_failure();
    if (supervisor == 0) {
      relays_out = Fd();
      ledger_.ending = start_and_supervise({front, relays_in.get(), signal_queue.get()});
      _exit(0);
    }
    stand_for_job(supervisor, signal_queue.get(), relays_out.get(), ledger_);
    return ledger_.ending ? *ledger_.ending : rescue(signal_queue.get(), std::move(strangers));
  }

  static void adopt_orphans() {
    if (prctl(PR_SET_CHILD_SUBREAPER, 1) != 0) throw Failure("cannot adopt the job's orphans: {}.", reason());
  }

  Ending start_and_supervise(FrontLink front) {
    try {
      adopt_orphans();
      try {
        start(enclose(plan_, ledger_.footprint), front.pid);
      } catch (const Obstacle& obstacle) {
        if (!enclosure_) throw;
        monitor_.reset();
        enclosure_.reset();
        start(enclose(plan_, ledger_.footprint, obstacle), front.pid);
      }
    } catch (const Failure& failure) {
      return fail(failure.what());
    }
    close_inherited();
    enclosure_->job_started();
    return supervise_to_end(front);
  }

  Watch watch(std::unique_ptr<Enclosure> enclosure) {
    enclosure_ = std::move(enclosure);
    journal_.evidence.limits = enclosure_->limits();
    for (const Warning& warning : enclosure_->take_warnings()) journal_.warn(warning);
    const Watch watch{plan_, *enclosure_, ledger_, journal_};
    monitor_ = std::make_unique<Monitor>(watch, timeline_ ? &*timeline_ : nullptr);
    return watch;
  }

  void start(std::unique_ptr<Enclosure> enclosure, pid_t front) {
    watch(std::move(enclosure));
    const Report running = report();
    if (report_file_) attempt(report_file_, [&] { report_file_->write(running); });
    listener_.starting(running);
    journal_.speak(false);
    // Until the front has its witness, a signal to the group would reach the job twice.
    while (!ledger_.front_ready && getppid() == front) usleep(100);
    monitor_->begin();
    ledger_.started = now();
    spawn_job(plan_, *enclosure_, signals_, ledger_);
  }

  // The supervisor was killed, and the job's processes have become ours.
  Ending rescue(int signal_queue, std::vector<int> strangers) {
    journal_.catch_up();
    auto enclosure = adopt_cgroup_enclosure(plan_, ledger_.footprint);
    watch(enclosure ? std::move(enclosure) : make_polled_enclosure(plan_, std::move(strangers)));
    return supervise_to_end({.signal_queue = signal_queue});
  }

  Ending supervise_to_end(FrontLink front) {
    supervise({plan_, *enclosure_, ledger_, journal_}, *monitor_, front);
    Evidence& evidence = journal_.evidence;
    evidence.start_failure = explain(ledger_.misfire, plan_);
    if (evidence.start_failure) {
      evidence.job = {evidence.job.command, evidence.job.id, evidence.job.user, evidence.job.host};
      evidence.memory = {};
    }
    return finish();
  }

  Ending fail(std::string_view why) {
    journal_.evidence.start_failure = StartFailure{std::string(why), status_failure};
    journal_.evidence.job.started.reset();
    return finish();
  }

  Report report() {
    Report report = make_report(journal_.evidence);
    if (timeline_) report.timeline = timeline_->path();
    return report;
  }

  Ending finish() {
    monitor_.reset();
    enclosure_.reset();
    if (const auto warning = timeline_ ? timeline_->finish() : std::nullopt) journal_.warn({*warning});
    const Report last = report();
    std::optional<std::string> unwritten;
    try {
      if (report_file_) report_file_->write(last);
    } catch (const Failure& failure) {
      unwritten = failure.what();
    }
    journal_.speak(true);
    if (unwritten) say(*unwritten);

    const bool wanted =
        plan_.verbosity == Verbosity::verbose || (plan_.verbosity == Verbosity::normal && is_news(last));
    if (last.verdict == Verdict::not_started) {
      say(last.summary);
    } else if (wanted || unwritten) {
      say(fmt::format("{}: {}{}", name(last.verdict), last.summary,
                      last.advice ? " " + last.advice->text : ""));
    }
    return listener_.finished(last, ending_of(journal_.evidence, last.verdict));
  }

  const Plan& plan_;
  Listener& listener_;
  const InheritedSignals signals_ = block_signals();
  Ledger& ledger_;
  Journal journal_;
  std::optional<ReportFile> report_file_;
  std::optional<TimelineFile> timeline_;
  std::unique_ptr<Enclosure> enclosure_;
  std::unique_ptr<Monitor> monitor_;
};

}  // namespace

void run(const Plan& plan, Listener& listener) {
  reserve_standard_error();
  Run run(plan, listener);
  end_process(run.launch());
}

void refuse(const Plan& plan, Listener& listener, std::string_view why) {
  reserve_standard_error();
  Run run(plan, listener);
  end_process(run.refuse(why));
}

}  // namespace cgleash
