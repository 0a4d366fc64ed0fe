// All that is known of a run, what is decided at one look, and the report that follows.
#pragma once

#include "cgleash/advice.hpp"
#include "cgleash/plan.hpp"
#include "cgleash/text.hpp"
#include "launcher/judge/snapshot.hpp"

namespace cgleash {

// What cut a job short.
enum class Cause {
  // The kernel killed a process:
  own_limit,
  scheduler_limit,  // The limit by which a scheduler enforces the job's request.
  inner_limit,
  outer_limit,
  machine,
  hidden_limit_or_machine,
  // The main process ended by itself, but not by choice:
  allocation_limit,  // It failed after a kill elsewhere in its allocation.
  scheduler_time,
  // cgleash ended the job:
  polled_limit,
  unkillable,  // It ran out at its limit, and the kernel may kill none of it.
  soft_limit,
  recall,  // It was above its own limit when spare memory ran short. The kernel may have been first.
  budget,  // It gave way to other jobs of cgleash-fit.
  stall,
  outer_stall,
  wall_time,
  cpu_time,
  process_limit,
  launcher_killed,
};

// A cause, and the enclosing limit that it is about.
struct Finding {
  Cause cause = Cause::own_limit;
  std::optional<OuterLimit> outer;
};

struct LimitFacts : JobLimits {  // As the kernel read them back.
  Enforcement enforcement = Enforcement::none;
  bool were_changed = false;
  bool are_learnt = false;                   // By cgleash-fit, so the next run may have others.
  std::optional<std::size_t> stands_in_for;  // The level of the ancestor whose limit the hard one copies.
  std::optional<Bytes> tightest_above;
  std::optional<Bytes> on_launcher;  // On the very cgroup that the launcher is in.
  bool near_group_kill = false;      // The job is close to a limit whose kill would take the launcher along.
};

struct Fate {
  std::optional<Cause> cause;       // The first that was found.
  std::optional<Cause> time_limit;  // The job was warned of it. Whatever happens next, that is why it ends.
  std::optional<int> exit_code;
  std::optional<int> signal;
  std::optional<Seconds> wall;
  std::optional<Seconds> stalled;
  bool is_stalled = false;
  std::optional<int> leftover_processes;
  std::optional<int> killed_processes;
  std::optional<bool> oom_killed;
  int lost_processes = 0;
  bool lost_at_own_limit = false;
  bool may_have_lost_process = false;  // The kernel killed one, which may or may not have been the job's.
  bool was_told_to_end = false;        // By Slurm, and perhaps at its time limit.
  bool is_overdue = false;
  bool counters_unreadable = false;
  bool supervisor_killed = false;
  bool spares_leftovers = false;
  bool has_survivors = false;  // Some of its processes were left running on purpose.
  bool processes_left_behind = false;

