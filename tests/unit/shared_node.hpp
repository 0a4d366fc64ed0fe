// Several jobs that share one simulated lender, each under real decisions of its own.
#pragma once

#include <list>
#include <memory>
#include <random>

#include "cgleash/report.hpp"
#include "launcher/judge/decide.hpp"

namespace cgleash {

class SharedNode {
 public:
  struct Job {
    Plan plan;
    // From each time on, it grows toward that size as fast as it can, or shrinks to it at once.
    std::vector<std::pair<Seconds, Bytes>> wants;
    bool repays_when_warned = false;
    Seconds launcher_stops_at = Seconds::max();  // As by SIGSTOP, until the job's end.

    // What happened to it.
    Report report;
    int warnings = 0;
    std::optional<Bytes> need_when_killed;
  };

  // The lender is an enclosing limit of this size, or else the machine.
  SharedNode(Bytes size, bool is_a_limit, unsigned seed = 0)
      : size_(size), is_a_limit_(is_a_limit), dice_(seed) {}

  int cores = 8;
  Seconds longest_delay{0.002};  // Of each look, as when the launcher waits for a processor.
  Seconds end{15};               // The jobs exit then.

  // It may borrow as much as there is.
  Job& add(Bytes limit, std::vector<std::pair<Seconds, Bytes>> wants);
  void run();

  bool kernel_had_to_choose = false;
  int needless_kills = 0;  // Of a job whose memory was not needed, with that of those already ending.

 private:
  struct Running {
    Job job;
    std::string cgroup;
    std::unique_ptr<State> state;
    Readers readers;
    JobLimits limits;
    OomCounts counts;
    LoanState shown = LoanState::none;
    std::vector<ChildEnded> ended;
    Outcome outcome;
    Seconds free_at{};  // The launcher's next look is not before this.
    Bytes need;
    Bytes peak;
    std::int64_t brake_hits = 0;
    bool alarmed = false;
    bool ending = false;
    bool is_oom_victim = false;
    bool gone = false;
  };

  [[nodiscard]] Bytes spare() const;
  [[nodiscard]] Bytes wanted(const Running& one) const;
  [[nodiscard]] Ancestors ancestors() const;
  void pass(Seconds span);
  void attend(Running& one);
  Snapshot snapshot(Running& one) const;
  void apply(Running& one, const Decision& decision);

  Bytes size_;
  bool is_a_limit_;
  std::mt19937 dice_;
  Seconds now_{};
  std::list<Running> all_;
};

}  // namespace cgleash
