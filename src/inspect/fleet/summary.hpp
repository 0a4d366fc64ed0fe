// Many reports, reduced to a line for each command, user or host.
#pragma once

#include <array>
#include <cstddef>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "inspect/read/need.hpp"
#include "model/report.hpp"

namespace cgleash::inspect {

enum class GroupBy { command, user, host };

constexpr std::array<std::string_view, 3> group_by_names{"command", "user", "host"};
constexpr std::string_view name(GroupBy by) { return group_by_names[static_cast<std::size_t>(by)]; }

struct Group {
  std::optional<std::string> name;
  std::size_t jobs = 0;
  std::array<std::size_t, verdict_names.size()> verdicts{};
  std::optional<Need> median;
  std::optional<Need> p95;
  std::optional<Need> highest;
  std::optional<double> unused_gib_hours;
  std::optional<Bytes> request;
  std::vector<std::string> killing_hosts;  // Those of Summary::killing_hosts that killed one of these jobs.
};

struct HostRecord {
  std::string name;
  std::size_t jobs = 0;
  std::size_t outside_kills = 0;
};

struct Summary {
  GroupBy by = GroupBy::command;
  std::size_t jobs = 0;
  std::vector<Group> groups;              // The most unused memory first.
  std::vector<HostRecord> killing_hosts;  // The most kills first.
};

// Keeps a few bytes of each report.
class Tally {
 public:
  explicit Tally(GroupBy by) : by_(by) {}

  void add(const Report& report);
  [[nodiscard]] Summary finish() &&;

 private:
  struct OpenGroup {
    Group group;
    std::vector<Need> needs;
    std::vector<std::pair<Need, Bytes>> failed;  // With the request for each.
    std::set<std::string> killed_on;

    void add(Need need, Bytes request) {
      needs.push_back(need);
      group.request = std::max(group.request.value_or(Bytes{}), request);
    }
  };

  GroupBy by_;
  std::map<std::optional<std::string>, OpenGroup> groups_;
  std::map<std::string, HostRecord> hosts_;
};

// The program's base name and, for an interpreter, that of its script: "python3 train.py".
std::optional<std::string> command_name(const std::vector<std::string>& command);

// By nearest rank. Exact only if it would stand however large the needs behind the lower bounds are.
std::optional<Need> percentile(std::vector<Need> needs, std::size_t percent);

}  // namespace cgleash::inspect
