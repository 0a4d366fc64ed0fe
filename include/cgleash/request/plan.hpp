// Everything that was asked for, checked and in its own types.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "cgleash/request/format.hpp"
#include "cgleash/request/scheduler.hpp"
#include "cgleash/request/settings.hpp"
#include "cgleash/sys/units.hpp"
#include "cgleash/sys/users.hpp"

namespace cgleash {

enum class Enforce { automatic, kernel, poll, off };
enum class OnSoft { lift, stop };
enum class OnOom { job, process };
enum class Verbosity { normal, verbose, quiet };

struct Plan {
  std::vector<std::string> command;
  std::optional<std::string> job_id;
  bool in_batch = false;

  std::optional<Bytes> requested;
  std::string source;      // "--memory", "RequestMemory".
  std::string derivation;  // "RequestMemory 1000 MiB + 10% margin".
  // Set when a kill at that limit means that the request was too small.
  std::optional<Allocation> allocation;
  std::optional<Bytes> hard;
  std::optional<Bytes> soft;
  std::optional<Bytes> protect;
  std::optional<Bytes> swap;

  OnSoft on_soft = OnSoft::lift;
  std::optional<int> warn_signal;
  OnOom on_oom = OnOom::job;
  std::optional<Seconds> stall_timeout;

  Enforce enforce = Enforce::automatic;
  std::optional<std::string> cgroup;
  std::optional<Identity> user;
  bool no_new_privs = false;

  std::optional<std::string> report;
  Format report_format = Format::json;
  std::optional<std::string> timeline;
  Verbosity verbosity = Verbosity::normal;
  std::vector<std::string> warnings;
  std::vector<std::string> notes;  // Warnings that go only into the report.

  // A cgroup, report or timeline that cannot be set up is a warning, and the job runs.
  bool forgiving = false;
  // A job that asked too little is ended through the kernel's OOM killer, for a scheduler that counts those.
  bool end_by_oom_kill = false;

  [[nodiscard]] bool allows_cgroup() const {
    return enforce == Enforce::automatic || enforce == Enforce::kernel;
  }
  [[nodiscard]] bool requires_cgroup() const {
    return allows_cgroup() && (enforce == Enforce::kernel || cgroup) && !forgiving;
  }
};

Plan make_plan(const Settings& settings, const SchedulerJob& job, std::vector<std::string> command);

// The part of a plan that says where its report goes, for reporting that the rest is wrong.
Plan reporting_plan(const Settings& settings, std::vector<std::string> command);

}  // namespace cgleash
