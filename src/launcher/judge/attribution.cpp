#include "launcher/judge/attribution.hpp"

#include <utility>

namespace cgleash {
namespace {

// The kernel kills for one limit at a time, so when many jobs run out together, each waits its turn.
constexpr Seconds longest_turn{60};
constexpr Seconds slowest_exit{5};

bool is_recent(std::optional<Seconds> moment, Seconds at, Seconds window = kill_window) {
  return moment && at - *moment <= window;
}

// A count that is the difference of two may dip for one reading, so only a new high is a rise.
bool rose(std::int64_t& seen, std::int64_t count) {
  return std::exchange(seen, std::max(seen, count)) < count;
}

}  // namespace

Attribution::Kills Attribution::observe(const OomCounts& counts, Seconds at) {
  seen_.kills_can_vanish = counts.kills_can_vanish;
  if (const auto before = seen_.own; rose(seen_.own, counts.own)) {
    if (!is_recent(own_at_, at)) {
      own_since_ = at;
      own_before_ = before;
    }
    own_at_ = at;
  }
  if (rose(seen_.inner, counts.inner)) inner_at_ = at;
  // From the top down, so that of two that rose together the nearer one stays.
  for (std::size_t level = most_ancestors; level-- > 0;) {
    if (!rose(seen_.outer.at(level), counts.outer.at(level))) continue;
    outer_at_ = at;
    outer_level_ = level;
  }
  // Where the kernel does not add up a subtree's counts, those of a removed cgroup vanish with it.
  const auto killed = counts.kills - std::exchange(seen_.kills, counts.kills);
  if (counts.inner < seen_.inner && counts.kills < seen_.inner) seen_.inner = counts.inner;

  Kills kills;
  const bool outer_ran_out = is_recent(outer_at_, at);
  Culprit outside;
  if (is_recent(outer_at_, at, longest_turn)) outside = {Cause::machine, outer_level_, true};
  if (outer_ran_out) outside = {Cause::outer_limit, outer_level_};
  if (rose(seen_.launcher_kills, counts.launcher_kills)) kills.launcher = outside;
  if (killed <= 0) return kills;
  kills.of_job = static_cast<int>(killed);

  // Tasks also run out while an earlier victim exits. Such a rise is not waiting for a kill of its own.
  const auto waits_its_turn = [&](Moment rise) {
    return rise && is_recent(rise, at, victim_may_be_exiting(*rise) ? kill_window : longest_turn);
  };
  // A group is killed one process at a time, so this may be more of the last kill, which keeps its culprit.
  const bool is_new_kill = !is_recent(killed_at_, at) || (outer_ran_out && outer_at_ > killed_at_);
  if (is_recent(own_at_, at) || (waits_its_turn(own_at_) && !is_recent(inner_at_, at))) {
    last_ = {Cause::own_limit};
  } else if (waits_its_turn(inner_at_)) {
    last_ = {Cause::inner_limit};
  } else if (is_new_kill) {
    last_ = outside;
  }
  own_at_ = own_since_ = inner_at_ = std::nullopt;
  killed_at_ = at;
  kills.job = last_;
  return kills;
}

bool Attribution::awaits_kill(Seconds at) const { return is_recent(own_at_, at); }

bool Attribution::victim_may_be_exiting(Seconds at) const { return is_recent(killed_at_, at, slowest_exit); }

bool Attribution::may_have_missed_kill(Seconds at) const {
  return seen_.kills_can_vanish && awaits_kill(at) && !victim_may_be_exiting(at);
}

bool Attribution::spinning(Seconds at) const {
  // A victim that is slow to exit keeps the count rising too, and each task that waits its turn adds one.
  constexpr std::int64_t fewest_tries = 20;
  return own_at_ && own_since_ && *own_at_ - *own_since_ >= kill_window &&
         seen_.own - own_before_ >= fewest_tries && !victim_may_be_exiting(at);
}

}  // namespace cgleash
