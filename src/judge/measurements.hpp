// What the samples and the lists of processes add to the evidence: the need, and the largest processes.
#pragma once

#include "judge/need.hpp"
#include "model/evidence.hpp"

namespace cgleash {

class Measurements {
 public:
  explicit Measurements(Evidence& evidence) : evidence_(evidence) {}

  void add(const Sample& sample);
  void add(const Processes& processes);
  void add_death(Process process);
  void add_kill(Bytes limit) { estimate_.add_kill(limit); }

  // Brings the evidence and the timeline up to date, once all that a look showed is known.
  void publish(Seconds at, Actions& actions);

  // Whether there is a sample that is not yet published.
  [[nodiscard]] bool fresh() const { return fresh_; }
  [[nodiscard]] const Sample& last() const { return estimate_.last(); }
  [[nodiscard]] bool may_hide_peak() const { return estimate_.may_hide_peak(); }
  [[nodiscard]] bool worth_listing_processes(bool throttled) const;

 private:
  [[nodiscard]] bool has_grown() const;

  Evidence& evidence_;
  NeedEstimate estimate_;
  bool fresh_ = false;
  Bytes need_at_ranking_;
  Bytes most_files_;        // That one process was seen to map.
  Evidence::Ranking dead_;  // Since the last publish(), by their high-water marks.
};

}  // namespace cgleash
