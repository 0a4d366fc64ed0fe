#include "htcondor/starter.hpp"

#include <fmt/format.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <csignal>

#include "cgleash/files.hpp"
#include "cgleash/text.hpp"
#include "launcher/cgroup/ancestry.hpp"
#include "launcher/poll/proc.hpp"

namespace cgleash::htcondor {
namespace {

using Version = std::array<std::int64_t, 3>;

// From "$CondorVersion: 23.9.6 2026-07-12 ... $".
std::optional<Version> read_version(const Ad& ad, std::string_view name) {
  const std::string banner = ad.string(name).value_or("");
  const auto words = split(banner, " .");
  if (words.size() < 4) return std::nullopt;
  Version version{};
  for (std::size_t i = 0; i < version.size(); ++i) {
    const auto number = to_integer(words[i + 1]);
    if (!number) return std::nullopt;
    version.at(i) = *number;
  }
  return version;
}

}  // namespace

// Nothing but the version shows what the starter will do.
bool is_old_starter(const Ad& machine) {
  const auto version = read_version(machine, "CondorVersion");
  if (!version) return false;
  const bool long_term_series = version->at(1) == 0;
  return *version < (long_term_series ? Version{24, 0, 8} : Version{24, 8, 0});
}

bool keeps_vacate_reason(const Ad& job) {
  return read_version(job, "ShadowVersion").value_or(Version{}) >= Version{25, 4, 0};
}

SlotCgroup find_slot_cgroup(Bytes slot, const Ad& machine) {
  Hierarchy hierarchy;
  try {
    hierarchy = find_hierarchy();
  } catch (const Obstacle&) {
    return {};
  }
  hierarchy.read_only = true;
  // The starter names the cgroup after the slot.
  const auto name = machine.string("Name");
  SlotCgroup found{.watched_on_v1 = hierarchy.version == Enforcement::cgroup_v1 && name &&
                                    hierarchy.own.ends_with("_" + *name)};
  for (const Ancestor& ancestor : Ancestry(hierarchy, hierarchy.own).read().all) {
    const OuterLimit& limit = ancestor.limit;
    if (!limit.bytes) continue;
    // We are in the job's cgroup or in its scope. On cgroup v2 it is the one that HTCondor kills as a group.
    const bool made_for_job = ancestor.kills_launcher || (found.watched_on_v1 && ancestor.level == 0);
    const bool slots =
        ancestor.level <= 1 && limit.cgroup && (limit.bytes == slot || (limit.bytes > slot && made_for_job));
    if (slots && !found.limit) {
      found.limit = limit.bytes;
    } else if (!found.outer || limit.bytes < found.outer->bytes) {
      found.outer = limit;
    }
  }
  return found;
}

// A pilot's payloads have a starter of their own, so the search ends at the nearest.
bool is_already_wrapped() {
  const auto own = read_stat(getpid());
  for (auto above = read_stat(getppid()); own && above; above = read_stat(above->parent)) {
    if (above->name == own->name) return true;
    if (above->name == "condor_starter") break;
  }
  return false;
}

bool is_ssh_session(std::span<const std::string> command, std::string_view job_pids) {
  const auto in_session = [](const std::string& word) {
    return word.find("/.condor_ssh_to_job_") != std::string::npos;
  };
  // A job that restarts after a checkpoint has the variable too, but with the PID that has just ended.
  const auto lives = [](std::string_view word) {
    const auto pids = parse_pids(word);
    return !pids.empty() && pids.front() > 1 && kill(pids.front(), 0) == 0;
  };
  const auto pids = split(job_pids);
  return std::any_of(command.begin(), command.end(), in_session) &&
         std::any_of(pids.begin(), pids.end(), lives);
}

bool starts_with_namespace_init(std::span<const std::string> command) {
  return command.size() > 1 && command.front().ends_with("/condor_pid_ns_init");
}

void write_namespace_status(const std::string& path, Ending ending) {
  const int status = ending.by_signal ? W_EXITCODE(0, ending.number) : W_EXITCODE(ending.number, 0);
  const Fd file = open_at(AT_FDCWD, path, O_WRONLY | O_CREAT | O_TRUNC, 0644);
  write_all(file.get(), fmt::format("Exited: {}\n", status));
}

}  // namespace cgleash::htcondor
