#include "launcher/judge/linger.hpp"

#include <fmt/format.h>

#include <utility>

#include "cgleash/report.hpp"
#include "cgleash/text.hpp"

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
  constexpr Seconds time_to_obey{60};  // An older signal asked for something else, such as a reload.
  evidence_.wall = looked_at_ = at;
  evidence_.leftover_processes = evidence_.killed_processes = 0;
  was_asked_to_end_ = asked_to_end_at_ && at - *asked_to_end_at_ < time_to_obey;
}

void Linger::add_signal(int signal, Seconds at) {
  if (!asks_to_end(signal)) return;
  asked_to_end_at_ = at;
  cut_short_ = cut_short_ || evidence_.main_ended();
}

Seconds Linger::allowed() const {
  const Seconds a_moment = std::min(while_idle, plan_.linger.value_or(while_idle));
  if (cut_short_) return a_moment;
  if (waits_for_all_) return for_ever;
  if (!plan_.limits_memory() && !plan_.linger) return a_moment;
  if (plan_.linger && !was_asked_to_end_ && !asks_to_end(evidence_.signal.value_or(0))) return *plan_.linger;
  // Whoever signals a job wants it gone, its busy workers too.
  if (evidence_.signal || multiplying_) return a_moment;
  return std::min(worked_until_ + while_idle, plan_.linger.value_or(while_working));
}

Seconds Linger::longest_wait() const { return std::min(allowed() - waited_, while_idle / 2); }

void Linger::add(const Leftovers& leftovers, Seconds at) {
  constexpr std::size_t most_new_processes = 20;  // What keeps starting more is not finishing.
  constexpr Seconds longest_gap{1};  // In a longer one, we were stopped or frozen along with them.
  const Seconds gap = at - std::exchange(looked_at_, at);
  if (!leftovers.paused) waited_ += gap < longest_gap ? gap : while_idle / 2;

  const bool first = !cpu_then_;
  if (first) at_first_ = leftovers.running.size();
  multiplying_ = leftovers.running.size() > 2 * at_first_ + most_new_processes;
  const bool works =
      leftovers.any_runnable || abs(leftovers.cpu - cpu_then_.value_or(leftovers.cpu)) >= least_work;
  if (works) worked_until_ = waited_;
  if (works || first) cpu_then_ = leftovers.cpu;
  if (!first && (works || !leftovers.any)) evidence_.wall = at;
  if (waited_ >= while_idle && !std::exchange(counted_, true)) {
    evidence_.leftover_processes = static_cast<int>(leftovers.running.size());
  }
  goes_on_ = leftovers.any && waited_ < allowed();
  if (leftovers.any && !goes_on_) give_up(leftovers.running, waited_ < worked_until_ + while_idle);
}

void Linger::give_up(const Processes& processes, bool working) {
  must_kill_ = !plan_.spares_leftovers() || waits_for_all_;
  if (processes.empty()) return;
  if (must_kill_) {
    evidence_.killed_processes = static_cast<int>(processes.size());
    evidence_.warn(
        {fmt::format("Killed what was {} {:.1f} s after the main process ended: {}. To let it finish, "
                     "wait for it in the job, or give a longer --linger.",
                     working ? "still running" : "idle", waited_.count(), names_of(processes))});
  } else {
    evidence_.warn({fmt::format("Left running, and no longer measured: {}.", names_of(processes)), false});
  }
  evidence_.note_unseen_work("some of its processes had not ended");
}

}  // namespace cgleash
