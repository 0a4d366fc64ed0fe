// Which slot a process belongs to. Only the kernel and the startd have a say in that, so no job can speak for
// another.
#pragma once

#include <cstdint>
#include <optional>
#include <string>

namespace cgleash::htcondor {

// The process that a starter has started for its job.
struct Wrapper {
  std::string slot;  // As "slot1_2".
  int pid = 0;
  std::int64_t start_tick = 0;
  int starter = 0;

  // Then its slot still runs the same job.
  [[nodiscard]] bool lives() const;

  friend bool operator==(const Wrapper&, const Wrapper&) = default;
};

struct Caller {
  Wrapper wrapper;  // The process at the other end is this one, or descends from it.
  int pid = 0;
};

// Nothing unless the other end of this connection runs under a starter of that startd.
std::optional<Caller> identify(int connection, int startd);

// From a starter's /proc/PID/cmdline.
std::optional<std::string> slot_of_starter(std::string_view command_line);

}  // namespace cgleash::htcondor
