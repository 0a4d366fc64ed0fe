// A signal sent to the process group has reached the job already; one sent to the launcher alone has not.
// The receiver cannot tell the two apart, but an idle process in the same group gets only the first kind.
#pragma once

#include "supervise/signals.hpp"

namespace cgleash {

class Witness {
 public:
  // `unshared` is a descriptor that it must not keep open.
  explicit Witness(int unshared);
  Witness(const Witness&) = delete;
  Witness& operator=(const Witness&) = delete;
  ~Witness();

  bool saw(const siginfo_t& signal);

  // Tells it of each child that is reaped, so that it never signals a PID that is no longer its own.
  void reaped(pid_t child);

 private:
  pid_t pid_ = -1;
  Fd line_;
};

}  // namespace cgleash
