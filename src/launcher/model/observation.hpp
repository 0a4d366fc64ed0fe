// All that passes between the watch and the kernel. The watch asks for a Look, gets an Observation, and
// answers with Actions. Times are counted from the job's start.
#pragma once

#include <variant>

#include "launcher/model/fixed.hpp"
#include "launcher/model/spare.hpp"
#include "launcher/model/work.hpp"

namespace cgleash {

struct Look {
  // Each has its observation below.
  enum class At { counters, usage, processes, activity, spare, leftovers };
  At what = At::counters;
  Seconds when{};               // 0 is at once.
  bool or_on_alarm = false;     // Sooner, if the kernel signals a memory event.
  bool with_victims = false;    // For Counters::victims.
  bool with_ancestors = false;  // For Usage::ancestors and Usage::machine.
  bool with_work = false;       // For Usage::work.
  bool with_borrowers = false;  // For Spare::borrowers.
};

constexpr std::size_t most_ancestors = 32;

// Counts of kills, and of the times that each limit ran out with nothing left to reclaim.
struct OomCounts {
  std::int64_t kills = 0;           // Of processes in the job's cgroup or below.
  std::int64_t launcher_kills = 0;  // Of processes in the launcher's cgroup.
  std::int64_t own = 0;
  std::int64_t inner = 0;                            // Limits that the job set up below its own.
  std::array<std::int64_t, most_ancestors> outer{};  // By the ancestor's level.
  std::int64_t outer_throttles = 0;                  // Times that any ancestor was over its memory.high.
  // `own` and `outer` are counted from notifications. Some never come, and each reader starts from 0.
  bool by_notification = false;
  bool kills_can_vanish = false;  // A kill in a cgroup below the job's is counted only while that exists.
  bool mixed_up = false;          // An ancestor's count cannot be read, and is part of the counts below it.
};

// Which processes had been sent SIGKILL before the counts were read.
struct Victims {
  bool main = false;
  bool largest = false;  // It is looked at only under polling.
};

struct Counters {
  std::optional<OomCounts> counts;
  bool alarm = false;
  Victims victims;
};

// Kinds of memory that a job can hold where they cannot be counted.
enum class Unseen { processes, shared, buffers, locked, huge_pages, between_looks };

// The most that there can be of each.
struct UnseenSizes : std::array<Bytes, 6> {
  Bytes& of(Unseen kind) { return at(static_cast<std::size_t>(kind)); }
  [[nodiscard]] Bytes of(Unseen kind) const { return at(static_cast<std::size_t>(kind)); }
};

struct Sample {
  Bytes need;            // A lower bound on what the kernel could not reclaim now, swap included.
  UnseenSizes unseen{};  // With these, it is an upper bound.
  Bytes shared;
  Bytes swapped;
  Bytes buffers;  // The part of a cgroup's need that is the kernel's, as for sockets and pipes.
  std::optional<Bytes> cache;
  std::optional<Bytes> peak;
  Bytes mapped;     // The cache that is mapped into processes.
  Bytes unwritten;  // The cache that cannot be dropped until the disk has taken it.
  Bytes freed;      // Given back with MADV_FREE, but still resident. A cgroup's `cache` includes it.

  // Totals since the job started.
  Bytes faulted;  // The most that page faults can have added to the need.
  Bytes evicted;
  std::optional<Bytes> refaulted;
  std::int64_t major_faults = 0;
  std::int64_t hard_hits = 0;
  std::int64_t soft_hits = 0;

  bool fault_sizes_vary = false;  // Each fault is taken for a large one, so `faulted` can be far too high.
  bool was_full = true;           // False if the cgroup is known never to have reached its limit.

  // These three are for polling.
  std::size_t processes_polled = 0;
  bool any_killed = false;  // Since the sample before, a process was sent SIGKILL.
  bool any_ended = false;   // Since then, one was reaped. Only its parent knows how it ended.

