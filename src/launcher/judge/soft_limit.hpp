// The soft limit. With swap off, a job that the kernel holds at memory.high crawls for ever. So that setting
// serves only to wake us, and is lifted as soon as the job reaches it or is slowed by it.
#pragma once

#include "launcher/model/evidence.hpp"

namespace cgleash {

constexpr Seconds time_to_save_work{10};  // For a job that was warned, before it is stopped.

// For a job under memory.high: whether its need has come to that, and whether it is being held back there.
bool has_reached(const Sample& sample, Bytes soft);
bool is_slowed(const Sample& sample, Bytes soft);

class SoftLimit {
 public:
  SoftLimit(const Plan& plan, Evidence& evidence) : plan_(plan), evidence_(evidence) {}

  // True if the job must end.
  bool apply(const Sample& sample, Seconds at, Actions& actions);
  void record(JobWarned warned, Seconds at);

  [[nodiscard]] bool stops_job() const { return reached_at_ && plan_.on_soft == OnSoft::stop; }
  [[nodiscard]] Bytes brake() const {
    return lifted_ ? unlimited : evidence_.limits.soft.value_or(unlimited);
  }

  // The limit, while it is still to be reached and the kernel will not wake us for it.
  [[nodiscard]] std::optional<Bytes> polled(const Sample& sample) const {
    const bool wakes_us = sample.soft_limit_throttles && !lifted_;
    return reached_at_ || wakes_us ? std::nullopt : evidence_.limits.soft;
  }

 private:
  const Plan& plan_;
  Evidence& evidence_;
  std::optional<Seconds> reached_at_;
  bool lifted_ = false;
};

}  // namespace cgleash
