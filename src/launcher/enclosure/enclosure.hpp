// Whatever holds the job: a cgroup made for it, or the process tree under polling.
#pragma once

#include <climits>

#include "cgleash/plan.hpp"
#include "launcher/enclosure/ancestry.hpp"
#include "launcher/sys/proc.hpp"

namespace cgleash {

// Where a run's cgroup is, or is about to be. It lies in shared memory, for the front to find it by.
struct CgroupAddress {
  int owner = 0;               // The PID that the caller knows, which names the cgroup.
  bool among_callers = false;  // The supervisor is in the parent's leaf for callers.
  FixedText<PATH_MAX> name;
};

// What becomes of the processes that are still in a cgroup when it is removed.
enum class Survivors { kill, give_back };

class Enclosure {
 public:
  virtual ~Enclosure() = default;

  Enforcement enforcement = Enforcement::none;
  std::string cgroup;  // Empty under polling.
  Ancestry ancestry;
  std::vector<Warning> warnings;  // For each thing that was asked for, and cannot be had here.

  // Before the job starts. Returns what is then in force, or throws an Obstacle.
  virtual JobLimits set_limits(const JobLimits& limits) = 0;

  // After that: whether the kernel refuses the job more processes than the plan allows.
  [[nodiscard]] virtual bool limits_processes() const { return false; }

  // Changes those that are given, and returns the hard limit.
  virtual std::optional<Bytes> change_limits(const JobLimits& changed) = 0;

  // Puts back each limit that somebody else has changed.
  virtual std::vector<LimitChange> restore_limits() { return {}; }

  // As fork(), but throws a Failure, or an Obstacle if the child cannot be put in the enclosure. The child is
  // only sure to be in it once this has returned in the parent.
  enum class Entry { at_birth, by_moving };
  virtual pid_t fork_job(Entry entry) = 0;

  // Housekeeping that need not delay the job's start.
  virtual void job_started() {}

  // Descriptors that wake us at a memory event. Counting resets them.
  virtual std::vector<pollfd> alarms() { return {}; }
  virtual std::optional<OomCounts> count_ooms() = 0;
  // `main` is 0 once it has been reaped.
  virtual Victims find_victims(int main) { return {main != 0 && is_being_killed(main)}; }
  virtual std::optional<Sample> sample() = 0;
  virtual std::map<int, ProcessStatus> statuses() = 0;  // Under polling, as the last sample saw them.
  // After sample(). With `job_is_gone`, no process is looked for.
  virtual Work work(bool job_is_gone) = 0;
  // These two are for a job that may borrow, which needs cgroup v2.
  virtual Spare spare(bool /*with_borrowers*/) { return {}; }
  virtual void show_loan(Bytes /*limit*/, LoanState /*state*/) {}
  virtual Seconds user_cpu() { return {}; }
  virtual std::vector<int> processes() = 0;
  virtual void kill_all(KillJob how) = 0;

  // Removes what was made. False if processes remain in it for this long.
  virtual bool remove(Seconds /*patience*/, Survivors /*survivors*/) { return true; }
};

// Throws an Obstacle if the kernel cannot enforce here.
std::unique_ptr<Enclosure> make_cgroup_enclosure(const Plan& plan, CgroupAddress& address);

// The cgroup of a supervisor that was killed. Null if it was not yet made, or is already removed.
std::unique_ptr<Enclosure> adopt_cgroup_enclosure(const Plan& plan, CgroupAddress& address);

// The descendants of this process, less `other_processes` and theirs.
std::unique_ptr<Enclosure> make_polled_enclosure(const Plan& plan, std::vector<int> other_processes = {});

}  // namespace cgleash
