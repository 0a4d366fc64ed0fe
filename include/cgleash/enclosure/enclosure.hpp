// Whatever holds the job: a cgroup made for it, or the process tree under polling.
#pragma once

#include <poll.h>

#include <array>
#include <climits>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "cgleash/enclosure/ancestry.hpp"
#include "cgleash/enclosure/limits.hpp"
#include "cgleash/enclosure/obstacle.hpp"
#include "cgleash/enclosure/readings.hpp"
#include "cgleash/request/plan.hpp"

namespace cgleash {

// What another process needs to take an enclosure over. Plain data, so that it can lie in shared memory.
struct Footprint {
  int owner = 0;                        // The PID that the caller knows, which names the cgroup.
  std::array<char, PATH_MAX> cgroup{};  // Written before the cgroup is made; empty under polling.
  Bounds bounds;
  bool stands_in = false;  // The hard limit only stands in for an enclosing one, which is what really binds.
  std::size_t stands_in_for = 0;
  bool among_callers = false;  // The supervisor is in the parent's leaf for callers.
};

struct Warning {
  std::string text;
  bool aloud = true;  // Otherwise it goes only into the report.
};

class Enclosure {
 public:
  virtual ~Enclosure() = default;

  [[nodiscard]] const Limits& limits() const { return limits_; }
  Ancestry& ancestry() { return ancestry_; }
  void warn(Warning warning) { warnings_.push_back(std::move(warning)); }
  std::vector<Warning> take_warnings() { return std::exchange(warnings_, {}); }

  // The enclosing limit that the job's hard limit stands in for, if any.
  virtual std::optional<OuterLimit> binding_outer_limit() { return std::nullopt; }

  // The cgroup to start the job in, or null.
  virtual Cgroup* cgroup() { return nullptr; }

  // Housekeeping that need not delay the job's start.
  virtual void job_started() {}

  virtual std::vector<pollfd> alarms() { return {}; }
  virtual std::optional<OomReading> count_ooms() = 0;
  virtual std::optional<Sample> sample() = 0;
  virtual std::vector<int> processes() = 0;

  // Puts back each limit that somebody changed, and says what it found.
  struct Change {
    std::string text;
    bool hard_limit_lowered = false;
    // Cgroup v1 refuses a limit below what the job holds, and kills nothing.
    bool hard_limit_outgrown = false;
  };
  virtual std::vector<Change> restore_limits() { return {}; }

  // Stops the kernel from holding the job at its soft limit.
  virtual void lift_soft_limit() {}

  virtual void kill_all() = 0;

  // Removes what was made. False while processes remain in it.
  virtual bool remove() { return true; }

 protected:
  Limits limits_;
  Ancestry ancestry_;
  std::vector<Warning> warnings_;
};

// Throws an Obstacle if the kernel cannot enforce here.
std::unique_ptr<Enclosure> make_cgroup_enclosure(const Plan& plan, Footprint& footprint);

// The best enclosure that the plan allows. `refused` is why a cgroup that was made turned out to be no use.
std::unique_ptr<Enclosure> enclose(const Plan& plan, Footprint& footprint,
                                   std::optional<Obstacle> refused = {});

// The cgroup that a killed process of ours made, or was about to make; null if there is none.
std::unique_ptr<Enclosure> adopt_cgroup_enclosure(const Plan& plan, Footprint& footprint);

// The descendants of this process, less `strangers` and theirs.
std::unique_ptr<Enclosure> make_polled_enclosure(const Plan& plan, std::vector<int> strangers = {});

// The limits as far as the plan alone gives them.
Limits requested_limits(const Plan& plan);

// Whether this enclosing limit is the job's own request, as its scheduler enforces it.
bool is_allocation(const Plan& plan, const Enclosing& enclosing);

}  // namespace cgleash
