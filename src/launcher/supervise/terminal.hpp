// A shell makes its command a group leader, so a job that then makes itself one, as timeout(1) does, stays
// in the foreground. Behind the launcher it leaves the foreground, and has to be lent the terminal.
#pragma once

#include "cgleash/files.hpp"

namespace cgleash {

// Whether a shell with job control made `process`, which is in our group, the leader of that group.
bool leads_a_shells_job(pid_t process);

class Terminal {
 public:
  // Before the standard descriptors are closed.
  explicit Terminal(bool leads_shells_job);
  Terminal(const Terminal&) = delete;
  Terminal& operator=(const Terminal&) = delete;
  ~Terminal();

  // Whether it can be lent before the job asks: no pager further down a pipeline may want it.
  [[nodiscard]] bool is_spare() const { return spare_; }

  // False unless our group was in the foreground, or the job's last one.
  bool lend_to(pid_t group);
  [[nodiscard]] bool is_lent_to(pid_t group) const;

 private:
  bool spare_;
  Fd device_;
  pid_t lent_to_ = 0;
};

}  // namespace cgleash
