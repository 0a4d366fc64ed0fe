// The owner of the job's hard limit. It chooses the figure, follows it through the run, and under polling
// does what the kernel's OOM killer would do.
#pragma once

#include "launcher/model/evidence.hpp"

namespace cgleash {

struct ChosenLimits {
  JobLimits limits;
  // Set if the hard limit only stands in for this ancestor's. A kill at it is then the ancestor's.
  const Ancestor* stands_in_for = nullptr;
  std::vector<Warning> warnings;
};
ChosenLimits choose_limits(const Plan& plan, Enforcement enforcement, const Ancestors& ancestors);

constexpr Bytes room_for_launcher = mebibytes(3);  // And for the kernel's records of the job's cgroup.

// The highest limit for the job that runs out before this ancestor's does.
Bytes room_under(const Ancestor& ancestor);

// Whether this enclosing limit is the job's own request, as its scheduler enforces it.
bool is_allocation(const Plan& plan, std::size_t level, const OuterLimit& outer);

// Of the limits whose kill would take the launcher along, the one that leaves the job the least room, or
// null.
const Ancestor* tightest_that_kills_launcher(const Ancestors& ancestors);

class HardLimit {
 public:
  HardLimit(const Plan& plan, Evidence& evidence) : plan_(plan), evidence_(evidence) {}

  // Chooses the limit under these ancestors, and returns it.
  Bytes fit(const Ancestors& ancestors);

  [[nodiscard]] bool stands_in() const { return stand_in_level_.has_value(); }
  [[nodiscard]] std::optional<OuterLimit> stands_in_for(const Ancestors& ancestors) const;

  // These two return true if the job must end. The first takes in changes to the limits, ours and the one
  // that ours stands in for. The second applies a polled limit.
  bool keep(const Usage& usage, Seconds at, Actions& actions);
  bool enforce(Bytes need, const Processes& processes, Seconds at, Actions& actions);

  // Whether a kill at this limit would be of the job's own making, because it had lowered the limit.
  [[nodiscard]] bool was_lowered(std::optional<Bytes> peak) const;

  // The limit, if the kernel does not enforce it.
  [[nodiscard]] std::optional<Bytes> polled() const;

  // Warns if a job that ended by itself passed its limit while nobody looked.
  void review(Bytes peak);

 private:
  Processes choose_victims(Bytes need, Bytes hard, Processes processes);

  const Plan& plan_;
  Evidence& evidence_;
  std::optional<std::size_t> stand_in_level_;
  std::optional<Bytes> copied_;  // That ancestor's limit when ours was chosen.
  bool lowered_now_ = false;
  bool lowered_ever_ = false;
  FixedList<int, most_victims> dying_;
};

}  // namespace cgleash
