// What the readings and the deaths add up to: the job's CPU time, its reads and writes, and its most tasks.
#pragma once

#include "launcher/model/evidence.hpp"

namespace cgleash {

class WorkDone {
 public:
  WorkDone(const Plan& plan, Evidence& evidence) : plan_(plan), evidence_(evidence) {}

  void add(const Work& work, Seconds at);
  void add_death(const ChildEnded& child);
  void add_to(TimelinePoint& point) const;

  // Once the last process has been reaped: says which totals are only lower bounds.
  void review();

  // A limit or the timeline needs a reading at each look.
  [[nodiscard]] bool is_needed() const;
  // Otherwise they are spaced out, so that a job of many processes is not dear to watch.
  [[nodiscard]] bool is_due(Seconds at) const { return at >= due_at_; }

  // Whether CPU time is being used that only frequent readings will catch.
  [[nodiscard]] bool is_slipping_away() const { return slipping_away_; }

 private:
  void raise_to(CpuTime cpu);
  void raise_to(Io io);

  const Plan& plan_;
  Evidence& evidence_;
  CpuTime reaped_cpu_;
  Io reaped_io_;
  Work last_;
  Seconds due_at_{};
  bool some_unwaited_ = false;
  bool slipping_away_ = false;
};

}  // namespace cgleash
