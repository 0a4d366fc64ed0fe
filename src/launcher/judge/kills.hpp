// The kernel's kills: whether one hit the job, what caused it, and whether it is the job's end.
#pragma once

#include "launcher/judge/attribution.hpp"
#include "launcher/model/evidence.hpp"

namespace cgleash {

class Kills {
 public:
  // What a kill is weighed against.
  struct Situation {
    const Plan& plan;
    const Evidence& evidence;
    const Usage& usage;
    std::optional<OuterLimit> stands_in_for;
    bool limit_lowered = false;  // The job had lowered its own hard limit.
    Sample sample;
    Bytes held;                // The most that the job has needed in the last moments.
    bool main_killed = false;  // By a SIGKILL that nothing else explains.
  };

  struct Findings {
    std::optional<Finding> victim;  // A process of the job was killed. Each kill is given once.
    int victims = 0;
    std::optional<Finding> fatal;    // This ends the job.
    bool filled_hard_limit = false;  // The job has just held all that its limit allows.
  };

  void begin(const OomCounts& counts) { attribution_.begin(counts); }

  // `by_new_reader` says that the supervisor's counts are lost with it.
  void count(const OomCounts& counts, Victims victims, Seconds at, bool by_new_reader);
  void add_death(const ChildEnded& child, Seconds at);
  void add(const Sample& sample, Seconds at);
  Findings weigh(const Situation& situation);

  // The kill that a process of the launcher has just died of, if the counters show one.
  [[nodiscard]] std::optional<Finding> of_launcher(const Situation& situation) const;

  // Whether weigh() has anything to weigh.
  [[nodiscard]] bool any() const {
    return counted_ || latest_ || attribution_.spinning(counted_at_) ||
           attribution_.may_have_missed_kill(counted_at_);
  }

  // Whether a process of a polled job ended unseen just as the kernel killed one.
  [[nodiscard]] bool any_in_doubt() const { return any_in_doubt_ || (latest_ && latest_->is_in_doubt()); }

  // Whether the last count showed a kill for lack of memory that the launcher draws on too.
  [[nodiscard]] bool shortage_is_shared() const { return counted_ && counted_->culprit.is_outside(); }

  // Whether a kill, or its victim's death, is due at any moment.
  [[nodiscard]] bool due() const;

 private:
  struct Kill {
    Culprit culprit;
    Seconds at{};
    int victims = 1;
    Bytes held;
    Bytes largest_dead;  // The high-water mark of the largest process that died then.
    bool limit_lowered = false;
    bool is_the_jobs = false;
    // A polled job shares its count of kills with other processes, so it takes one of these to tell.
    bool victim_seen = false;
    bool process_ended = false;

    [[nodiscard]] bool is_in_doubt() const { return process_ended && !is_the_jobs; }
  };

  [[nodiscard]] Culprit confirm(const Kill& kill, const Situation& situation) const;
  [[nodiscard]] Finding explain(const Kill& kill, const Situation& situation) const;
  void see_victim(Seconds at);
  void set_latest(const std::optional<Kill>& kill);

  Attribution attribution_;
  std::optional<Kill> counted_;  // Not yet weighed.
  std::optional<Kill> latest_;
  std::optional<Kill> of_launcher_;
  Seconds counted_at_{};
  bool by_notification_ = false;
  bool mixed_up_ = false;
  bool missed_counts_ = false;
  bool sigkill_since_count_ = false;
  bool ended_since_count_ = false;
  bool any_in_doubt_ = false;
  Bytes largest_dead_;
};

}  // namespace cgleash
