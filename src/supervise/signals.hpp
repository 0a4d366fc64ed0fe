// The launcher has no signal handlers: it blocks everything, and reads signals as data.
#pragma once

#include <unistd.h>

#include <csignal>

#include "base/units.hpp"
#include "model/verdict.hpp"
#include "sys/files.hpp"

namespace cgleash {

sigset_t only(int signal);

// What the launcher was started with and had to change, for the job to get back.
struct InheritedSignals {
  sigset_t mask{};
  bool ignores_children = false;
};

// With `interruptible`, the signals that ask a program to end stay as they were, until the second call.
InheritedSignals block_signals(bool interruptible = false);
void block_all_signals();
void restore_signals(const InheritedSignals& inherited);

// A descriptor that is readable while the process that polls it has a signal waiting. Throws a Failure.
Fd open_signal_queue();

// Nothing if none comes in this time, or if our own writes or processor time raised it.
std::optional<siginfo_t> next_signal(std::optional<Seconds> patience);

// A signal on its way to the job.
struct Relay {
  int number = 0;
  bool queued = false;  // It came from sigqueue(), with a value.
  sigval value{};
};

Relay to_relay(const siginfo_t& signal);
void deliver(const Relay& relay, pid_t job);

constexpr bool asks_to_end(int signal) {
  return signal == SIGTERM || signal == SIGINT || signal == SIGHUP || signal == SIGQUIT;
}

constexpr bool stops_for_job_control(int signal) {
  return signal == SIGTSTP || signal == SIGTTIN || signal == SIGTTOU;
}

// Exits, or dies by the signal without a core. No destructor runs.
[[noreturn]] void end_process(Ending ending);

}  // namespace cgleash
