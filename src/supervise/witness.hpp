// A signal sent to the process group has reached the job already; one sent to the launcher alone has not.
// The receiver cannot tell the two apart, but an idle process in the same group gets only the first kind.
#pragma once

#include "supervise/signals.hpp"
#include "sys/futex.hpp"

namespace cgleash {

// What the front asks the witness, in shared memory.
struct Question {
  static constexpr int none = 0;
  static constexpr int no_more = -1;  // The job has ended, so the witness can.
  Futex signal;
  pid_t sender = 0;
  bool saw = false;
};

class Witness {
 public:
  Witness(Question& question, pid_t front);
  Witness(const Witness&) = delete;
  Witness& operator=(const Witness&) = delete;
  ~Witness();

  bool saw(const siginfo_t& signal);

 private:
  int answer_questions();

  Question& question_;
  pid_t front_;
  pid_t pid_ = -1;
};

}  // namespace cgleash