  [[nodiscard]] bool main_ended() const { return exit_code || signal; }
};

struct MemoryFigures {
  std::optional<Bytes> need;
  NeedIs need_is = NeedIs::at_least;  // At best: if the job succeeds, and has shown all its work.
  std::optional<Bytes> mapped;
  std::optional<Bytes> peak;
  std::optional<Bytes> shared;
  Bytes recent_need;  // The most in the last moments.
  Sample last_sample;
  Clues clues;
};

struct AllocationFigures {
  MemoryFigures memory;  // It has no need unless the allocation is measured.
  std::optional<Seconds> cpu;
  std::optional<Seconds> ran_out_at;
};

// What one program holds at one moment.
struct Step {
  std::string name;
  Bytes bytes;
  int processes = 0;
  CGLEASH_FIELDS(name, bytes, processes)
};

struct ProgramFigures {
  std::vector<Program> table;
  std::vector<ProcessSize> largest;
  Step step;  // The two largest at the last look, with what their victims had at a kill.
  Step next;
  Step at_kill;  // The largest when the last process was killed.
  CGLEASH_FIELDS(table, largest, step, next, at_kill)
};

struct WorkFigures {
  CpuTime cpu;
  std::optional<Io> io;
  std::optional<int> most_tasks;
  bool most_tasks_is_exact = false;
};

struct LoanFacts {
  bool was_asked_for = false;       // The job came near its limit, and the spare memory was looked at.
  Bytes lent;                       // How far the kernel's limit is above the job's own.
  bool is_capped = false;           // It has been lent all that it may have, however much is spare.
  Bytes borrowed;                   // The most that its need was above its limit.
  bool owed_at_a_kill = false;      // It has been above its limit since the counters last showed no kill.
  Cause shortage = Cause::machine;  // What ran short at the last recall.
};

struct Evidence {
  LimitFacts limits;
  Fate fate;
  MemoryFigures memory;
  WorkFigures work;
  LoanFacts loan;
  std::optional<std::string> cgroup;
  std::optional<OuterLimit> outer;  // The enclosing limit that ended the job, else the tightest one.
  ProgramFigures programs;
  std::string unseen_work;  // The first reason why the request may have to cover more than this run shows.
  std::vector<Event> events;
  std::vector<Warning> warnings;
  AllocationFigures allocation;
  CGLEASH_FIELDS(limits, fate, memory, work, loan, cgroup, outer, programs, unseen, events, warnings, all)
};

struct SignalJob {
  int signal = 0;
  bool every_process = false;  // Otherwise only the main one.
  bool wakes_all = false;      // A process that is stopped could not act on it.
};

struct KillJob {
  bool by_oom_killer = false;  // Where the kernel can be made to do it.
  bool main_only = false;
  bool in_haste = false;  // It starts to die before the OOM killer is called, which then counts no kill.
};

struct TimelinePoint {
  Seconds at{};
  Bytes need;
  std::optional<Bytes> cache;
  std::optional<Bytes> limit;
  std::optional<Seconds> cpu;  // These two are totals since the start.
  std::optional<Io> io;
  std::optional<int> tasks;
};

constexpr bool aloud = true;
constexpr bool quietly = false;  // Only in the report.

struct Decision {
  // What to do, in this order.
  std::vector<SignalJob> signals;
  std::optional<LoanState> loan;        // To be shown to the other launchers.
  std::optional<bool> is_first_victim;  // For the kernel's OOM killer, while the job borrows.
  JobLimits limits;                     // Only those that change.
  std::vector<LimitChange> restore;
  std::vector<int> victims;
  std::optional<KillJob> kill;
  std::vector<int> likely_victims;  // Their files are to be kept open.
  int youngest = 0;                 // When this process ends, the next step is likely to start.
  std::vector<TimelinePoint> timeline;
  bool rewrite_report = false;  // The `running` report may be the last.

  // What to add to the evidence.
  std::vector<Event> events;
  std::vector<Warning> warnings;
  std::string unseen_work;

  template <typename... Args>
  void record(const char* event, fmt::format_string<Args...> detail, Args&&... args) {
    events.push_back({{}, event, fmt::format(detail, std::forward<Args>(args)...)});
  }
  template <typename... Args>
  void warn(bool is_said, fmt::format_string<Args...> text, Args&&... args) {
    warnings.push_back({fmt::format(text, std::forward<Args>(args)...), is_said});
  }
  void note_unseen_work(const std::string& why) {
    warn(quietly, "The job may need more: {}.", why);
    if (unseen_work.empty()) unseen_work = why;
  }
};

// The caller adds what only it knows: the user, the host, the date and the timeline's path.
Report judge(const Plan& plan, const Evidence& evidence);
Report judge_not_started(const Plan& plan, const Evidence& evidence, std::string why);
Verdict verdict_of(const Fate& fate);

// "its time limit of 5 min (--time)", or the same for processes.
std::string describe(Cause limit, const Plan& plan);
// Where a process was killed or held back: "its memory limit of 64 MiB", "the limit of 1 GiB on /batch".
std::string describe(const Finding& finding, const JobLimits& limits);
std::string describe_shortage(const Finding& finding);  // Why a loan was recalled.

}  // namespace cgleash
