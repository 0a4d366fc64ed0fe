// Whose limit a kill belongs to. The kernel counts a kill in the victim's cgroup, and just before that, it
// counts running out in the cgroup whose limit did.
#pragma once

#include "launcher/judge/evidence.hpp"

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
  struct NewKills {
    std::optional<Culprit> job;
    std::optional<Culprit> launcher;
    int of_job = 0;
  };
  NewKills observe(const OomCounts& counts, Seconds at) {
    if (counts.own > seen_.own) {
      if (at - own_at_ > kill_window) {
        own_since_ = at;
        own_before_ = seen_.own;
      }
      own_at_ = at;
    }
    if (counts.inner > seen_.inner) inner_at_ = at;
    // From the top down, so that of two that rose together the nearer one stays.
    for (std::size_t level = most_ancestors; level-- > 0;) {
      if (counts.outer.at(level) <= seen_.outer.at(level)) continue;
      seen_.outer.at(level) = counts.outer.at(level);
      outer_at_ = at;
      outer_level_ = level;
    }
    seen_.own = std::max(seen_.own, counts.own);
    // Where the kernel does not add up a subtree's counts, those of a removed cgroup vanish with it.
    if (counts.inner > seen_.inner || counts.kills < seen_.inner) seen_.inner = counts.inner;

    NewKills kills{.of_job = static_cast<int>(counts.kills - std::exchange(seen_.kills, counts.kills))};
    const bool outer_ran_out = at - outer_at_ <= kill_window;
    Culprit outside;
    if (at - outer_at_ <= longest_turn) outside = {Cause::machine, outer_level_, true};
    if (outer_ran_out) outside = {Cause::outer_limit, outer_level_};
    if (counts.launcher_kills > seen_.launcher_kills) kills.launcher = outside;
    seen_.launcher_kills = std::max(seen_.launcher_kills, counts.launcher_kills);
    if (kills.of_job <= 0) return kills;

    // Tasks also run out while an earlier victim exits. Such a rise is not waiting for a kill of its own.
    const auto waits_its_turn = [&](Seconds rise) {
      return at - rise <= (victim_may_be_exiting(rise) ? kill_window : longest_turn);
    };
    // A group is killed one process at a time, so this may be more of the last kill, which keeps its culprit.
    const bool is_new_kill = at - killed_at_ > kill_window || (outer_ran_out && outer_at_ > killed_at_);
    if (awaits_kill(at) || (waits_its_turn(own_at_) && at - inner_at_ > kill_window)) {
      last_ = {Cause::own_limit};
    } else if (waits_its_turn(inner_at_)) {
      last_ = {Cause::inner_limit};
    } else if (is_new_kill) {
      last_ = outside;
    }
    own_at_ = own_since_ = inner_at_ = long_ago;
    killed_at_ = at;
    kills.job = last_;
    return kills;
  }

  // Whether the job's own limit has run out, and the kill is still to come.
  [[nodiscard]] bool awaits_kill(Seconds at) const { return at - own_at_ <= kill_window; }
  [[nodiscard]] bool victim_may_be_exiting(Seconds at) const { return at - killed_at_ <= slowest_exit; }

  // Whether it keeps running out, and no kill comes.
  [[nodiscard]] bool spinning(Seconds at) const {
    // A victim that is slow to exit keeps the count rising too, and each task that waits its turn adds one.
    constexpr std::int64_t fewest_tries = 20;
    return own_at_ - own_since_ >= kill_window && seen_.own - own_before_ >= fewest_tries &&
           !victim_may_be_exiting(at);
  }

 private:
  // The kernel kills for one limit at a time, so when many jobs run out together, each waits its turn.
  static constexpr Seconds longest_turn{60};
  static constexpr Seconds slowest_exit{5};

  OomCounts seen_;  // A count of cgroup v1 is the difference of two, and may dip. So these are the highest.
  Seconds own_at_ = long_ago;  // When each count last rose.
  Seconds inner_at_ = long_ago;
  Seconds outer_at_ = long_ago;
  Seconds killed_at_ = long_ago;
  std::size_t outer_level_ = 0;
  Seconds own_since_ = long_ago;  // When the present run of rises began, and the count before it.
  std::int64_t own_before_ = 0;
  Culprit last_;
};

}  // namespace cgleash
