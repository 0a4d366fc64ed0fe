// All that the core can know of a job at one moment. Times are counted from the job's start.
#pragma once

#include <functional>
#include <limits>
#include <map>
#include <memory>
#include <set>
#include <utility>

#include "cgleash/report.hpp"

namespace cgleash {

constexpr std::size_t most_ancestors = 32;
// A job this small has hidden nothing in large faults, whose sizes take dozens of system calls to find.
constexpr Bytes tiny_job = mebibytes(2);
constexpr Seconds long_ago = -for_ever;  // The time of what has never happened.

// Counts of kills, and of the times that each limit ran out with nothing left to reclaim.
struct OomCounts {
  std::int64_t kills = 0;           // Of processes in the job's cgroup or below.
  std::int64_t launcher_kills = 0;  // Of processes in the launcher's cgroup.
  std::int64_t own = 0;
  std::int64_t inner = 0;                            // Limits that the job set up below its own.
  std::array<std::int64_t, most_ancestors> outer{};  // By the ancestor's level.
  std::int64_t outer_throttles = 0;                  // Times that any ancestor was over its memory.high.
  bool by_notification = false;  // Cgroup v1 has no count of running out, and some notifications never come.
  bool is_complete = true;       // Otherwise some limit was not listened to from the start.
  bool only_below = false;       // No victim so far was in the job's cgroup itself.
};

// Kinds of memory that a job can hold where they cannot be counted, and the most that there can be of each.
enum class Unseen { processes, shared, buffers, locked, huge_pages, between_looks };
struct UnseenSizes : std::array<Bytes, 6> {
  Bytes& of(Unseen kind) { return at(static_cast<std::size_t>(kind)); }
  [[nodiscard]] Bytes of(Unseen kind) const { return at(static_cast<std::size_t>(kind)); }
};

// The memory of a cgroup, or of a polled job.
struct Sample {
  Bytes need;            // A lower bound on what the kernel could not reclaim now, swap included.
  UnseenSizes unseen{};  // With these, it is an upper bound.
  Bytes shared;
  Bytes swapped;
  Bytes buffers;  // The part of the need that is the kernel's, as for page tables, sockets and pipes.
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
  // An ancestor's memory.current just before and after, where the need and the cache should add up to that.
  std::optional<std::array<Bytes, 2>> totals;
};

struct Machine {
  Bytes memory = unlimited;
  Bytes available;  // Free, or cache that the kernel can drop.
};

// What a launcher tells the others about its job. The later states are further into a recall.
enum class LoanState { none, borrowing, warned, ending };

struct Borrower {
  std::string cgroup;
  LoanState state = LoanState::borrowing;
  Bytes limit;  // Its own hard limit.
  Bytes need;
};

// Whole numbers can be compared exactly.
struct CpuTime {
  std::chrono::microseconds user{};
  std::chrono::microseconds system{};

  [[nodiscard]] Seconds total() const { return user + system; }
  CpuTime& operator+=(CpuTime more) { return *this = {user + more.user, system + more.system}; }
  [[nodiscard]] CpuTime beyond(CpuTime other) const {
    return {user - std::min(user, other.user), system - std::min(system, other.system)};
  }
};

// To and from storage. What the page cache serves is not read from there.
struct Io {
  Bytes read;
  Bytes written;
  Bytes written_elsewhere;  // As to a pipe or to tmpfs. It is not added up.

  Io& operator+=(Io more) { return *this = {read + more.read, written + more.written}; }
};

// A task is a process or a thread, as the kernel's pids controller counts them.
struct Tasks {
  int now = 0;              // So many existed at one moment.
  std::optional<int> peak;  // Where the kernel keeps it.
  bool limited_by_kernel = false;
  std::int64_t refusals = 0;                   // Of new tasks. Most kernels do not say whose limit refused.
  int room = std::numeric_limits<int>::max();  // After a refusal: the most that other limits allow the job.
};

struct ProcessStat {
  std::string name;
  char state = '?';
  int parent = 0;
  bool never_execed = false;
  bool ignores_children = false;  // It ignores SIGCHLD, so they end without its waiting for them.
  bool resists_terminal = false;  // It blocks, ignores or catches SIGTTIN or SIGTTOU, so may not stop.
  std::int64_t faults = 0;
  std::int64_t children_faults = 0;
  std::int64_t major_faults = 0;  // Its reaped children's included.
  CpuTime cpu;
  CpuTime children_cpu;
  std::int64_t threads = 0;
  std::int64_t start_tick = 0;
  std::int64_t arguments_at = 0;  // Their address, which a fork keeps and an exec changes.
  Bytes resident;
};

constexpr std::uint64_t signal_bit(int signal) { return std::uint64_t{1} << (signal - 1); }

struct ProcessStatus {
  std::string name;
  Bytes anonymous;  // Resident or swapped out.
  Bytes shared;     // Mapped tmpfs and shared memory.
  Bytes file;
  Bytes page_tables;
  Bytes high_water;  // The highest resident size that it has had, mapped files included.
  Bytes locked;
  Bytes huge_pages;  // From hugetlbfs. They are in no other size.
  std::int64_t threads = 0;
  std::int64_t descriptor_slots = 0;
  std::uint64_t caught = 0;  // These are sets of signals. The pending ones were sent to the whole process.
  std::uint64_t ignored = 0;
  std::uint64_t pending = 0;

