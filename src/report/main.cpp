// The commands' dealings with files and the terminal.
#include <unistd.h>

#include <filesystem>

#include "cgleash/files.hpp"
#include "cgleash/text.hpp"
#include "report/advise/advise.hpp"
#include "report/history/readers.hpp"
#include "report/options.hpp"
#include "report/plot/plot.hpp"
#include "report/read/input.hpp"
#include "report/read/reports.hpp"
#include "report/replay/replay.hpp"
#include "report/show/show.hpp"
#include "report/summary/summary_output.hpp"
#include "report/text/console.hpp"
#include "report/top/top.hpp"
#include "report/why/why.hpp"

namespace cgleash::report {
namespace {

std::optional<std::string> timeline_path(const Options& options, const std::string& path,
                                         const Report& report) {
  if (options.timeline || !report.timeline) return options.timeline;
  return find_timeline(path, *report.timeline);
}

std::string timeline_is_gone(std::string_view recorded) {
  return fmt::format("the timeline {} is neither there nor beside the report. Name it with --timeline.",
                     in_quotes(recorded));
}

bool run_show(const Options& options) {
  const auto [report_path, report, whole_job] = read_job_reports(options.paths);
  Timeline timeline;
  bool whole = true;
  try {
    if (const auto path = timeline_path(options, report_path, report)) {
      timeline = load_timeline(*path);
    } else if (report.timeline) {
      complain(timeline_is_gone(*report.timeline));
    }
  } catch (const Failure& failure) {
    complain(failure.what());
    whole = false;
  }
  print(show(report, timeline, palette(), whole_job,
             report.verdict == Verdict::running ? describe_liveness(report.job) : ""));
  return whole;
}

void run_plot(const Options& options) {
  const std::string& report_path = options.paths.front();
  const Report report = load_report(report_path);
  const auto path = timeline_path(options, report_path, report);
  if (!path && report.timeline) throw Failure("cannot plot: {}", timeline_is_gone(*report.timeline));
  if (!path) {
    throw Failure("cannot plot {}: the job kept no timeline. Run it with \"cgleash --timeline FILE\".",
                  in_quotes(report_path));
  }
  const std::string svg = plot(report, load_timeline(*path));
  if (options.output == "-") return print(svg);

  std::error_code absent;
  for (const std::string& input : {report_path, *path}) {
    if (std::filesystem::equivalent(input, options.output, absent)) {
      throw Failure("the plot would overwrite {}, which it is drawn from. Give -o another name.",
                    in_quotes(input));
    }
  }
  Fd file = open_at(AT_FDCWD, options.output, O_WRONLY | O_CREAT | O_TRUNC, 0666);
  if (!file || !write_all(file.get(), svg) || close(file.release()) != 0) {
    throw Failure("cannot write the plot to {}: {}.", in_quotes(options.output), reason());
  }
}

bool run_summary(const Options& options) {
  Tally tally(options.by, options.since);
  const bool whole = read_runs(options.paths, [&](const JobRun& run) { tally.add(run); });
  const Summary summary = std::move(tally).finish();
  switch (options.format) {
    case Options::Format::table: print(summary_table(summary, options.wide, palette())); return whole;
    case Options::Format::html: print(summary_page(summary)); return whole;
    case Options::Format::csv:
      print(summary_csv(summary, options.wide));
      if (!summary.gaps.empty()) complain(gaps_note(summary));
      break;
    case Options::Format::json: print(summary_json(summary, options.wide)); break;
    case Options::Format::prometheus: print(summary_prometheus(summary)); break;
  }
  // The table and the page say it themselves.
  if (summary.undated != 0) complain(undated_note(summary));
  return whole;
}

bool run_replay(const Options& options) {
  Replay replay;
  const bool whole = read_runs(
      options.paths, [&](const JobRun& run) { replay.add(run); }, most_replayed);
  replay.play(options.advice.policy, options.advice.usual_request, options.chosen_at == ChosenAt::start);
  if (options.chosen_at == ChosenAt::submit && replay.chosen_at_start() != 0) {
    const std::string jobs = count_of(replay.chosen_at_start(), "job");
    complain("the history does not say when " + jobs + " came into the queue, so the start stands for that.");
  }
  print(options.lists_attempts ? replay_attempts(replay)
                               : replay_table(replay, options.advice.policy, palette()));
  return whole;
}

void run_top(const Options& options) {
  switch (options.top_format) {
    case Options::TopFormat::json: return print(top_json(find_live_jobs()));
    case Options::TopFormat::prometheus: return print(top_prometheus(find_live_jobs()));
    case Options::TopFormat::classad: return print(top_classad(find_live_jobs()));
    case Options::TopFormat::table: break;
  }
  const auto draw = [](Window window) {
    const LiveJobs jobs = find_live_jobs();
    const char* none =
        geteuid() == 0 ? "No job runs under cgleash here.\n" : "No job of yours runs under cgleash here.\n";
    return top_table(jobs, palette(), window) + (jobs.empty() && isatty(STDOUT_FILENO) == 1 ? none : "");
  };
  options.once || !takes_escapes(STDOUT_FILENO) ? print(draw({})) : keep_showing(draw);
}

bool run_list(const Options& options) {
  JobList list(options.list_format, options.verdicts, options.since);
  const bool whole = read_runs(
      options.paths, [&](const JobRun& run) { list.add(run); }, most_listed);
  std::vector<std::string> notes;
  print(std::move(list).text(palette(), notes));
  for (const std::string& note : notes) complain(note);
  return whole;
}

void run_why(const std::string& path) {
  if (path == "-" && isatty(STDIN_FILENO) == 1) complain("paste the text, then press Enter and Ctrl-D.");
  std::string pasted;
  try {
    pasted =
        has_node_record(path) ? render(load_report(path), Format::json) : read_input(path, paste_size_limit);
    plain_text(pasted);
  } catch (const Failure& failure) {
    throw Failure("cannot read {}: {}", path == "-" ? "standard input" : in_quotes(path), failure.what());
  }
  print(explain(pasted, palette()));
}

// False if some input was named on standard error and passed over.
bool run(const Options& options) {
  switch (options.command) {
    case Options::Command::show: return run_show(options);
    case Options::Command::summary: return run_summary(options);
    case Options::Command::replay: return run_replay(options);
    case Options::Command::list: return run_list(options);
    case Options::Command::top: run_top(options); break;
    case Options::Command::advise: print(advise_requests(options.paths, options.advice)); break;
    case Options::Command::plot: run_plot(options); break;
    case Options::Command::why: run_why(options.paths.front()); break;
    case Options::Command::help: print(usage()); break;
    case Options::Command::version: print("cgleash-report " CGLEASH_VERSION "\n"); break;
  }
  return true;
}

}  // namespace
}  // namespace cgleash::report

int main(int argc, char** argv) {
  using namespace cgleash::report;
  constexpr int bad_input = 1;
  constexpr int bad_usage = 2;

  int on_failure = bad_usage;
  try {
    const Options options = parse_options(argc, argv);
    on_failure = bad_input;
    return run(options) ? 0 : bad_input;
  } catch (const std::exception& error) {
    complain(error.what());
    return on_failure;
  }
}
