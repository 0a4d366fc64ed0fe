// Everything that was asked for, checked and in its own types.
#pragma once

#include "cgleash/report.hpp"

namespace cgleash {

enum class Enforce { automatic, kernel, poll, off };
enum class OnSoft { lift, stop };
enum class OnOom { job, process };
enum class Verbosity { normal, verbose, quiet };

struct Identity {
  uid_t uid = 0;
  gid_t gid = 0;
  std::vector<gid_t> groups;
};

// Memory that the scheduler gave this job, and enforces with cgroups of its own.
struct Allocation {
  static constexpr double most_extra = 0.1;  // A site may have it grant this share more; never less.
  Bytes bytes;
  std::size_t levels = SIZE_MAX;  // How many of the nearest ancestors can be the scheduler's for this job.
  std::optional<std::string> cgroup;  // Any limit on this or below it is the job's, even if it has changed.
  bool is_measured = false;           // The advice is for all that runs in it, and not for the command alone.
  std::string option;  // How the user asked for it, as with "--mem-per-cpu", and for how many CPUs or GPUs.
  int units = 1;
};

// Slurm runs its own copy of a job's script.
inline bool is_batch_script(std::string_view path) { return path.ends_with("/slurm_script"); }

// The timeline's optional columns.
struct TimelineWith {
  bool cpu = false;
  bool io = false;
  bool processes = false;

  [[nodiscard]] bool any() const { return cpu || io || processes; }
};

struct Warning {
  std::string text;
  bool aloud = true;  // Otherwise it goes only into the report.
  CGLEASH_FIELDS(text, is_aloud)
};

struct Plan {
  std::vector<std::string> command;
  std::optional<std::string> chain;  // A program that is run in its place, with the command as arguments.
  bool exec_as_shell = true;         // Search PATH, and hand a script with no #! line to sh.
  JobFacts job;                      // Those that are known beforehand.
  bool in_batch = false;
  std::optional<Seconds> scheduler_time;  // How long until the scheduler's own time limit.

  std::optional<Bytes> requested;
  std::string source;      // "--memory", "RequestMemory".
  std::string derivation;  // "RequestMemory 1000 MiB + 10% margin".
  // Set when a kill at the scheduler's limit means that the request was too small.
  std::optional<Allocation> allocation;
  std::optional<std::string> slurms_cgroup;  // Only if --memory is more than Slurm was asked for.
  // Why the request may have to cover more than this run shows. Measuring the allocation settles the second.
  std::optional<std::string> unseen_work;
  std::optional<std::string> shared_with;
  std::optional<Bytes> hard;
  std::optional<Bytes> soft;
  bool soft_is_share = false;  // Of the hard limit.
  std::optional<Bytes> protect;
  std::optional<Bytes> swap;
  Amount borrow;                     // A percentage is of the hard limit.
  std::optional<Amount> reserve;     // A percentage is of the machine, or of the limit that lends.
  Bytes machine_memory = unlimited;  // It is read only for a limit or a loan.

  std::optional<Seconds> time;
  std::optional<Seconds> cpu_time;
  std::optional<int> processes;  // Threads count too.

  OnSoft on_soft = OnSoft::lift;
  std::optional<int> warn_signal;
  OnOom on_oom = OnOom::job;
  std::optional<Seconds> stall_timeout;
  std::optional<Seconds> linger;

  Enforce enforce = Enforce::automatic;
  std::optional<std::string> cgroup;
  std::optional<Identity> user;
  bool no_new_privs = false;

  std::optional<std::string> report;
  Format report_format = Format::json;
  std::optional<std::string> history;
  std::string name_in_history;  // If it is empty, the launcher chooses one.
  std::optional<std::string> timeline;
  TimelineWith timeline_with;
  Verbosity verbosity = Verbosity::normal;
  std::vector<Warning> warnings;

  // A cgroup, report, history or timeline that cannot be set up is a warning, and the job runs.
  bool forgiving = false;
  // A job that asked too little is ended through the kernel's OOM killer, for a scheduler that counts those.
  bool end_by_oom_kill = false;
  // The scheduler blames the job whenever a limit above its own runs out, so the job must meet ours first.
  bool stay_below_outer_limits = false;
  // A Slurm task's leftovers may serve other tasks, and a cgleash inside it must live to report a kill.
  bool is_slurm_task = false;

  // A run with no memory limit changes no outcome, unless it reaches another limit that it was given.
  [[nodiscard]] bool limits_memory() const { return hard || soft; }
  [[nodiscard]] bool ends_at_a_kill() const { return on_oom == OnOom::job && enforce != Enforce::off; }
  [[nodiscard]] bool spares_leftovers() const {
    return enforce == Enforce::off || ((!limits_memory() || is_slurm_task) && !linger);
  }

  [[nodiscard]] bool borrows() const { return borrow.of(unlimited) > Bytes{}; }
  [[nodiscard]] bool allows_cgroup() const {
    return enforce == Enforce::automatic || enforce == Enforce::kernel;
  }
  [[nodiscard]] bool requires_cgroup() const {
    return allows_cgroup() && (enforce == Enforce::kernel || cgroup) && !forgiving;
  }
};

}  // namespace cgleash
