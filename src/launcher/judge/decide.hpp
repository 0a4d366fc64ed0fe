// Every decision that is taken while a job runs. No file, clock or system call is used in this folder.
#pragma once

#include "launcher/judge/kills.hpp"

namespace cgleash {

struct NextLook {
  Seconds when{};
  bool or_on_alarm = false;  // Sooner, if the kernel signals a memory event.
};

struct State {
  // Where the job will run, and the limits that are in force. The front, once the supervisor is dead, starts
  // from all that the supervisor had found.
  State(const Plan& plan, Evidence so_far, const Kills& counted = {});
  ~State();

  Evidence evidence;
  Kills kills;
  NextLook next_look;  // Whatever happens sooner brings a snapshot too.
  bool done = false;

  class Rules;
  std::unique_ptr<Rules> rules;
};

// The first snapshot is from before the job starts. This alone writes the evidence.
Decision decide(State& state, const Snapshot& now);

// Of a process tree, not many more than this are followed. Twice the limit still proves that a job has
// passed it, if many of its processes end while they are being counted.
inline std::size_t most_followed(const Plan& plan) {
  const bool is_limited = plan.processes && plan.enforce != Enforce::off;
  return is_limited ? 2 * static_cast<std::size_t>(*plan.processes) + 16 : SIZE_MAX;
}

}  // namespace cgleash
