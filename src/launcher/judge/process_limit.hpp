// The limit on a job's processes and threads. A job that asks for one too many is killed at once: a warning
// would give a fork bomb time to grow.
#pragma once

#include "launcher/model/evidence.hpp"

namespace cgleash {

class ProcessLimit {
 public:
  ProcessLimit(const Plan& plan, Evidence& evidence) : plan_(plan), evidence_(evidence) {}

  // True if the job must end.
  bool apply(const Work& work, Seconds at);

  // How long the job may be left alone.
  [[nodiscard]] Seconds longest_wait() const;

 private:
  bool was_refused_at(int limit, const Tasks& tasks);

  const Plan& plan_;
  Evidence& evidence_;
  std::int64_t refusals_ = 0;
  bool is_polled_ = false;
  bool passed_ = false;
};

}  // namespace cgleash
