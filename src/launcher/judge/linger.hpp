// The processes that outlast the main one. The end of a pipeline may still be writing, while a forgotten
// daemon would never end.
#pragma once

#include "launcher/model/evidence.hpp"

namespace cgleash {

class Linger {
 public:
  Linger(const Plan& plan, Evidence& evidence) : plan_(plan), evidence_(evidence) {}

  void begin(Seconds at);  // The main process has ended.
  void add(const Leftovers& leftovers, Seconds at);
  void add_signal(int signal, Seconds at);
  void cut_short() { cut_short_ = true; }
  void wait_for_all() { waits_for_all_ = true; }  // A time limit has warned them, and will end them.

  // Whether there were leftovers at the last look, and they may go on.
  [[nodiscard]] bool goes_on() const { return goes_on_; }
  // The same, and they have had the moment that any job's last processes take to follow the main one.
  [[nodiscard]] bool goes_on_alone() const { return goes_on_ && counted_; }
  [[nodiscard]] bool must_kill() const { return must_kill_; }
  [[nodiscard]] Seconds longest_wait() const;

 private:
  [[nodiscard]] Seconds allowed() const;
  void give_up(const Processes& processes, bool working);

  const Plan& plan_;
  Evidence& evidence_;
  std::optional<Seconds> asked_to_end_at_;
  Seconds looked_at_{};
  // These two leave out the time in which the command was stopped.
  Seconds waited_{};
  Seconds worked_until_{};
  std::optional<Seconds> cpu_then_;
  std::size_t at_first_ = 0;
  bool was_asked_to_end_ = false;
  bool multiplying_ = false;
  bool counted_ = false;
  bool cut_short_ = false;
  bool waits_for_all_ = false;
  bool goes_on_ = false;
  bool must_kill_ = false;
};

}  // namespace cgleash
