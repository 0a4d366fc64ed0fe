// Which hosts kill more jobs than chance explains.
#pragma once

#include <cstdint>
#include <set>
#include <string>
#include <unordered_map>
#include <vector>

#include "report/history/job_run.hpp"

namespace cgleash::report {

struct HostRecord {
  std::string name;
  std::size_t jobs = 0;
  std::size_t outside_kills = 0;
  std::size_t unchecked_kills = 0;  // A scheduler blamed the job's request, whichever limit it was.
  std::optional<double> lost_gib_hours;
  std::set<std::uint32_t> groups_hit;  // By its outside kills.
  std::set<std::string> commands_hit;  // By its unchecked kills; the first few.
};

// A scheduler blamed its request. If the host turns out to be suspect, the run raises no advice.
inline bool may_be_hosts_fault(const JobRun& run) {
  return run.by_scheduler && !run.host.empty() && run.nodes == 1 &&
         (asked_too_little(run.verdict) || run.unexplained_kill);
}

class HostTally {
 public:
  void add(const JobRun& run, std::uint32_t group);

  // Each has the most kills first.
  [[nodiscard]] std::vector<HostRecord> killing() const;  // By outside kills.
  [[nodiscard]] std::vector<HostRecord> suspect() const;  // The others, by unchecked kills.

 private:
  [[nodiscard]] bool stands_out(const HostRecord& host, std::size_t HostRecord::*kills) const;
  [[nodiscard]] bool keeps_killing(const HostRecord& host) const;

  std::unordered_map<std::string, HostRecord> hosts_;
  HostRecord all_;
};

}  // namespace cgleash::report