  bool soft_limit_throttles = false;  // The kernel holds the job back at its soft limit, and tells us.
};

// Somebody had changed a limit, and the enclosure has tried to put it back.
struct LimitChange {
  std::string text;
  bool hard_limit_lowered = false;
  bool hard_limit_outgrown = false;  // The kernel refused the old limit, because the job now holds more.
};

struct Usage {
  std::optional<Sample> sample;
  std::vector<LimitChange> changes;
  Ancestors ancestors;
  std::optional<Machine> machine;
  std::optional<Work> work;
};

// A language runtime that collects garbage, and so holds more or less memory as it sees fit.
struct Runtime {
  enum class Kind { none, java, node, go, dotnet };
  Kind kind = Kind::none;
  std::optional<double> heap_share;  // The part of the limit that it takes for its heap, if it goes by that.
  Bytes memory = unlimited;          // What it takes for the limit: the machine's, unless it can see one.
  std::optional<Bytes> fixed_heap;   // Java's, where it chooses its collector by that memory.
};

struct Process {
  int pid = 0;
  FixedText<64> name;
  Bytes bytes;       // Its part of the need, with shared pages counted in full.
  Bytes high_water;  // The highest resident size that it has had, mapped files included.
  Bytes files;
  bool is_main = false;
  Bytes shared;  // The part of `bytes` that is tmpfs or shared memory.
  Runtime runtime;
  Bytes of_others;  // Under polling, the part of `bytes` that is counted for the forks that share it.
};

using Processes = std::vector<Process>;

inline bool is_larger(const Process& a, const Process& b) {
  return a.bytes > b.bytes || (a.bytes == b.bytes && a.pid > b.pid);
}

// What tells a stalled job from a busy or a sleeping one.
struct Activity {
  Seconds user_cpu{};
  bool blocked = false;  // A thread waits in the kernel. It is read only under a memory.high.
  Ancestors ancestors;
};

// For a job that may borrow, and is near its limit. These are read in their order here: a borrower that is
// ending is then never missed in both its own need and the spare memory.
struct Spare {
  std::optional<std::vector<Borrower>> borrowers;
  Ancestors ancestors;
  std::optional<Machine> machine;
  std::optional<Sample> sample;
};

// This comes early if nothing is left.
struct Leftovers {
  bool any = false;
  // The rest is not read once the job is being killed.
  Processes running;          // Only their PIDs and names.
  Seconds cpu{};              // All that these have used.
  bool any_runnable = false;  // Or stopped, or waiting for a disk: none of those is idle by choice.
  bool paused = false;        // The command is stopped, as by Ctrl-Z.
};

// The rest come without being asked for.
struct ChildEnded {
  Process process;  // It has a name only if SIGKILL ended it, and `high_water` is its own.
  std::optional<int> exit_code;
  std::optional<int> signal;
  CpuTime cpu;  // These two include the processes that it has waited for.
  std::optional<Io> io;
};

enum class LauncherKilled { front, supervisor };

// Somebody has sent this to the launcher or to its process group.
struct Signalled {
  int signal = 0;
};

struct LimitsSet {
  std::optional<Bytes> hard;  // As the kernel read it back.
};

enum class Warned { of_soft_limit, of_recall, of_time_limit };

struct JobWarned {
  bool delivered = true;
  Warned of = Warned::of_soft_limit;
};

// What came of KillProcess, unless the process had ended already.
struct ProcessKilled {
  bool refused = false;
};

// The bomb guard has counted so many at once, and is killing the job's process group.
struct TooManyTasks {
  int count = 0;
};

struct Observation {
  Seconds at{};
  std::variant<Counters, Usage, Processes, Activity, Spare, Leftovers, ChildEnded, LauncherKilled, Signalled,
               LimitsSet, JobWarned, ProcessKilled, TooManyTasks>
      what;
  Seconds own_cpu{};  // All that the launcher has used. It is 0 where no further look depends on it.
};

struct SetLimits {
  JobLimits changed;
};

struct WarnJob {
  int signal = 0;
  Warned of = Warned::of_soft_limit;
  bool every_process = false;  // Otherwise only the main one.
};

// To the other launchers, and to the kernel's OOM killer.
struct ShowLoan {
  Bytes limit;
  LoanState state = LoanState::none;
  LoanState before = LoanState::none;
};

constexpr std::size_t most_victims = 64;  // At one look.

struct KillProcess {
  int pid = 0;
};

struct KillJob {
  bool by_oom_killer = false;  // Where the kernel can be made to do it.
  bool main_only = false;
  bool in_haste = false;  // It starts to die before the OOM killer is called, which then counts no kill.
};

// The `running` report may be the last.
struct RewriteReport {};

struct TimelinePoint {
  Seconds at{};
  Bytes need;
  std::optional<Bytes> cache;
  std::optional<Bytes> limit;
  std::optional<Seconds> cpu;  // These two are totals since the start.
  std::optional<Io> io;
  std::optional<int> tasks;
};

using Action = std::variant<SetLimits, WarnJob, ShowLoan, KillProcess, KillJob, RewriteReport, TimelinePoint>;
using Actions = FixedList<Action, most_victims + 12>;

}  // namespace cgleash
