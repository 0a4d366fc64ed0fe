// The limits on elapsed time and on CPU time. A job that reaches one is warned, and killed a little later.
#pragma once

#include "launcher/model/evidence.hpp"

namespace cgleash {

class TimeLimit {
 public:
  TimeLimit(const Plan& plan, Evidence& evidence) : plan_(plan), evidence_(evidence) {}

  void check(const Work& work);  // Says so if the CPU time cannot be measured.

  // For a job that still runs: warns it when it reaches a limit.
  void apply(Seconds at, Actions& actions);

  // For a job that ended before it could be warned.
  void review(Seconds at);

  // The limit that the job was warned of. Whatever happens next, that is why it ends.
  [[nodiscard]] std::optional<Cause> reached() const { return reached_; }
  [[nodiscard]] bool must_kill(Seconds at) const { return reached_ && at >= kill_at_; }

  // How long until the next signal may be due, and the soonest that the CPU time can be used up.
  [[nodiscard]] Seconds until_signal(Seconds at) const;
  [[nodiscard]] Seconds until_cpu_is_used() const;

 private:
  std::optional<Cause> newly_passed(Seconds at);
  void record(Cause limit, Seconds at, std::string_view outcome);

  const Plan& plan_;
  Evidence& evidence_;
  bool passed_wall_ = false;
  bool passed_cpu_ = false;
  std::optional<Cause> reached_;
  bool all_were_warned_ = false;
  Seconds kill_at_{};
};

}  // namespace cgleash
