#include "judge/linger.hpp"

#include <fmt/format.h>

#include <utility>

#include "base/text.hpp"

namespace cgleash {
namespace {

constexpr Seconds while_idle{0.2};
constexpr Seconds while_working{10};
constexpr Seconds least_work{0.001};  // The timers of an idle daemon use less in `while_idle`.

std::string names_of(const Processes& processes) {
  constexpr std::size_t most_names = 5;
  std::string text;
  for (std::size_t i = 0; i < std::min(processes.size(), most_names); ++i) {
    text +=
        fmt::format("{}{} (pid {})", i > 0 ? ", " : "", printable(processes[i].name.str()), processes[i].pid);
  }
  if (processes.size() > most_names) text += fmt::format(" and {} more", processes.size() - most_names);
  return text;
}

}  // namespace

void Linger::begin(Seconds at) {
  evidence_.wall = began_ = worked_at_ = at;
  evidence_.leftover_processes = evidence_.killed_processes = 0;
}

Seconds Linger::deadline() const {
  if (cut_short_) return began_;
  if (waits_for_all_) return for_ever;
  if (plan_.linger) return began_ + *plan_.linger;
  // Whoever signals a job wants it gone, its busy workers too.
  if (evidence_.signal || multiplying_) return began_ + while_idle;
  return std::min(worked_at_ + while_idle, began_ + while_working);
}

Seconds Linger::longest_wait(Seconds at) const { return std::min(deadline() - at, while_idle / 2); }

void Linger::add(const Leftovers& leftovers, Seconds at) {
  constexpr std::size_t most_new_processes = 20;  // What keeps starting more is not finishing.
  const bool first = !cpu_then_;
  if (first) at_first_ = leftovers.running.size();
  multiplying_ = leftovers.running.size() > 2 * at_first_ + most_new_processes;
  const bool works =
      leftovers.any_runnable || abs(leftovers.cpu - cpu_then_.value_or(leftovers.cpu)) >= least_work;
  if (works) worked_at_ = at;
  if (works || first) cpu_then_ = leftovers.cpu;
  if (!first && (works || !leftovers.any)) evidence_.wall = at;
  if (at >= began_ + while_idle && !std::exchange(counted_, true)) {
    evidence_.leftover_processes = static_cast<int>(leftovers.running.size());
  }
  goes_on_ = leftovers.any && at < deadline();
  if (leftovers.any && !goes_on_) give_up(leftovers.running, at < worked_at_ + while_idle, at);
}

void Linger::give_up(const Processes& processes, bool working, Seconds at) {
  must_kill_ = plan_.enforce != Enforce::off;
  if (processes.empty()) return;
  evidence_.need_is_partial = evidence_.need_is_partial || working;
  if (!must_kill_) {
    return evidence_.warn(
        {fmt::format("Left running, and no longer measured: {}.", names_of(processes)), false});
  }
  evidence_.killed_processes = static_cast<int>(processes.size());
  evidence_.warn(
      {fmt::format("Killed what was {} {:.1f} s after the main process ended: {}. To let it finish, "
                   "wait for it in the job, or give a longer --linger.",
                   working ? "still running" : "idle", (at - began_).count(), names_of(processes))});
}

}  // namespace cgleash
