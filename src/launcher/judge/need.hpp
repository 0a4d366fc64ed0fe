// The most memory that a job needed, between samples too. Each source gives a figure that the need reached
// at some moment, so the estimate is the highest of them. Beside it runs the most that it can have been.
#pragma once

#include "launcher/model/observation.hpp"

namespace cgleash {

// Two readings of one amount differ by less than this share of it.
constexpr double noise_share = 0.02;

// Polling finds a peak that lasts this long, or says that it may have missed one.
constexpr Seconds lasting_peak{1};

class NeedEstimate {
 public:
  void add(const Sample& sample);

  // Whether the job faulted in enough since the sample before to hide a new peak.
  [[nodiscard]] bool may_hide_peak() const;

  // The highest resident size that one process has had, and the file pages that it was last seen to map.
  void add_high_water(Bytes resident, Bytes files);

  // The job has just run out at this limit.
  void add_kill(Bytes limit);

  [[nodiscard]] std::optional<Bytes> need() const { return need_; }
  [[nodiscard]] Bytes shared() const { return shared_; }  // When the need was highest.
  [[nodiscard]] const Sample& last() const { return last_; }
  [[nodiscard]] Bytes recent() const { return std::ranges::max(recent_); }

  // Upper bounds on what can be counted: since the sample before, and ever.
  [[nodiscard]] Bytes reachable() const { return reachable_; }
  [[nodiscard]] Bytes ceiling() const { return ceiling_; }

  // The part of the need that may have been a file, written and deleted between two samples.
  [[nodiscard]] Bytes doubtful() const { return need_.value_or(Bytes{}) - certain_; }

  // A cgroup's peak leaves out what is swapped.
  [[nodiscard]] bool kernel_keeps_peak() const { return last_.peak && !swapped_; }

 private:
  void reach(Bytes need, bool is_certain = true);
  void infer(Bytes mark, Bytes reachable, bool is_certain = true);

  std::optional<Bytes> need_;
  std::array<Bytes, 3> recent_{};  // The need in each of the last intervals.
  Bytes certain_;
  Bytes ceiling_;
  bool swapped_ = false;
  Bytes shared_;
  Sample last_;
  Bytes most_freed_;
  Bytes high_water_;
  Bytes earlier_high_water_;
  Bytes reachable_;     // The most that the need can have been since the sample before.
  Bytes suspected_;     // The same, for the last interval that could hide a new peak.
  Bytes unseen_files_;  // The most file pages that can have been mapped and dropped again in that time.
};

}  // namespace cgleash
