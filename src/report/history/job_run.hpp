// What is known of one run of a job, whether a report or a scheduler's history tells it.
#pragma once

#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "report/history/bounds.hpp"
#include "report/read/figures.hpp"
#include "report/read/need.hpp"

namespace cgleash::report {

// The real program behind any wrappers, with its script or subcommand: "python3 train.py", "samtools sort".
std::string command_name(const std::vector<std::string>& command);

// The words of each command in a line of shell. Nothing is expanded.
std::vector<std::vector<std::string>> shell_commands(std::string_view script);

constexpr double gib_hours_of(Bytes size, Seconds time) {
  return ratio(size, mebibytes(1024)) * time.count() / 3600;
}

// A report that may be one of several of its job.
struct JobPart {
  std::string job;  // The same in all of them.
  std::optional<int> step;
  std::optional<int> rank;
  int tasks = 1;
  bool is_allocation = false;  // The run's figures are those of its node. Otherwise they are one rank's.
  bool whole_script = false;
  bool was_victim = false;  // One of its own processes was killed for memory.
  std::optional<Bytes> own_need;
};

// What a scheduler or a workflow engine measured of a run, on its worst node.
struct Reading {
  std::optional<Bytes> need;       // Its figure. 0 means that it took no sample.
  Bytes largest_part = unlimited;  // If that is a sum of peaks, the largest of them, or 0 if it is unknown.
  Bytes at_most;                   // Another figure, which may overstate the need but misses no peak.
  Seconds interval{};              // Between its samples. 0 if the figure is the need itself.
};

// Text that is unknown is empty. Sizes are for each node.
struct JobRun {
  std::string id;          // The scheduler's.
  std::string array_task;  // As in JobFacts, where that is not its id.
  std::string identity;    // The same in each history that lists this run. Empty if nothing tells.
  std::string command;
  std::string label;
  std::string user;
  std::string host;
  std::string folder;
  std::string group;
  std::string file;       // That it was read from.
  std::string peak_step;  // The programs that surely set its peak, and the share of the run that they took.
  double peak_step_share = 1;
  bool met_users_limit = false;  // It gave way in a budget, or met the limit of a cgleash around it.
  std::size_t arguments = 0;     // A hash of the whole command line, if a report tells it.

  Verdict verdict = Verdict::exited;
  bool failed = false;            // For no reason of memory, and perhaps before it had shown its need.
  bool by_scheduler = false;      // The figures are samples, and nobody checked which limit caused a kill.
  bool may_count_cache = false;   // Its samples may include the page cache, which fills any limit.
  bool unexplained_kill = false;  // By SIGKILL, and nothing records who sent it.
  bool lost_process = false;      // For memory, and it went on.
  bool has_advice = false;        // In its report.

  std::optional<Need> need;
  Bytes mapped;  // 0 if it is unknown.
  std::optional<Bytes> requested;
  std::optional<Bytes> advised;  // By the launcher, if it watched the run.
  std::optional<Bounds> bounds;
  // What the record lacks, so that its figures cannot lower the request: "the column NTasks is missing".
  std::string gap;
  std::optional<Bytes> input;
  int nodes = 1;
  std::string option;  // How Slurm was asked, as in AllocationFacts.
  int units = 1;
  bool is_part_of_script = false;  // What the script did before and after was not seen.
  bool is_one_step = false;        // The request is a step's own --mem, and not the job's.
  std::optional<JobPart> part;

  std::optional<Moment> submitted;
  std::optional<Moment> started;
  std::optional<Seconds> wall;
  std::optional<Seconds> cpu;
  std::optional<double> cpus;

  // Runs before this one that memory ended, and that have no record of their own.
  std::size_t earlier_kills = 0;
  std::optional<double> earlier_gib_hours;

  // Each of these three sets the bounds. Call one last, when all else is known.
  // The launcher measured `need`.
  void set_watched();

  void set_reading(const Reading& reading);

  // A scheduler ended it for memory at this limit, if that is known.
  void set_killed(std::optional<Bytes> limit, std::optional<Bytes> highest);

  // It ended by itself, or used up the time that its scheduler gave it.
  [[nodiscard]] bool ran_its_course() const {
    return ended_itself(verdict) || (by_scheduler && verdict == Verdict::time_limit);
  }

  // A job that was killed from outside, or has not ended, stopped at a point that says nothing of its need.
  [[nodiscard]] bool tells_of_need() const { return need && (ran_its_course() || asked_too_little(verdict)); }

  [[nodiscard]] bool is_last_report() const { return !by_scheduler && verdict != Verdict::running; }

  // Attempts under cgleash-fit have one PID, and may start in the same second. Only their times differ.
  [[nodiscard]] std::string identity_of_attempt() const;

  // Nothing if the start is unknown, or only counted from that of a workflow.
  [[nodiscard]] std::optional<Moment> end() const;

  // Its request or, with none, its need.
  [[nodiscard]] std::optional<Bytes> held() const { return requested || !need ? requested : need->bytes; }

  // So much on each node, for as long as it ran.
  [[nodiscard]] std::optional<double> gib_hours(std::optional<Bytes> size) const;
};

JobRun run_of(const Report& report);

// Where a reader puts what it finds.
struct RunSink {
  std::function<void(JobRun&)> take;
  std::function<void(std::string_view)> leave_out;  // Gets the line and the cause, for a damaged record.
};

}  // namespace cgleash::report
