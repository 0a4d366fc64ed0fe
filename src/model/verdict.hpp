// Why a job ended, and what follows from each reason.
#pragma once

#include <array>
#include <cerrno>
#include <csignal>
#include <string_view>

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

// Memory ended the job through no fault of its request.
constexpr bool killed_from_outside(Verdict verdict) {
  return verdict == Verdict::outer_limit || verdict == Verdict::host_memory ||
         verdict == Verdict::outside_memory;
}

// It met a limit of cgleash's on something other than memory.
constexpr bool met_other_limit(Verdict verdict) {
  return verdict == Verdict::time_limit || verdict == Verdict::process_limit;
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

}  // namespace cgleash
