// What /proc says of a process.
#pragma once

#include <csignal>
#include <functional>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "launcher/model/work.hpp"

namespace cgleash {

// CPU time as /proc gives it. Whole numbers can be compared exactly.
struct Ticks {
  std::int64_t user = 0;
  std::int64_t system = 0;

  friend bool operator==(Ticks, Ticks) = default;
  Ticks& operator+=(Ticks more) { return *this = {user + more.user, system + more.system}; }
  [[nodiscard]] Ticks beyond(Ticks other) const {
    return {user - std::min(user, other.user), system - std::min(system, other.system)};
  }
  [[nodiscard]] CpuTime time() const;
};

struct ProcessStat {
  std::string name;
  char state = '?';
  int parent = 0;
  bool never_execed = false;
  bool ignores_children = false;  // It ignores SIGCHLD, so they end without its waiting for them.
  // It blocks, ignores or catches SIGTTIN or SIGTTOU, so may not stop at them.
  bool resists_terminal = false;
  std::int64_t faults = 0;
  std::int64_t children_faults = 0;
  std::int64_t major_faults = 0;  // Its reaped children's included.
  Ticks cpu;                      // Its reaped children's included.
  Ticks children_cpu;
  std::int64_t threads = 0;
  std::int64_t start_tick = 0;
  Bytes address_space;
  Bytes resident;
};

constexpr std::uint64_t signal_bit(int signal) { return std::uint64_t{1} << (signal - 1); }

struct ProcessStatus {
  std::string name;
  Bytes anonymous;  // Resident or swapped out.
  Bytes shared;     // Mapped tmpfs and shared memory.
  Bytes file;
  Bytes page_tables;
  Bytes of_others;  // The part of `anonymous` that polling counts for other processes.
  Bytes high_water;
  Bytes locked;
  Bytes huge_pages;  // From hugetlbfs. They are in no other size.
  std::int64_t threads = 0;
  std::int64_t descriptor_slots = 0;
  int signals_caught = 0;  // How many.
  std::uint64_t ignored = 0;
  std::uint64_t pending = 0;  // Of the signals that were sent to the whole process. Bit 0 is signal 1.

  [[nodiscard]] Bytes held() const { return anonymous + shared + page_tables; }

  // SIGKILL stays pending until the process is reaped.
  [[nodiscard]] bool being_killed() const { return (pending & signal_bit(SIGKILL)) != 0; }
};

// As ProcessStatus, with each page divided among the processes that map it.
struct ProcessShare {
  Bytes anonymous;
  Bytes shared;
  Bytes file;
  Bytes whole_anonymous;  // These two are not divided.
  Bytes freed;            // Given back with MADV_FREE. Still resident, but not part of `anonymous`.
};

// A process of another PID namespace shows as 0, and is left out.
std::vector<int> parse_pids(std::string_view text);
std::optional<ProcessStat> parse_stat(std::string_view text);
ProcessStatus parse_status(std::string_view text);
ProcessShare parse_share(std::string_view smaps, const ProcessStatus& status);

std::optional<ProcessStat> read_stat(int pid);
std::optional<ProcessStatus> read_status(int pid);
std::optional<ProcessShare> read_share(int pid, const ProcessStatus& status);

std::optional<Io> read_io(int pid);  // Its reaped children's included.

// Whether this kernel counts reads and writes. One that does not gives 0 for them.
bool counts_io();

std::string proc_path(int pid, std::string_view file);
std::optional<std::string> read_of_process(int pid, std::string_view file);

// For a folder such as "/proc/7/": the paths of its descriptors, by what each is open on, as in "pipe:[18]".
std::map<std::string, std::vector<std::string>> open_files(const std::string& folder);

// Of all its threads. This needs no file and no permission.
std::optional<Seconds> process_cpu_time(int pid);

// As fork(), but throws a Failure.
int fork_or_fail();

// As fork(), but the child is born in the cgroup whose folder is open as `cgroup`. It needs Linux 5.7.
int fork_into(int cgroup);

void kill_and_reap(int child);

// Whether it has been sent SIGKILL, and is not yet reaped.
bool is_being_killed(int pid);

// Whether a thread of it waits in the kernel and cannot be interrupted.
bool is_blocked(int pid);

// False when /proc is missing, or shows another PID namespace, whose numbers we must not signal.
bool proc_is_ours();

// Whether this kernel lists each thread's children. Without that, only descendants() works.
bool lists_children();
std::vector<int> children_of(int pid, bool has_threads = true);

// `visit` gets each one before its children are listed, and may return false to end the walk there.
using VisitProcess = std::function<bool(int)>;
std::vector<int> descendants(int root, const VisitProcess& visit = nullptr);

// Kills all that `list` names, even processes that fork meanwhile. The `known` are stopped before it is
// asked. It is given a way to stop each one as it finds it, or a walk might never catch up with a fork bomb.
void kill_processes(const std::function<std::vector<int>(const VisitProcess&)>& list,
                    const std::vector<int>& known = {});

// The PIDs that the kernel gives out, to any process or thread. A fork may have had its PID before it could
// be seen, so each is in two ranges.
class NewPids {
 public:
  struct Range {
    int after;
    int last;  // Below `after` if the PIDs have wrapped around, and 0 if it cannot be read.
  };

  explicit NewPids(int after) : before_last_(after), last_(after) {}
  Range next();

 private:
  int before_last_;
  int last_;
};

}  // namespace cgleash
