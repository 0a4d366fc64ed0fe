// Plays a history again, with each job's requests chosen from the jobs that had ended by then.
#pragma once

#include <deque>
#include <set>
#include <string>
#include <vector>

#include "report/advise/choice.hpp"
#include "report/text/layout.hpp"

namespace cgleash::report {

enum class ChosenAt { submit, start };

struct ReplayedJob {
  const std::string* label = nullptr;
  std::optional<Bytes> input;
  std::optional<Bytes> requested;
  std::optional<Moment> chosen;  // Until the replay, when it was submitted.
  std::optional<Moment> started;
  std::optional<Seconds> wall;
  int nodes = 1;

  // What became of it. None of this may be read before its requests are chosen.
  std::optional<Lesson> lesson;
  std::optional<Need> need;

  // Up to the first that fits, or that is above what was too little. Empty if there was nothing to go by.
  std::vector<Bytes> attempts;
};

class Replay {
 public:
  Replay() = default;
  Replay(const Replay&) = delete;  // The jobs point to the labels.

  void add(const JobRun& run);

  // `usual_request` stands in for a request that a job did not record.
  void play(Policy policy, std::optional<Bytes> usual_request, bool at_start = false);

  // How many jobs had their requests chosen then, and not when they were submitted.
  [[nodiscard]] std::size_t chosen_at_start() const { return chosen_at_start_; }

  // In the order that they were added.
  [[nodiscard]] const std::deque<ReplayedJob>& jobs() const { return jobs_; }

 private:
  std::set<std::string> labels_;
  std::deque<ReplayedJob> jobs_;
  std::size_t chosen_at_start_ = 0;
};

// What the policy would have reserved and retried, beside what was requested, in all and for each label.
std::string replay_table(const Replay& replay, Policy policy, const Palette& palette);

// A line for each job, with its requests in bytes.
std::string replay_attempts(const Replay& replay);

}  // namespace cgleash::report
