// Who starts next, and who gives way. No file, clock or system call is used here.
#pragma once

#include "cgleash/report.hpp"

namespace cgleash::fit {

// One run's place in a budget.
struct Claim {
  std::uint64_t ticket = 0;  // The order of arrival, from 1. A job that runs again keeps it.
  bool is_running = false;
  bool may_give_way = false;
  Bytes limit;
  Bytes booked;  // The room that it waits for, or has.
  Bytes need;    // At the last look.
  Seconds started{};
  Seconds due{};  // When the run will next act.
  std::size_t slot = 0;
  std::array<std::int64_t, 2> pipes{};  // On its standard input and output, or 0.

  // A run that was stopped, as by Ctrl-Z, must not hold up the others.
  [[nodiscard]] bool is_absent(Seconds now) const { return now > due + Seconds(2); }
  [[nodiscard]] bool waits(Seconds now) const { return !is_running && !is_absent(now); }
};
using Claims = std::vector<Claim>;  // By ticket.
using Pipes = std::vector<std::int64_t>;

inline Bytes of_running(const Claims& claims, Bytes Claim::*figure) {
  Bytes sum;
  for (const Claim& one : claims) sum += one.is_running ? one.*figure : Bytes{};
  return sum;
}

// Null if no job may start now. A job passes an earlier one only while that has to wait for still earlier
// jobs anyway, and only with room that it will not need once those have ended. So no job is starved.
inline const Claim* next_to_start(const Claims& claims, Bytes budget, Seconds now) {
  const Bytes taken = of_running(claims, &Claim::booked);
  Bytes of_earlier;
  Bytes allowed = budget - taken;
  for (const Claim& one : claims) {
    if (one.is_running) of_earlier += one.booked;
    if (!one.waits(now)) continue;
    if (one.booked <= allowed || taken == Bytes{}) return &one;
    if (of_earlier + one.booked <= budget) break;
    allowed = std::min(allowed, budget - one.booked - (taken - of_earlier));
  }
  return nullptr;
}

// Whether a running job is at the far end of these pipes, and no other stands in for ours. That job would
// wait for ours for ever, so ours starts without room.
inline bool is_awaited(const Claim& own, const Claims& claims, std::size_t fd, const Pipes& pipes) {
  const auto is_far = [&](auto& one) { return one.is_running && std::ranges::count(pipes, one.pipes[!fd]); };
  const auto is_twin = [&](auto& one) { return one.is_running && one.pipes[fd] == own.pipes[fd]; };
  return own.pipes[fd] != 0 && std::ranges::any_of(claims, is_far) && std::ranges::none_of(claims, is_twin);
}

constexpr int most_times_to_give_way = 3;  // Then a job books its whole request, and so it surely ends.

// Whether room would still be short if all who have less work to lose gave way, and `more` were taken.
inline bool must_give_way(const Claim& own, const Claims& claims, Bytes budget, Seconds now, Bytes more) {
  constexpr double full_share = 0.93;  // Jobs go on growing until the one that gives way is gone.
  Bytes needs = own.need + more;
  Bytes limits = own.limit;
  for (const Claim& one : claims) {
    const bool stays = one.started < own.started || !one.may_give_way || one.is_absent(now);
    if (!one.is_running || one.ticket == own.ticket || !stays) continue;
    needs += one.need;
    limits += one.limit;
  }
  return own.may_give_way && limits > std::max(budget, own.limit) && needs > share_of(budget, full_share);
}

// The room that an overbooked job keeps while it runs.
struct Use {
  Bytes expected;  // It keeps this much while it grows,
  Bytes least;     // and until it has reached this, as every run like it did.
  Bytes mark;
  Seconds grew_at{};

  Bytes booking(Bytes need, Bytes highest, Seconds age) {
    const auto with_spare = [](Bytes size) { return size + size / 10 + mebibytes(1); };
    if (highest > mark + mark / 16 + mebibytes(1)) std::tie(mark, grew_at) = std::pair(highest, age);
    const bool rests = age - grew_at > std::max(Seconds(0.15), grew_at / 4);
    return rests && with_spare(highest) >= least ? with_spare(need) : std::max(expected, need + need / 2);
  }
};

}  // namespace cgleash::fit
