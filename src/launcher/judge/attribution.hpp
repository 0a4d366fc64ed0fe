// Whose limit a kill belongs to. The kernel counts a kill in the victim's cgroup, and just before that, it
// counts running out in the cgroup whose limit did.
#pragma once

#include "launcher/model/evidence.hpp"

namespace cgleash {

// As far as the counts alone can tell: own_limit, inner_limit, outer_limit, or machine if none of them rose.
struct Culprit {
  Cause cause = Cause::machine;
  std::size_t level = 0;     // Of the outer limit.
  bool may_be_late = false;  // For the machine: that outer limit ran out a while ago, and may have caused it.

  [[nodiscard]] bool is_outside() const { return cause == Cause::outer_limit || cause == Cause::machine; }
  friend bool operator==(const Culprit&, const Culprit&) = default;
};

// A reading can fall between running out and the kill, so the two belong together if they are this close.
// An ancestor also runs out for other jobs, so an older rise of its count explains nothing.
constexpr Seconds kill_window{2};

class Attribution {
 public:
  void begin(const OomCounts& counts) { seen_ = counts; }

  // The kills since the last reading.
  struct Kills {
    std::optional<Culprit> job;
    std::optional<Culprit> launcher;
    int of_job = 0;
  };
  Kills observe(const OomCounts& counts, Seconds at);

  // Whether the job's own limit has run out, and the kill is still to come.
  [[nodiscard]] bool awaits_kill(Seconds at) const;

  // The same, but the kill may have come already, and its count have vanished.
  [[nodiscard]] bool may_have_missed_kill(Seconds at) const;

  // Whether it keeps running out, and no kill comes.
  [[nodiscard]] bool spinning(Seconds at) const;

 private:
  using Moment = std::optional<Seconds>;

  [[nodiscard]] bool victim_may_be_exiting(Seconds at) const;

  OomCounts seen_;
  Moment own_at_;  // When each count last rose.
  Moment inner_at_;
  Moment outer_at_;
  std::size_t outer_level_ = 0;
  Moment own_since_;  // When the present run of rises began, and the count before it.
  std::int64_t own_before_ = 0;
  Moment killed_at_;
  Culprit last_;
};

}  // namespace cgleash
