// Many runs, reduced to a line for each command, user, host, label, folder or accounting group.
#pragma once

#include <array>
#include <cstdint>
#include <deque>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "report/advise/experience.hpp"
#include "report/history/hosts.hpp"

namespace cgleash::report {

enum class GroupBy { command, user, host, label, folder, group };

constexpr std::array<std::string_view, 6> group_by_names{"command", "user",   "host",
                                                         "label",   "folder", "group"};
constexpr std::string_view name(GroupBy by) { return group_by_names[static_cast<std::size_t>(by)]; }

// A run that tells something of its group's need. A figure that is unknown is 0.
struct Sample {
  Bytes need;
  Bytes requested;
  float input_bytes = 0;
  float node_hours = 0;
  NeedIs need_is = NeedIs::exact;
  bool failed_early = false;
  bool is_doubtful = false;
};

// What is added up over runs. A sum is missing if no run had its figures.
struct Totals {
  std::uint32_t jobs = 0;
  std::array<std::uint32_t, verdict_names.size()> verdicts{};
  std::uint32_t own_kills = 0;  // At the job's own limit.
  std::uint32_t outside_kills = 0;
  std::uint32_t earlier_kills = 0;
  std::uint32_t unexplained_kills = 0;
  std::optional<double> reserved_gib_hours;  // By the runs whose unused memory is known.
  std::optional<double> unused_gib_hours;
  std::optional<double> killed_gib_hours;
  std::optional<double> wall_hours;
  double cpu_used = 0;
  double cpu_reserved = 0;

  [[nodiscard]] std::uint32_t kills() const { return own_kills + outside_kills + earlier_kills; }
  [[nodiscard]] std::optional<double> lost_gib_hours() const { return kills() == 0 ? 0 : killed_gib_hours; }
  [[nodiscard]] std::optional<double> cpu_efficiency() const {
    return cpu_reserved > 0 ? std::optional(cpu_used / cpu_reserved) : std::nullopt;
  }
};

struct Group : Totals {
  std::string name;  // Empty if it is unknown.
  std::optional<Need> median;
  std::optional<Need> p95;
  std::optional<Need> highest;
  std::optional<Bytes> request;
  std::optional<Seconds> median_wall;
  Bytes highest_watched;  // The highest need that a launcher has measured, and as in that run:
  std::string peak_step;
  double peak_step_share = 1;
  std::vector<std::string> killing_hosts;  // Those of Summary::killing_hosts that killed one of these jobs.
  std::uint32_t doubtful_kills = 0;        // Those of its own kills that were on a suspect host.
  std::vector<Sample> samples;
  std::map<std::string, Record> records;  // By label, until the request is chosen.
  bool is_blind = false;                  // As in Choice.
};

struct KillCounts {
  std::size_t own = 0;
  std::size_t outside = 0;
  std::size_t unexplained = 0;
};

struct Summary {
  GroupBy by = GroupBy::command;
  Totals all;
  std::deque<Group> groups;               // The most unused memory first.
  std::vector<HostRecord> killing_hosts;  // The most kills first.
  std::vector<HostRecord> suspect_hosts;  // The same, by kills whose limit nobody checked.
  std::optional<Moment> first_end;
  std::optional<Moment> last_end;
  std::map<std::int64_t, KillCounts> kills_by_hour;  // Of their end, since 1970.

  std::set<std::string> gaps;  // The first few that keep a request from being lowered.
  std::size_t jobs_with_gaps = 0;
  std::size_t by_scheduler = 0;  // Jobs whose figures are a scheduler's.
  std::size_t unmeasured = 0;    // Jobs that ended by themselves, and have no figure of their need.
  std::size_t undated = 0;       // Jobs that --since left out, because nothing tells when they ran.
};

// Keeps a few bytes of each run.
class Tally {
 public:
  // With `since`, only the runs that had not ended by then count.
  explicit Tally(GroupBy by, std::optional<Moment> since = {}) : since_(since) { summary_.by = by; }

  void add(const JobRun& run);
  [[nodiscard]] Summary finish() &&;

 private:
  struct UncheckedKill {
    std::uint32_t place;                // Of its group.
    std::optional<std::size_t> sample;  // Its place among the group's.
    std::string label;
    Lesson lesson;
  };

  std::uint32_t place_of(const JobRun& run);
  void add_to_calendar(const JobRun& run, Moment end);
  void doubt_kills_on_suspect_hosts();

  std::optional<Moment> since_;
  Summary summary_;
  HostTally hosts_;
  std::unordered_map<std::string_view, std::uint32_t> places_;         // The names are those of the groups.
  std::vector<std::pair<std::uint32_t, float>> wall_times_;            // With the place of the group.
  std::map<std::string, std::vector<UncheckedKill>> unchecked_kills_;  // By host.
};

// Of groups in a summary's order, keeps the first `by_waste`, and of the rest those with the most kills.
void cut_to_worst(std::vector<const Group*>& groups, std::size_t by_waste, std::size_t by_kills);

// By nearest rank. Exact only if it would stand however large the needs behind the lower bounds are.
std::optional<Need> percentile(std::vector<Need> needs, std::size_t percent);

}  // namespace cgleash::report
