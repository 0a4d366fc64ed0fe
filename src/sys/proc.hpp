// What /proc says of a process.
#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "base/units.hpp"

namespace cgleash {

struct ProcessStat {
  std::string name;
  char state = '?';
  int parent = 0;
  bool never_execed = false;
  std::int64_t faults = 0;
  std::int64_t children_faults = 0;
  std::int64_t major_faults = 0;  // Its reaped children's included.
  std::int64_t user_ticks = 0;    // Its reaped children's included.
  std::int64_t threads = 0;
  std::int64_t start_tick = 0;
  Bytes address_space;
  Bytes resident;
};

struct ProcessStatus {
  std::string name;
  Bytes anonymous;  // Resident or swapped out.
  Bytes shared;     // Mapped tmpfs and shared memory.
  Bytes file;
  Bytes high_water;
  Bytes locked;
  Bytes huge_pages;  // From hugetlbfs. They are in no other size.
  std::int64_t threads = 0;
  std::int64_t descriptor_slots = 0;
  int signals_caught = 0;  // How many.
  bool being_killed = false;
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

std::optional<std::string> read_of_process(int pid, std::string_view file);

// Of all its threads. This needs no file and no permission.
std::optional<Seconds> process_cpu_time(int pid);

// As fork(), but throws a Failure.
int fork_or_fail();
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
std::vector<int> descendants(int root);

// Kills all that `list` names, even processes that fork meanwhile. The `known` are stopped before it is
// asked.
void kill_processes(const std::function<std::vector<int>()>& list, const std::vector<int>& known = {});

}  // namespace cgleash
