// The exit/hold report, and what --check finds. cgleash-report(5) describes each field.
#pragma once

#include <cerrno>
#include <csignal>

#include "cgleash/limits.hpp"

namespace cgleash {

enum class Verdict {
  exited,
  signaled,
  memory_limit,
  outer_limit,
  host_memory,
  outside_memory,
  inner_limit,
  soft_limit,
  stalled,
  not_started,
  running,
  lost,
  time_limit,
  process_limit,
};

constexpr std::array<std::string_view, 14> verdict_names{
    "exited",         "signaled",    "memory-limit", "outer-limit",  "host-memory",
    "outside-memory", "inner-limit", "soft-limit",   "stalled",      "not-started",
    "running",        "lost",        "time-limit",   "process-limit"};

constexpr std::string_view name(Verdict verdict) { return verdict_names[static_cast<std::size_t>(verdict)]; }

// It ran, and no limit ended it.
constexpr bool ended_itself(Verdict verdict) {
  return verdict == Verdict::exited || verdict == Verdict::signaled;
}

// The job's request was too small: it earns a hold, and advice to ask for more.
constexpr bool asked_too_little(Verdict verdict) {
  return verdict == Verdict::memory_limit || verdict == Verdict::soft_limit || verdict == Verdict::stalled;
}

constexpr int status_time_limit = 124;  // As timeout(1) has it.
constexpr int status_failure = 125;
constexpr int status_cannot_execute = 126;
constexpr int status_not_found = 127;

constexpr int status_of_failed_exec(int error) {
  return error == ENOENT ? status_not_found : status_cannot_execute;
}

constexpr bool asks_to_end(int signal) {
  return signal == SIGTERM || signal == SIGINT || signal == SIGHUP || signal == SIGQUIT;
}

constexpr bool stops_for_job_control(int signal) {
  return signal == SIGTSTP || signal == SIGTTIN || signal == SIGTTOU;
}

// How the launcher's own process ends.
struct Ending {
  bool by_signal = false;
  int number = 0;      // The signal, or the exit code.
  int exec_error = 0;  // The errno, if the job could not be executed.
};

constexpr int report_format = 1;

enum class Format { json, classad, text };

struct Hold {
  static constexpr int out_of_resources = 34;  // HTCondor's code for a job that outgrew its request.
  static constexpr int for_memory = 102;
  int code = out_of_resources;
  int subcode = for_memory;
  std::string reason;
  CGLEASH_FIELDS(code, subcode, reason)
};

struct Advice {
  Bytes request;
  std::string text;
  std::optional<std::string> option;
  CGLEASH_FIELDS(request_bytes, text, option)
};

struct JobFacts {
  std::vector<std::string> command;
  std::optional<std::string> id;
  std::optional<std::string> user;
  std::optional<std::string> host;
  std::optional<std::string> started;
  std::optional<Seconds> wall;
  std::optional<Seconds> user_cpu;
  std::optional<Seconds> system_cpu;
  std::optional<int> exit_code;
  std::optional<int> signal;
  std::optional<int> leftover_processes;
  std::optional<int> killed_processes;
  std::optional<int> lost_processes;
  std::optional<std::string> label;
  std::optional<Bytes> input;
  std::optional<std::string> account;
  std::optional<int> requested_cpus;
  std::optional<Bytes> read;
  std::optional<Bytes> written;
  std::optional<int> most_processes;
  std::optional<bool> most_processes_exact;
  std::optional<std::string> updated;
  std::optional<int> pid;
  std::optional<std::string> name;
  std::optional<std::string> array_task;
  std::optional<std::string> allocated;
  std::optional<int> step;
  std::optional<int> rank;
  std::optional<int> tasks;
  std::optional<int> nodes;
  std::optional<std::string> node;
  CGLEASH_FIELDS(command, id, user, host, started, wall_seconds, user_seconds, system_seconds, exit_code,
                 signal, leftover_processes, killed_processes, lost_processes, label, input_bytes, account,
                 requested_cpus, read_bytes, written_bytes, most_processes, most_processes_exact, updated,
                 pid, name, array_task, allocated, step, rank, tasks, nodes, node)
};

struct Limits {
  Enforcement enforcement = Enforcement::none;
  std::optional<std::string> cgroup;
  std::optional<std::string> source;
  std::optional<Bytes> requested;
  std::optional<Bytes> hard;
  std::optional<Bytes> borrow;
  std::optional<Bytes> soft;
  std::optional<Bytes> swap;
  std::optional<Bytes> protect;
  std::optional<Seconds> wall;
  std::optional<Seconds> cpu;
  std::optional<int> processes;
  std::optional<OuterLimit> outer;
  bool changed_by_job = false;
  CGLEASH_FIELDS(enforcement, cgroup, source, requested_bytes, hard_bytes, borrow_bytes, soft_bytes,
                 swap_bytes, protect_bytes, allowed_wall_seconds, allowed_cpu_seconds, allowed_processes,
                 outer, changed_by_job)
};

struct ProcessSize {
  int pid = 0;
  std::string name;
  Bytes bytes;
  CGLEASH_FIELDS(pid, name, bytes)
};

// All the processes of one name, together.
struct Program {
  std::string name;
  Bytes peak;
  Seconds start{};
  Seconds end{};
  int runs = 0;
  Seconds running{};                  // Without the gaps between its runs.
  std::optional<Bytes> at_jobs_peak;  // Nothing if that fell between two looks.
  CGLEASH_FIELDS(name, peak_bytes, start_seconds, end_seconds, runs, running_seconds, at_job_peak_bytes)
};

// From the weakest claim about the true need to the strongest, for the same number of bytes.
enum class NeedIs { exact, sampled, at_least, more_than };

constexpr std::array<std::string_view, 4> need_is_names{"exact", "sampled", "at-least", "more-than"};
constexpr std::string_view name(NeedIs is) { return need_is_names[static_cast<std::size_t>(is)]; }

// Such a figure never lowers a request.
constexpr bool is_lower_bound(NeedIs is) { return is >= NeedIs::at_least; }

struct MemoryFacts {
  std::optional<Bytes> need;
  std::optional<NeedIs> need_is;
  std::optional<Bytes> mapped;
  std::optional<Bytes> borrowed;
  std::optional<Bytes> peak;
  std::optional<Bytes> shared;
  std::optional<bool> oom_killed;
  std::optional<Seconds> stalled;
  std::vector<ProcessSize> largest_processes;
  std::vector<Program> programs;
  CGLEASH_FIELDS(need_bytes, need_is, mapped_bytes, borrowed_bytes, peak_bytes, shared_bytes, oom_killed,
                 stalled_seconds, largest_processes, programs)
};

struct AllocationFacts {
  Bytes need;
  NeedIs need_is = NeedIs::at_least;
  std::optional<Bytes> fitting;
  std::optional<Seconds> cpu;
  std::optional<std::string> option;
  int units = 1;
  bool whole_script = false;
  CGLEASH_FIELDS(need_bytes, need_is, fitting_bytes, cpu_seconds, option, units, whole_script)
};

struct Event {
  Seconds at{};
  std::string name;
  std::string detail;
  CGLEASH_FIELDS(seconds, event, detail)
};

struct Report {
  int format = report_format;
  Verdict verdict = Verdict::running;
  std::string summary;
  std::optional<Hold> hold;
  std::optional<Advice> advice;
  JobFacts job;
  Limits limits;
  MemoryFacts memory;
  std::optional<AllocationFacts> allocation;
  std::vector<Event> events;
  std::vector<std::string> warnings;
  std::optional<std::string> timeline;
  CGLEASH_FIELDS(format, verdict, summary, hold, advice, job, limits, memory, allocation, events, warnings,
                 timeline)
};

// Whether the job's owner should hear of this run without asking.
inline bool is_news(const Report& report) {
  return !ended_itself(report.verdict) || report.memory.oom_killed == true;
}

inline std::string in_one_line(const Report& report) {
  return std::string(name(report.verdict)) + ": " + report.summary +
         (report.advice ? " " + report.advice->text : "");
}

// For a job that ran. Its own status stands unless a limit of cgleash's, or a lack of memory, ended it.
inline Ending ending_of(const Report& report, bool by_scheduler = false) {
  const auto own = report.job.exit_code ? Verdict::exited : Verdict::signaled;
  const Verdict verdict = by_scheduler ? own : report.verdict;
  if (verdict == Verdict::exited) return {false, report.job.exit_code.value_or(0)};
  if (verdict == Verdict::time_limit) return {false, status_time_limit};
  return {true, verdict == Verdict::signaled ? report.job.signal.value_or(SIGKILL) : SIGKILL};
}

struct Survey {
  std::string summary;
  Enforcement enforcement = Enforcement::none;
  bool kernel_enforces = false;
  std::optional<std::string> parent;  // The cgroup that jobs' cgroups are made in.
  bool swap_off = false;              // A job cannot get round its limit by swapping.
  std::string swap;
  std::vector<OuterLimit> enclosing;  // The nearest first.
  bool limits_hidden = true;
  bool can_borrow = false;  // It is asked for, and there is room above the hard limit.
  std::string borrowing;
  std::vector<std::string> warnings;
  std::optional<std::string> fix;
  CGLEASH_FIELDS(summary, enforcement, kernel_enforces, parent, swap_off, swap, enclosing_limits,
                 limits_hidden, can_borrow, borrowing, warnings, fix)
};

// For "cgleash-report top". A launcher keeps them as JSON, ended by a NUL, in a memfd of this name.
constexpr const char* live_figures_file = "cgleash-figures";
struct LiveFigures {
  std::string user;
  std::optional<std::string> id;
  std::optional<std::string> label;
  std::optional<std::string> slot;  // HTCondor's.
  std::string step;
  Bytes need;
  Bytes highest_need;
  std::optional<Bytes> hard;
  std::optional<Bytes> borrowed;
  std::optional<bool> stalled;
  CGLEASH_FIELDS(user, id, label, slot, name, need_bytes, highest_need_bytes, hard_bytes, borrowed_bytes,
                 stalled)

  friend bool operator==(const LiveFigures&, const LiveFigures&) = default;
};

// What a listener asks of a running job.
struct Wish {
  Seconds look_at = for_ever;        // At the latest, counted from the job's start.
  std::optional<Bytes> full_budget;  // The job is to end, so that others have room in a budget of this size.
};

std::string render(const LiveFigures& figures, Format format);
std::string render(const Report& report, Format format);
std::string render(const Survey& survey, Format format);

}  // namespace cgleash
