// What a job uses beside memory: processor time, storage, and processes.
#pragma once

#include <limits>

#include "cgleash/units.hpp"

namespace cgleash {

struct CpuTime {
  Seconds user{};
  Seconds system{};

  [[nodiscard]] Seconds total() const { return user + system; }
  friend CpuTime operator+(CpuTime a, CpuTime b) { return {a.user + b.user, a.system + b.system}; }
};

// To and from storage. What the page cache serves is not read from there.
struct Io {
  Bytes read;
  Bytes written;

  friend Io operator+(Io a, Io b) { return {a.read + b.read, a.written + b.written}; }
};

// A task is a process or a thread, as the kernel's pids controller counts them.
struct Tasks {
  int now = 0;              // So many existed at one moment.
  std::optional<int> peak;  // Where the kernel keeps it.
  bool limited_by_kernel = false;
  std::int64_t refusals = 0;  // Of new tasks. Most kernels do not say whose limit refused them.
  // After a refusal: the most that other limits let the job have.
  int room = std::numeric_limits<int>::max();
};

// One reading. "Unreaped" is what the launcher has not been told by waiting for its children: the use of
// those that still run, and of those that ended with nobody waiting for them.
struct Work {
  std::optional<CpuTime> cpu;  // All of it, where a cgroup counts that.
  std::optional<CpuTime> unreaped_cpu;
  std::optional<Io> unreaped_io;
  bool some_unwaited = false;  // A process does not wait for its children, so the kernel forgets their use.
  std::optional<Tasks> tasks;
};

}  // namespace cgleash
