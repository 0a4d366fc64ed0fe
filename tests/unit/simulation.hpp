// A simulated kernel, clock and job, under which the real decisions are taken with no process and no file.
// The guest tests show that a real kernel behaves as this one does.
#pragma once

#include <functional>
#include <map>
#include <memory>
#include <random>

#include "cgleash/report.hpp"
#include "launcher/judge/decide.hpp"

namespace cgleash {

class Simulation {
 public:
  enum Pid { main_process = 100, worker = 101 };

  // Set these before run().
  Plan plan{.command = {"job"}};
  Enforcement enforcement = Enforcement::cgroup_v2;
  Ancestors ancestors{.hidden = false};
  std::vector<std::pair<Bytes, Bytes>>
      steps;  // The limit and the need of each that has a part of the request.
  Bytes machine = mebibytes(8192);
  Bytes available;              // What the machine has spare just after a kill.
  Seconds alarm_delay{0.01};    // From a memory event to the notification of it.
  Seconds kill_delay{0.001};    // From running out to the kill.
  Seconds exit_delay{0.01};     // From SIGKILL to the death.
  Seconds slowest_read{0.001};  // The job goes on while a file is read.
  Seconds works_until{};        // The worker uses the processor until then.
  bool stopped = false;         // The command and its worker are, as by Ctrl-Z.
  bool notifies = true;         // Cgroup v1 does not while another limit is running out.
  bool counters_readable = true;
  bool kills_are_counted = true;  // Otherwise the victim's cgroup is removed before its count is read.

  explicit Simulation(unsigned seed = 0) : dice_(seed) {}

  // What is scheduled for a job that has ended by then does not happen.
  void at(double seconds, std::function<void()> happening);

  // What the job does.
  void hold(Pid pid, Bytes bytes);  // Going over a limit of the kernel's has the process killed.
  void hold_dirty_cache(Bytes bytes) { dirty_cache_ = bytes; }  // It cannot be reclaimed, yet is no need.
  void thrash() { thrashing_since_ = now_; }
  int cores = 1;  // Of the machine.
  void use_cores(int busy) {
    busy_cores_ = busy;
    busy_since_ = now_;
  }
  void exit(int code);
  void end_worker();
  void crash(int signal);

  // What is done to it. Each of the first three kills a process.
  void run_out_inside(Pid victim);
  void run_out_above(std::size_t level, Pid victim);
  void run_out_of_machine(Pid victim);
  void kill_neighbour_at(std::size_t level);
  void kill_neighbour_below_all() { ++above_.kills, ++above_.inner; }  // At a limit of its own.
  void miscount_notification() { ++counts_.own; }  // An ancestor's is taken for the job's own.
  void kill_by_guard(int count) { too_many_tasks_ = count; }
  void send(int signal) { signals_ |= signal_bit(signal); }
  void kill_front();
  void kill_supervisor();
  void kill_supervisor_at(std::size_t level);

  Report run();
  std::optional<Report> last_running_report;
  std::vector<Seconds> rewrites;

  // What really happened.
  [[nodiscard]] Verdict truth() const { return truth_.value_or(Verdict::running); }
  [[nodiscard]] Bytes true_need() const { return peak_; }
  [[nodiscard]] bool launcher_was_killed() const { return launcher_killed_; }
  [[nodiscard]] bool any_process_left() const { return !processes_.empty(); }
  [[nodiscard]] int signals_sent() const { return signals_sent_; }

 private:
  struct Running {
    Bytes bytes;
    Bytes high_water;
    Bytes faulted;
    bool dying = false;
    bool killed = false;  // By SIGKILL.
  };

  void after(Seconds delay, std::function<void()> happening);
  void advance(Seconds until, const std::function<bool()>& woken);
  void end(int pid, std::optional<int> exit_code, std::optional<int> signal);
  void oom_kill(Pid victim, Verdict cause);
  void count_running_out_at(std::size_t level);
  void raise_alarm();
  void settle(Verdict cause);
  [[nodiscard]] Bytes need() const;
  [[nodiscard]] bool is_killed(int pid) const;
  Sample sample();
  void let_a_read_pass();
  Readers readers();
  Snapshot snapshot();
  Snapshot wait(NextLook look);
  void apply(const Decision& decision, const Evidence& evidence);

  Readers readers_ = readers();
  Members members_;
  int readings_ = 0;
  std::mt19937 dice_;
  Seconds now_{};
  std::multimap<Seconds, std::function<void()>> future_;
  // These six are since the last snapshot.
  std::vector<ChildEnded> ended_;
  std::optional<Outcome> outcome_;
  std::uint64_t signals_ = 0;
  int too_many_tasks_ = 0;
  bool front_killed_ = false;
  bool supervisor_killed_ = false;
  std::map<int, Running> processes_{{main_process, {}}};
  JobLimits limits_;
  OomCounts counts_;
  OomCounts above_;
  bool alarmed_ = false;
  bool in_front_ = false;
  bool launcher_killed_ = false;
  std::optional<Seconds> thrashing_since_;
  std::optional<Verdict> truth_;
  Bytes peak_;
  Bytes faulted_;
  Bytes faulted_by_reaped_;  // By a worker that the main process has waited for.
  Bytes dirty_cache_;
  int busy_cores_ = 0;
  Seconds busy_since_{};
  int signals_sent_ = 0;
};

}  // namespace cgleash
