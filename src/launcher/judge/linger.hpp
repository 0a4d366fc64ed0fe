// The processes that outlast the main one. The end of a pipeline may still be writing, while a forgotten
// daemon would never end.
#pragma once

#include "launcher/judge/evidence.hpp"

namespace cgleash {

class Linger {
 public:
  Seconds wall{};  // When the last of the job ended, or last worked.
  int leftovers = 0;
  int killed = 0;

  Linger(const Plan& plan, const Fate& fate) : plan_(plan), fate_(fate) {}

  [[nodiscard]] bool has_begun() const { return cpu_then_.has_value(); }
  // Whether there were leftovers at the last look, and they may go on.
  [[nodiscard]] bool goes_on() const { return goes_on_; }
  // The same, and they have had the moment that any job's last processes take to follow the main one.
  [[nodiscard]] bool goes_on_alone() const { return goes_on_ && waited_ >= while_idle; }
  [[nodiscard]] Seconds longest_wait() const { return std::min(allowed() - waited_, while_idle / 2); }

  // Somebody wants the launcher to end.
  void ask_to_end(Seconds at) {
    asked_to_end_at_ = at;
    cut_short_ = cut_short_ || fate_.main_ended();
  }

  // Once the main process has ended.
  void look(const Snapshot& now, Decision& decision) {
    constexpr Seconds time_to_obey{60};  // An older signal asked for something else, such as a reload.
    constexpr std::size_t most_new_processes = 20;  // What keeps starting more is not finishing.
    constexpr Seconds longest_gap{1};  // In a longer one, we were stopped or frozen along with them.
    const auto [names, cpu, any_runnable] = now.any_process ? list(now) : Running{};
    if (!has_begun()) {
      looked_at_ = now.at;
      was_asked_to_end_ = now.at - asked_to_end_at_ < time_to_obey;
      at_first_ = names.size();
    }
    const Seconds gap = now.at - std::exchange(looked_at_, now.at);
    const bool had_their_moment = waited_ >= while_idle;
    if (!now.any_process || !now.is_paused()) waited_ += gap < longest_gap ? gap : while_idle / 2;
    if (!had_their_moment && waited_ >= while_idle) leftovers = static_cast<int>(names.size());

    multiplying_ = names.size() > 2 * at_first_ + most_new_processes;
    const bool works = !cpu_then_ || any_runnable || abs(cpu - *cpu_then_) >= least_work;
    if (works) worked_until_ = waited_;
    if (works) cpu_then_ = cpu;
    if (works || !now.any_process) wall = now.at;
    goes_on_ = now.any_process && waited_ < allowed();
    if (goes_on_ || names.empty()) return;
    give_up(names, decision);
    decision.unseen_work = "some of its processes had not ended";  // Their warning has said so.
  }

 private:
  static constexpr Seconds while_idle{0.2};
  static constexpr Seconds while_working{10};
  static constexpr Seconds least_work{0.001};  // The timers of an idle daemon use less in `while_idle`.

  struct Running {
    std::vector<std::string> names;
    Seconds cpu{};
    bool any_runnable = false;  // Or stopped, or waiting for a disk: none of those is idle by choice.
  };

  static Running list(const Snapshot& now) {
    Running all;
    for (const int pid : now.pids()) {
      const ProcessStat stat = now.read.stat(pid).value_or(ProcessStat{.name = "?"});
      const auto cpu = now.read.cpu_time(pid);
      if ((stat.state == 'Z' && stat.threads == 1) || (stat.state == '?' && !cpu)) continue;
      all.names.push_back(fmt::format("{} (pid {})", printable(stat.name), pid));
      all.cpu += cpu.value_or(Seconds{});
      all.any_runnable = all.any_runnable || stat.state == 'R' || stat.state == 'D' || stat.state == 'T';
    }
    return all;
  }

  [[nodiscard]] Seconds allowed() const {
    const Seconds a_moment = std::min(while_idle, plan_.linger.value_or(while_idle));
    if (cut_short_) return a_moment;
    if (fate_.time_limit) return for_ever;  // It has warned them, and will end them.
    if ((!plan_.limits_memory() || plan_.is_slurm_task) && !plan_.linger) return a_moment;
    if (plan_.linger && !was_asked_to_end_ && !asks_to_end(fate_.signal.value_or(0))) return *plan_.linger;
    // Whoever signals a job wants it gone, its busy workers too.
    if (fate_.signal || multiplying_) return a_moment;
    return std::min(worked_until_ + while_idle, plan_.linger.value_or(while_working));
  }

  void give_up(const std::vector<std::string>& names, Decision& decision) {
    constexpr std::size_t most_names = 5;
    std::string text = names.front();
    for (std::size_t i = 1; i < std::min(names.size(), most_names); ++i) text += ", " + names[i];
    if (names.size() > most_names) text += fmt::format(" and {} more", names.size() - most_names);

    if (plan_.spares_leftovers() && !fate_.time_limit) {
      return decision.warn(quietly, "Left running, and no longer measured: {}.", text);
    }
    killed = static_cast<int>(names.size());
    decision.warn(!asks_to_end(fate_.signal.value_or(0)),
                  "Killed what was {} {:.1f} s after the main process ended: {}. To let it finish, "
                  "wait for it in the job, or give a longer --linger.",
                  waited_ < worked_until_ + while_idle ? "still running" : "idle", waited_.count(), text);
  }

  const Plan& plan_;
  const Fate& fate_;
  Seconds asked_to_end_at_ = long_ago;
  Seconds looked_at_{};
  Seconds waited_{};  // These two leave out the time in which the command was stopped.
  Seconds worked_until_{};
  std::optional<Seconds> cpu_then_;
  std::size_t at_first_ = 0;
  bool was_asked_to_end_ = false;
  bool multiplying_ = false;
  bool cut_short_ = false;
  bool goes_on_ = false;
};

}  // namespace cgleash
