// All that is known of a run. None of it is on the heap, so the launcher's processes can share one copy.
#pragma once

#include <algorithm>
#include <climits>

#include "cgleash/plan.hpp"
#include "launcher/model/observation.hpp"

namespace cgleash {

// What cut a job short.
enum class Cause {
  // The kernel killed a process:
  own_limit,
  scheduler_limit,  // The limit by which a scheduler enforces the job's request.
  inner_limit,
  outer_limit,
  machine,
  hidden_limit_or_machine,
  // cgleash ended the job:
  polled_limit,
  unkillable,  // It ran out at its limit, and the kernel may kill none of it.
  soft_limit,
  recall,  // It was above its own limit when spare memory ran short. The kernel may have been first.
  stall,
  outer_stall,
  wall_time,
  cpu_time,
  process_limit,
  launcher_killed,
};

// A cause, and the enclosing limit that it is about.
struct Finding {
  Cause cause = Cause::own_limit;
  std::optional<OuterLimit> outer;
};

// What the advice must know, beyond the figures of the report.
struct Clues {
  Runtime runtime;  // The one that needs the largest request, and the most that it held.
  Bytes runtime_size;
  bool heap_may_be_full = false;
  // The job crawled, reading its mapped files back in. This is a guess at how much of them it uses.
  std::optional<Bytes> files_in_use;
  // At the kill, so much of the limit was cache that the kernel could not free. The need may well fit.
  std::optional<Bytes> stuck_cache;
  Bytes with_tmpfs_files;      // What a polled job may have held, with the files that no process mapped.
  FixedText<200> unseen_work;  // Why the request may have to cover more than this run has shown.
  double growth = 0;  // At the end: how much more it would take in as long again, as a share of its limit.
  bool soft_limit_is_fixed = false;  // It does not rise with the request.
};

struct LoanFacts {
  bool was_asked_for = false;  // The job came near its limit, and the spare memory was looked at.
  Bytes lent;                  // How far the kernel's limit is above the job's own.
  bool is_capped = false;      // It has been lent all that it may have, however much is spare.
  Bytes borrowed;              // The most that its need was above its limit.
  bool is_called_in = false;   // Its processes are being killed, one by one, until it is within its limit.
  Cause shortage = Cause::machine;  // What ran short at the last recall.
};

// The lists are bounded, so that a job that runs for a week makes neither the launcher nor its report grow.
struct Evidence {
  using Ranking = FixedList<Process, 5>;  // The largest first.
  using Sentence = FixedText<1000>;
  struct Event {
    Seconds at{};
    const char* name = "";  // A literal, which has the same address in each of our processes.
    Sentence detail;
  };
  struct Remark {
    Sentence text;
    bool aloud = true;
  };

  std::optional<Cause> cause;  // The first that was found.
  bool counters_unreadable = false;
  bool supervisor_killed = false;

  std::optional<int> exit_code;
  std::optional<int> signal;
  std::optional<Seconds> wall;
  CpuTime cpu;
  std::optional<Io> io;
  std::optional<int> most_tasks;
  bool most_tasks_is_exact = false;
  std::optional<int> leftover_processes;
  std::optional<int> killed_processes;
  bool processes_left_behind = false;
  bool has_survivors = false;  // Some of its processes were left running on purpose.
  int lost_processes = 0;
  bool lost_at_own_limit = false;
  bool may_have_lost_process = false;  // The kernel killed one, which may or may not have been the job's.

  std::optional<Bytes> need;
  bool need_is_exact = false;
  bool need_is_partial = false;  // Some of it could not be seen, or part of the job was cut off.
  std::optional<Bytes> mapped;
  std::optional<Bytes> peak;
  std::optional<Bytes> shared;
  std::optional<bool> oom_killed;
  std::optional<Seconds> stalled;
  Ranking largest;
  Clues clues;
  bool near_group_kill = false;  // It is close to the outer limit, whose kill would take the launcher along.

  Enforcement enforcement = Enforcement::none;
  JobLimits limits;  // As the kernel read them back.
  LoanFacts loan;
  bool limits_changed = false;
  std::optional<Bytes> outer_bytes;
  FixedText<PATH_MAX> outer_cgroup;
  FixedText<PATH_MAX> cgroup;
  std::optional<Bytes> launchers_limit;  // On the very cgroup that the launcher is in.

  FixedList<Event, 100> events;
  FixedList<Remark, 100> warnings;

  [[nodiscard]] bool main_ended() const { return exit_code || signal; }

  // Where the kernel kills now: the hard limit, and what is lent above it.
  [[nodiscard]] std::optional<Bytes> limit_with_loan() const {
    return limits.hard ? std::optional(*limits.hard + loan.lent) : std::nullopt;
  }

  // The enclosing limit that ended the job, else the tightest one.
  [[nodiscard]] std::optional<OuterLimit> outer() const {
    if (outer_cgroup.empty() && !outer_bytes) return std::nullopt;
    return OuterLimit{outer_cgroup.empty() ? std::nullopt : std::optional(outer_cgroup.str()), outer_bytes};
  }
  void set_outer(const OuterLimit& limit) {
    outer_cgroup = limit.cgroup.value_or("");
    outer_bytes = limit.bytes;
  }

  void warn(const Warning& warning) {
    const Remark remark{Sentence(warning.text), warning.aloud};
    const auto same = [&](const Remark& known) { return known.text.str() == remark.text.str(); };
    if (!warnings.full() && std::ranges::none_of(warnings, same)) warnings.add(remark);
  }
  // The advice gives the first reason.
  void note_unseen_work(const std::string& why) {
    need_is_partial = true;
    if (clues.unseen_work.empty()) clues.unseen_work = why;
    warn({"The job may need more: " + why + ".", false});
  }
  void record(Seconds at, const char* event, std::string_view detail) {
    if (events.full()) warn({"Only the first 99 events and the last are listed.", false});
    events.add({at, event, Sentence(detail)});
  }
};

}  // namespace cgleash
