// The shell around the watch: it turns what the kernel shows into observations, and carries out actions.
#pragma once

#include "launcher/supervise/outputs.hpp"
#include "launcher/sys/proc.hpp"

namespace cgleash {

class Kernel {
 public:
  // Without `from_front`, this process is the front, and its first observation is the supervisor's death.
  Kernel(const Run& run, Enclosure& enclosure, Outputs& outputs, Fd from_front);

  // Returns what the look asks for, or whatever happens before it is due. Signals are passed on meanwhile.
  Observation wait(const Look& look);
  void perform(const Action& action);

 private:
  struct Received {
    Relay relay;
    bool from_front;
    bool passed_on;
    Seconds at;
  };

  void sleep(const Look& look);
  [[nodiscard]] bool is_under_nohup() const;
  void take_relay();
  std::optional<Observation> reap();
  void mirror(int status);
  void signal_front(int signal) const;
  [[nodiscard]] bool main_lives() const { return shared_.job != 0 && !shared_.job_reaped; }
  Observation read(const Look& look);
  void pass_on(const Relay& relay, bool from_front);
  Processes list_processes();
  Leftovers list_leftovers();
  Runtime runtime_of(int pid, const ProcessStatus& status);
  void warn_job(const WarnJob& warning);
  void kill_job(KillJob how);

  const Run& run_;
  SharedState& shared_;
  Enclosure& enclosure_;
  Outputs& outputs_;
  Fd from_front_;
  const bool in_front_;
  std::vector<Observation> news_;  // To be told before the next look.
  Seconds now_{};
  // The runtime of each process that has threads, and how many it had when that was looked up.
  std::map<int, std::pair<Runtime, std::int64_t>> runtimes_;
  std::optional<Received> last_signal_;
  bool main_has_execed_ = false;
  bool alarmed_ = false;
  bool must_reap_ = false;
  int reaped_in_a_row_ = 0;
  bool childless_ = false;
  pid_t jobs_group_ = 0;  // Once it has left the caller's.
  int kills_ = 0;
};

}  // namespace cgleash
