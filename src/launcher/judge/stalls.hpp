// Noticing a job that crawls, and whose limit it crawls under. It is judged about a second at a time.
#pragma once

#include "launcher/model/observation.hpp"

namespace cgleash {

// Major faults a second. Thrashing jobs were measured at 35 or more, and healthy streams at 2 or fewer.
constexpr double thrashing_faults = 10;

// Whether the job spent this time reading back pages that had just been taken from it.
bool is_refaulting(const Sample& before, const Sample& after, Seconds span);

// Adds up stalled time, once a stall has lasted long enough to be named.
class StallClock {
 public:
  // True when this span makes it a stall.
  bool add(bool stalled, Seconds span);

  [[nodiscard]] Seconds current() const { return named_ ? run_ : Seconds{}; }
  [[nodiscard]] Seconds total() const { return earlier_ + current(); }

 private:
  Seconds run_{};
  Seconds calm_{};
  Seconds earlier_{};
  bool named_ = false;
};

class Stalls {
 public:
  struct Stall {
    std::optional<OuterLimit> outer;  // Nothing if it is the job's hard limit.
    bool throttled = false;           // By memory.high. Otherwise it thrashes.
    bool is_new = false;
  };

  void count_throttles(std::int64_t total, Seconds at);
  [[nodiscard]] bool throttled_lately(Seconds at) const;

  [[nodiscard]] bool due(Seconds at) const { return at - before_at_ >= Seconds(1); }

  // Whether the job may have stalled since the last add(). Only then is its Activity worth reading.
  [[nodiscard]] bool suspect(const Sample& sample, std::optional<Bytes> hard, Seconds at) const;

  // The stall that the job was in since the last call, if any.
  std::optional<Stall> add(const Sample& sample, std::optional<Bytes> hard, const Activity& activity,
                           Seconds at);

  [[nodiscard]] const StallClock& clock() const { return clock_; }

 private:
  [[nodiscard]] bool fills_hard_limit(const Sample& sample, std::optional<Bytes> hard) const;
  [[nodiscard]] std::optional<Stall> diagnose(const Sample& sample, std::optional<Bytes> hard,
                                              const Activity& activity, Seconds span) const;

  StallClock clock_;
  Sample before_;
  Seconds before_at_{};
  std::optional<Seconds> user_cpu_;
  std::optional<std::int64_t> throttles_;
  std::optional<Seconds> throttled_at_;
};

}  // namespace cgleash
