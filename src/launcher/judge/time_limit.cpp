#include "launcher/judge/time_limit.hpp"

#include <fmt/format.h>

#include <csignal>
#include <utility>

#include "cgleash/text.hpp"
#include "launcher/judge/soft_limit.hpp"
#include "launcher/judge/words.hpp"

namespace cgleash {

void TimeLimit::check(const Work& work) {
  if (plan_.cpu_time && !work.cpu && !work.unreaped_cpu) {
    evidence_.warn({"--cpu-time is not applied: the job's CPU time cannot be read here."});
  }
}

// Each limit is given once. A look falls right on the wall limit, so if both are new, the other came first.
std::optional<Cause> TimeLimit::newly_passed(Seconds at) {
  if (evidence_.cpu.total() >= plan_.cpu_time.value_or(for_ever) && !std::exchange(passed_cpu_, true)) {
    return Cause::cpu_time;
  }
  if (at >= plan_.time.value_or(for_ever) && !std::exchange(passed_wall_, true)) return Cause::wall_time;
  return std::nullopt;
}

void TimeLimit::record(Cause limit, Seconds at, std::string_view outcome) {
  evidence_.record(at, "time-limit", fmt::format("The job reached {}{}.", describe(limit, plan_), outcome));
}

void TimeLimit::apply(Seconds at, Actions& actions) {
  while (const auto limit = newly_passed(at)) {
    if (reached_ || plan_.enforce == Enforce::off) {
      record(*limit, at, "");
      continue;
    }
    reached_ = limit;
    kill_at_ = at + time_to_save_work;
    // The job's own signal is for its main process: most others would die of it, with nothing saved.
    all_were_warned_ = !plan_.warn_signal || evidence_.main_ended();
    const int signal = plan_.warn_signal.value_or(SIGTERM);
    actions.add(WarnJob{signal, Warned::of_time_limit, all_were_warned_});
    record(*limit, at, ", and was sent " + signal_name(signal));
  }
  // A main process that died of its warning has told nobody.
  if (reached_ && evidence_.signal && !std::exchange(all_were_warned_, true)) {
    actions.add(WarnJob{SIGTERM, Warned::of_time_limit, true});
  }
}

void TimeLimit::review(Seconds at) {
  while (const auto limit = newly_passed(evidence_.wall.value_or(at))) record(*limit, at, " as it ended");
}

Seconds TimeLimit::until_signal(Seconds at) const {
  const Seconds next = reached_ ? kill_at_ : plan_.time.value_or(for_ever);
  return next > at ? next - at : for_ever;
}

Seconds TimeLimit::until_cpu_is_used() const {
  constexpr Seconds shortest{0.05};  // A job that sleeps just short of its limit must not keep us busy.
  if (!plan_.cpu_time || passed_cpu_ || reached_) return for_ever;
  return std::max((*plan_.cpu_time - evidence_.cpu.total()) / plan_.machine_cores, shortest);
}

}  // namespace cgleash
