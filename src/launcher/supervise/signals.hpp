// The launcher has no signal handlers: it blocks everything, and reads signals as data.
#pragma once

#include <unistd.h>

#include <csignal>

#include "cgleash/files.hpp"
#include "cgleash/report.hpp"
#include "cgleash/units.hpp"

namespace cgleash {

sigset_t only(int signal);
sigset_t all_signals();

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
  pid_t sender = 0;
  bool reached_job = false;  // It went to the whole process group.
  pid_t group = 0;           // Set if it is for all of this group, and not for the main process alone.
};

Relay to_relay(const siginfo_t& signal);
void deliver(const Relay& relay, pid_t job);

// Exits, or dies by the signal without a core. No destructor runs.
[[noreturn]] void end_process(Ending ending);

}  // namespace cgleash
