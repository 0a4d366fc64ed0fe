// A signal sent to the process group has reached the job already; one sent to the launcher alone has not.
// The receiver cannot tell the two apart, but an idle process in the same group gets only the first kind.
#pragma once

#include <array>

#include "launcher/supervise/signals.hpp"
#include "launcher/sys/futex.hpp"

namespace cgleash {

class Witness {
 public:
  explicit Witness(pid_t front);
  Witness(const Witness&) = delete;
  Witness& operator=(const Witness&) = delete;
  ~Witness();

  bool saw(const siginfo_t& signal);

  // A signal that was sent to the witness alone must not be taken for the twin of a later one. Call this
  // whenever no signal is waiting for the front, and again within the time that it returns.
  std::optional<Seconds> forget_strays();

 private:
  using Counts = std::array<unsigned, NSIG>;

  int listen();
  [[nodiscard]] Counts heard() const;

  pid_t front_;
  pid_t pid_ = -1;
  Futex asked_;  // 1 until the witness has counted all the signals that it has.
  std::array<std::atomic<unsigned>, NSIG> heard_{};
  Counts matched_{};
  Counts strays_{};  // What it had heard at `strays_at_`.
  std::optional<Seconds> strays_at_;
};

}  // namespace cgleash
