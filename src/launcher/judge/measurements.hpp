// What the samples and the lists of processes add to the evidence: the need, how far it can be trusted,
// and the largest processes.
#pragma once

#include "launcher/judge/crawl.hpp"
#include "launcher/judge/need.hpp"
#include "launcher/judge/runtimes.hpp"

namespace cgleash {

class Measurements {
 public:
  Measurements(const Plan& plan, Evidence& evidence) : plan_(plan), evidence_(evidence) {}

  void add(const Sample& sample, Seconds at);
  void add(const Processes& processes);
  void add_death(Process process);
  void add_kill(Bytes limit);

  // Brings the evidence and the timeline up to date, once all that a look showed is known.
  void publish(Seconds at, Actions& actions);

  // For a job that ended by itself: says what may be missing from its need.
  void review(Seconds at);

  // Whether there is a sample that is not yet published.
  [[nodiscard]] bool fresh() const { return fresh_; }
  [[nodiscard]] const Sample& last() const { return estimate_.last(); }
  [[nodiscard]] Bytes highest_need() const { return estimate_.need().value_or(Bytes{}); }
  [[nodiscard]] Bytes recent_need() const { return estimate_.recent(); }
  [[nodiscard]] bool kernel_keeps_peak() const { return estimate_.kernel_keeps_peak(); }
  [[nodiscard]] bool may_hide_peak() const { return estimate_.may_hide_peak(); }
  [[nodiscard]] bool worth_listing_processes(bool throttled) const;

 private:
  [[nodiscard]] bool has_grown() const;
  void note_growth(Seconds at);

  const Plan& plan_;
  Evidence& evidence_;
  NeedEstimate estimate_;
  Crawl crawl_;
  UnseenSizes with_unseen_{};  // The most that the need can have been, with each kind.
  Seconds sampled_at_{};
  Seconds listed_at_{};
  Bytes faulted_at_listing_;
  Bytes need_at_listing_;
  Process runtime_;     // The largest in that list.
  Seconds roomy_at_{};  // When the job was last well below its limit.
  Bytes mapped_;
  Bytes unwritten_before_;
  bool fresh_ = false;
  Bytes need_at_ranking_;
  Bytes most_files_;        // That one process was seen to map.
  Evidence::Ranking dead_;  // Since the last publish(), by their high-water marks.
};

}  // namespace cgleash
