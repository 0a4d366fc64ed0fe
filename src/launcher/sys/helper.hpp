// A process that does one piece of work which may hang, and answers with a line of text.
#pragma once

#include <csignal>
#include <functional>

#include "cgleash/files.hpp"
#include "cgleash/units.hpp"

namespace cgleash {

class Helper {
 public:
  // A sibling is not among our descendants, so it is never taken for part of the job. Our parent reaps it.
  enum class As { child, sibling };

  // False, with errno set, if no process could be made.
  bool start(As kind, const std::function<std::string()>& work);

  // The answer, or nothing if it is still at work after this long. A copy in another process can wait too.
  std::optional<std::string> wait(Seconds patience);
  void kill(int signal = SIGKILL) const;

 private:
  int pid_ = 0;
  Fd answer_;
};

}  // namespace cgleash