  [[nodiscard]] Bytes held() const { return anonymous + shared + page_tables; }
  [[nodiscard]] bool being_killed() const { return (pending & signal_bit(SIGKILL)) != 0; }  // Until reaped.
};

// As ProcessStatus, with each page divided among the processes that map it.
struct ProcessShare {
  Bytes anonymous;
  Bytes shared;
  Bytes file;
  Bytes whole_anonymous;  // These two are not divided.
  Bytes freed;            // Given back with MADV_FREE. Still resident, but not part of `anonymous`.
};

// A process's share of the shared memory that it has mapped.
struct SharedByAge {
  Bytes older;  // What was there before the job, or may have been.
  Bytes newer;  // All else that may be shared memory. It can include files that are mapped over a network.
};

// A descendant of the launcher.
struct Member {
  std::optional<ProcessStat> stat;  // Nothing if /proc hides the process.
  std::optional<Seconds> cpu;
  int readings = 0;  // It rises whenever the process has run, and `stat` is read again.

  [[nodiscard]] int tasks() const { return stat && stat->threads > 1 ? static_cast<int>(stat->threads) : 1; }
};
using Members = std::map<int, Member>;

struct ChildEnded {
  int pid = 0;
  std::optional<int> exit_code;
  std::optional<int> signal;
  Bytes high_water;
  std::string name;  // Only if SIGKILL ended it, and `high_water` is its own.
  CpuTime cpu;       // The rest includes the processes that it has waited for.
  std::optional<Io> io;
  std::int64_t faults = 0;
  std::int64_t major_faults = 0;
};

// A file of the job's cgroup no longer holds what was written to it.
struct LimitChange {
  std::string file;
  std::string written;
  std::string found;
  bool is_hard_limit = false;
  int error = 0;  // Of the attempt to put it back.
};

// What came of the last decision.
struct Outcome {
  std::optional<Bytes> hard;  // A new limit, as the kernel read it back.
  std::vector<LimitChange> restored;
  int processes_killed = 0;
  bool kill_was_refused = false;
};

// The paths of a process's descriptors, by what each is open on, as in "pipe:[18]".
using OpenFiles = std::map<std::string, std::vector<std::string>>;

// These ask the kernel anew at each call. A process that is gone or hidden gives nothing.
struct Readers {
  std::function<std::optional<ProcessStat>(int)> stat;
  std::function<std::optional<ProcessStatus>(int)> status;
  std::function<std::optional<ProcessShare>(int, const ProcessStatus&)> share;
  std::function<SharedByAge(int)> shared_by_age;
  std::function<bool(int, int)> have_same_memory;
  std::function<std::optional<Seconds>(int)> cpu_time;
  std::function<std::optional<Io>(int)> io;  // 0 is the launcher.
  std::function<bool(int)> is_being_killed;
  std::function<bool(int)> is_blocked;  // A thread of it waits in the kernel, and cannot be interrupted.
  std::function<std::string(int, std::string_view file)> text;
  std::function<OpenFiles(int)> open_files;

  // By an ancestor's level: all that is in it; the same or else the machine's; and its lowest cgroups.
  std::function<std::optional<Sample>(std::size_t)> sample_above;
  std::function<Sample(std::size_t)> sample_around;
  std::function<std::optional<Sample>(std::size_t)> sum_of_leaves;
  std::function<Seconds()> own_cpu_time;
  // The same: the kills and the CPU time in it, and the limit and the need of each of Slurm's steps in it.
  std::function<std::pair<OomCounts, std::optional<CpuTime>>(std::size_t)> totals_above;
  std::function<std::vector<std::pair<Bytes, Bytes>>(std::size_t)> steps_above;
};

// It is read on first use, and then kept.
template <typename Value>
struct Reading {
  std::function<Value()> read = [] { return Value{}; };
  mutable std::optional<Value> kept;

  const Value& operator()() const { return kept ? *kept : kept.emplace(read()); }
};

struct Snapshot {
  const Readers& read;
  Seconds at{};
  int main = 0;  // The PID of the job's main process, and 0 before it starts.
  bool any_process = true;

  // What has happened since the snapshot before.
  Outcome outcome;
  std::vector<ChildEnded> ended;
  std::uint64_t signals = 0;  // Sent to the launcher or to its process group.
  bool alarm = false;         // The kernel has signalled a memory event, or the end of a step.
  bool front_killed = false;
  bool supervisor_killed = false;
  int too_many_tasks = 0;  // The guard has counted so many at once, and is killing the job's process group.
  Wish wish;

  // Of the job's own cgroup. A polled job has only the counts, which it shares with other processes.
  Reading<std::optional<OomCounts>> counts;
  Reading<std::vector<LimitChange>> changed_limits;
  Reading<std::optional<Sample>> sample;
  Reading<std::optional<CpuTime>> cpu;
  Reading<std::optional<Tasks>> tasks;

  Reading<std::vector<int>> pids;
  Reading<const Members*> members;  // Null where /proc does not show them.
  Reading<bool> is_paused;          // The command is stopped, as by Ctrl-Z.
  Reading<Ancestors> ancestors;
  Reading<std::vector<Borrower>> borrowers;
  Reading<std::optional<Machine>> machine;
  Reading<int> cores;
  Reading<std::int64_t> huge_faults;  // These two are counts of the whole machine.
  Reading<std::optional<std::int64_t>> lazy_frees;
  Reading<Bytes> largest_plain_fault;
};

}  // namespace cgleash
