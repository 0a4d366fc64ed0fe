// Spaces out a costly reading, so that over time it takes no more than a share of a core.
#pragma once

#include <algorithm>

#include "cgleash/units.hpp"
#include "launcher/sys/machine.hpp"

namespace cgleash {

class CpuBudget {
 public:
  // A quiet time saves up to `most_saved` of processor time, which pays for the next burst of readings.
  explicit CpuBudget(double share_of_core, Seconds most_saved = {})
      : share_(share_of_core), most_saved_(most_saved) {}

  [[nodiscard]] bool allows_reading() const { return now() >= next_; }

  // After a reading. `cpu_before` is what own_cpu_time() gave as it began.
  void charge(Seconds cpu_before, Seconds longest_wait = for_ever) {
    const Seconds cost = own_cpu_time() - cpu_before;
    const Seconds at = now();
    next_ = std::min(std::max(next_, at - most_saved_ / share_) + cost / share_, at + longest_wait);
  }

 private:
  double share_;
  Seconds most_saved_;
  Seconds next_{};
};

}  // namespace cgleash
