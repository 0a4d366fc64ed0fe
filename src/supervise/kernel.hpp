// The shell around the watch: it turns what the kernel shows into observations, and carries out actions.
#pragma once

#include "supervise/outputs.hpp"

namespace cgleash {

class Kernel {
 public:
  // Without `from_front`, this process is the front, and its first observation is the supervisor's death.
  Kernel(const Run& run, Enclosure& enclosure, Outputs& outputs, Fd from_front);

  // Returns what the look asks for, or whatever happens before it is due. Signals are passed on meanwhile.
  Observation wait(const Look& look);
  void perform(const Action& action);

 private:
  void sleep(const Look& look);
  void take_relay();
  std::optional<Observation> reap();
  void mirror(int status);
  void signal_front(int signal) const;
  [[nodiscard]] bool main_lives() const { return shared_.job != 0 && !shared_.job_reaped; }
  Observation read(const Look& look);
  Processes list_processes();
  void kill_job(KillJob how);

  const Run& run_;
  SharedState& shared_;
  Enclosure& enclosure_;
  Outputs& outputs_;
  Fd from_front_;
  const bool in_front_;
  std::vector<Observation> news_;  // To be told before the next look.
  Seconds now_{};
  Seconds cpu_before_look_{};
  bool alarmed_ = false;
  bool must_reap_ = false;
  bool childless_ = false;
  bool job_leads_group_ = false;
  int kills_ = 0;
};

}  // namespace cgleash
