// Every decision that is taken while a job runs. The watch reads no file and no clock: it is told what was
// seen, keeps the evidence, and says what to do. It alone settles the cause of an ending, and ends the job.
//
// One look at the job is a row of observations: counters, usage, and where needed, processes and activity.
// Between these come short looks at the spare memory, for a job that borrows or is about to.
#pragma once

#include "launcher/judge/coverage.hpp"
#include "launcher/judge/group_kill.hpp"
#include "launcher/judge/hard_limit.hpp"
#include "launcher/judge/kills.hpp"
#include "launcher/judge/linger.hpp"
#include "launcher/judge/loan.hpp"
#include "launcher/judge/measurements.hpp"
#include "launcher/judge/pace.hpp"
#include "launcher/judge/process_limit.hpp"
#include "launcher/judge/soft_limit.hpp"
#include "launcher/judge/stalls.hpp"
#include "launcher/judge/time_limit.hpp"
#include "launcher/judge/work_done.hpp"
#include "launcher/judge/write_brake.hpp"

namespace cgleash {

// Like the evidence, it keeps nothing on the heap, so the front can carry on where a killed supervisor was.
class Watch {
 public:
  Watch(const Plan& plan, Evidence& evidence);

  // Before the job starts: first where it will run and what the kernel read back, then the counts so far.
  void enclose(Enforcement enforcement, std::string_view cgroup, const Ancestors& ancestors,
               JobLimits in_force);
  void start(const OomCounts& counts);

  // The actions are valid until the next step.
  const Actions& step(const Observation& seen);
  [[nodiscard]] const Look& next_look() const { return look_; }
  [[nodiscard]] bool done() const { return phase_ == Phase::done; }

  // Whether the processes that outlast the main one are to go on running.
  [[nodiscard]] bool spares_leftovers() const;

 private:
  enum class Phase { setting_up, watching, lingering, killing, last_sample, done };

  void take(const Counters& counters);
  void take(const Usage& usage);
  void take(const Processes& processes);
  void take(const Activity& activity);
  void take(const Spare& spare);
  void take(const Leftovers& leftovers);
  void take(const ChildEnded& child);
  void take(LauncherKilled killed);
  void take(Signalled sent);
  void take(ProcessKilled killed);
  void take(TooManyTasks found);
  void take(const LimitsSet& set);
  void take(JobWarned warned);

  void weigh_kills(const Usage& usage);
  void apply_limits(const Processes& processes);
  void apply_time_limit();
  [[nodiscard]] bool wants_work() const;
  void add(const Sample& sample);
  void set_brake();
  void publish();
  void finish_look();
  void wait_for(const Look& look);
  Seconds choose_wait();
  void finish_job();
  void conclude(const Finding& found);
  void kill_job();
  [[nodiscard]] bool is_watching() const { return phase_ == Phase::watching || phase_ == Phase::lingering; }
  [[nodiscard]] bool job_runs() const { return !evidence_.main_ended() || linger_.goes_on(); }

  const Plan& plan_;
  Evidence& evidence_;
  HardLimit hard_{plan_, evidence_};
  SoftLimit soft_{plan_, evidence_};
  TimeLimit time_{plan_, evidence_};
  ProcessLimit process_limit_{plan_, evidence_};
  Loan loan_{plan_, evidence_};
  Measurements measured_{plan_, evidence_};
  WorkDone work_{plan_, evidence_};
  Linger linger_{plan_, evidence_};
  Coverage coverage_{plan_, evidence_};
  WriteBrake writes_;
  GroupKill group_kill_{evidence_};
  Kills kills_;
  Stalls stalls_;
  Pace pace_{false};

  Phase phase_ = Phase::setting_up;
  Look look_;
  Look after_spare_;  // The look that waits its turn behind one at the spare memory.
  Bytes brake_ = unlimited;
  Actions actions_;
  Seconds now_{};
  Seconds own_cpu_{};
  bool alarmed_ = false;
  bool main_dying_ = false;
  bool launcher_killed_ = false;
  Seconds nap_{};
  Seconds napped_{};
};

}  // namespace cgleash
