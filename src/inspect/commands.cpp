#include "inspect/commands.hpp"

#include <unistd.h>

#include <cstdlib>
#include <filesystem>

#include "base/failure.hpp"
#include "base/text.hpp"
#include "inspect/fleet/summary_output.hpp"
#include "inspect/plot/plot.hpp"
#include "inspect/read/input.hpp"
#include "inspect/read/report_files.hpp"
#include "inspect/read/report_reader.hpp"
#include "inspect/show/show.hpp"
#include "inspect/why/why.hpp"
#include "sys/files.hpp"

namespace cgleash::inspect {
namespace {

std::string_view environment(const char* name) {
  const char* value = std::getenv(name);
  return value == nullptr ? "" : value;
}

bool takes_escapes(int fd) { return isatty(fd) == 1 && environment("TERM") != "dumb"; }

Palette palette() { return {takes_escapes(STDOUT_FILENO) && environment("NO_COLOR").empty()}; }

// A count on the terminal's last line.
class Progress {
 public:
  explicit Progress(std::size_t total) : total_(total) {}
  Progress(const Progress&) = delete;
  Progress& operator=(const Progress&) = delete;
  ~Progress() { erase(); }

  void step() {
    constexpr std::size_t reports_per_update = 500;
    if (++done_ % reports_per_update != 0 || !enabled_) return;
    shown_ = write_all(STDERR_FILENO, fmt::format("\rRead {} of {} reports", done_, total_));
  }

  void erase() {
    if (std::exchange(shown_, false)) write_all(STDERR_FILENO, "\r\033[K");
  }

 private:
  std::size_t total_;
  std::size_t done_ = 0;
  bool enabled_ = takes_escapes(STDERR_FILENO);
  bool shown_ = false;
};

std::optional<std::string> timeline_path(const Options& options, const Report& report) {
  if (options.timeline || !report.timeline) return options.timeline;
  return find_timeline(options.paths.front(), *report.timeline);
}

std::string timeline_is_gone(std::string_view recorded) {
  return fmt::format("the timeline {} is neither there nor beside the report. Name it with --timeline.",
                     in_quotes(recorded));
}

bool run_show(const Options& options) {
  const Report report = load_report(options.paths.front());
  Timeline timeline;
  bool whole = true;
  try {
    if (const auto path = timeline_path(options, report)) {
      timeline = load_timeline(*path);
    } else if (report.timeline) {
      complain(timeline_is_gone(*report.timeline));
    }
  } catch (const Failure& failure) {
    complain(failure.what());
    whole = false;
  }
  print(show(report, timeline, palette()));
  return whole;
}

void run_plot(const Options& options) {
  const std::string& report_path = options.paths.front();
  const Report report = load_report(report_path);
  const auto path = timeline_path(options, report);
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
  const ReportFiles files = find_reports(options.paths);
  for (const std::string& problem : files.problems) complain(problem);
  if (files.paths.empty()) {
    throw Failure("found no reports. Name the files that \"cgleash --report\" wrote, or their folder.");
  }

  Tally tally(options.by);
  Progress progress(files.paths.size());
  for (const std::string& path : files.paths) {
    try {
      tally.add(load_report(path));
    } catch (const Failure& failure) {
      progress.erase();
      complain(failure.what());
    }
    progress.step();
  }
  progress.erase();

  const Summary summary = std::move(tally).finish();
  switch (options.format) {
    case Options::Format::table: print(summary_table(summary, palette())); break;
    case Options::Format::csv: print(summary_csv(summary)); break;
    case Options::Format::json: print(summary_json(summary)); break;
  }
  const std::size_t damaged = files.paths.size() - summary.jobs;
  if (damaged != 0) {
    complain(fmt::format("left out {} of {}.", damaged, count_of(files.paths.size(), "file")));
  }
  return damaged == 0 && files.problems.empty();
}

void run_why(const std::string& path) {
  if (path == "-" && isatty(STDIN_FILENO) == 1) complain("paste the hold, then press Enter and Ctrl-D.");
  Holds holds;
  try {
    holds = find_holds(read_input(path, paste_size_limit));
  } catch (const Failure& failure) {
    throw Failure("cannot read {}: {}", path == "-" ? "standard input" : in_quotes(path), failure.what());
  }
  print(explain(holds, palette()));
}

}  // namespace

bool run(const Options& options) {
  switch (options.command) {
    case Options::Command::show: return run_show(options);
    case Options::Command::summary: return run_summary(options);
    case Options::Command::plot: run_plot(options); break;
    case Options::Command::why: run_why(options.paths.front()); break;
    case Options::Command::help: print(usage()); break;
    case Options::Command::version: print("cgleash-report " CGLEASH_VERSION "\n"); break;
  }
  return true;
}

void complain(std::string_view text) {
  write_all(STDERR_FILENO, "cgleash-report: " + printable(text) + "\n");
}

}  // namespace cgleash::inspect
