#include "launcher/supervise/front.hpp"

#include <sys/wait.h>

#include "launcher/enclosure/scope.hpp"
#include "launcher/supervise/terminal.hpp"
#include "launcher/supervise/witness.hpp"
#include "launcher/sys/machine.hpp"
#include "launcher/sys/proc.hpp"

namespace cgleash {
namespace {

class Front {
 public:
  Front(const Run& run, pid_t supervisor, int to_supervisor, Terminal& terminal)
      : shared_(run.shared),
        supervisor_(supervisor),
        to_supervisor_(to_supervisor),
        terminal_(terminal),
        witness_(run.front) {}

  // As PID 1 we must reap orphans too. The job comes to us only after the supervisor's death, and is left
  // for take_over().
  bool supervisor_ended() {
    for (siginfo_t child{};; child = {}) {
      const pid_t ended = waitpid(supervisor_, nullptr, WNOHANG);
      if (ended == supervisor_ || (ended < 0 && errno == ECHILD)) return true;
      if (waitid(P_ALL, 0, &child, WEXITED | WNOHANG | WNOWAIT) != 0 || child.si_pid == 0) return false;
      if (child.si_pid == supervisor_) continue;
      if (child.si_pid == shared_.job) return waitpid(supervisor_, nullptr, 0) == supervisor_;
      waitpid(child.si_pid, nullptr, 0);
    }
  }

  void take(const siginfo_t& signal) {
    if (signal.si_pid == supervisor_) return;
    Relay relay = to_relay(signal);
    shared_.signals_sent |= signal_bit(relay.number);
    if (asks_to_end(relay.number)) asked_to_end_ = {relay.number, now()};
    const bool to_group = witness_.saw(signal);
    // The guard passes on to us what the terminal has sent to the job's group.
    const bool from_guard = shared_.guard != 0 && signal.si_pid == shared_.guard;
    relay.reached_job = from_guard;
    if (!from_guard) address(relay, to_group);
    write_all(to_supervisor_, {reinterpret_cast<const char*>(&relay), sizeof relay});
    // While leftovers are waited for, there is no main process whose stop we could mirror.
    if (relay.number == SIGTSTP && shared_.job_reaped) stop(SIGTSTP, false);
  }

  // The supervisor wakes us when the job has left our group, or stopped.
  void follow_job() {
    const int stop_signal = shared_.stop_to_mirror.exchange(0);
    if (stop_signal == 0) return lend_terminal_unasked();
    const auto group = stop_signal == SIGTSTP ? std::nullopt : own_group();
    // It may have reached for the terminal just before it was lent.
    if (group && (terminal_.is_lent_to(*group) || terminal_.lend_to(*group))) {
      killpg(*group, SIGCONT);
    } else {
      stop(stop_signal);
    }
  }

  // How long to wait for the next signal.
  std::optional<Seconds> patience() {
    const auto for_files = check_files();
    const auto for_witness = witness_.forget_strays();
    return for_witness ? for_witness : for_files;
  }

 private:
  // Soon after a signal that asks us to end, a file that hangs ends us. Returns when to check again.
  std::optional<Seconds> check_files() {
    constexpr Seconds soon{60};
    constexpr Seconds time_to_write{3};
    if (!asked_to_end_ || now() > asked_to_end_->second + soon) return std::nullopt;
    const auto [signal, asked_at] = *asked_to_end_;
    const Seconds since = shared_.writing_since;
    if (since == Seconds{} || now() < std::max(since, asked_at) + time_to_write) return time_to_write / 6;
    kill(supervisor_, SIGKILL);
    end_process(shared_.fallback_ending.value_or(Ending{true, signal}));
  }

  // Says whether the job has the signal already, and if not, who is to get it.
  void address(Relay& relay, bool to_group) {
    const auto group = own_group();
    // Started directly, the job would have led our group, so a signal to our group is meant for all of its.
    // So it is if we ourselves have moved it to the guard's.
    const bool moved = shared_.guard != 0;
    const bool gets_terminal =
        group && relay.number == SIGCONT && terminal_.is_spare() && terminal_.lend_to(*group);
    if (gets_terminal || (group && to_group && (moved || getpgrp() == getpid()))) {
      relay.group = *group;
      return;
    }
    // A SIGCONT wipes a stop from the witness's queue, and we may then have relayed that stop late.
    const bool in_our_group = to_group && !group && !moved;
    const bool may_undo_our_stop = in_our_group && relay.number == SIGCONT && relayed_stop_;
    relay.reached_job = in_our_group && !may_undo_our_stop;
    if (may_undo_our_stop) relayed_stop_ = false;
    if (!relay.reached_job && stops_for_job_control(relay.number)) relayed_stop_ = true;
  }

  // The job's process group, if it has left ours.
  [[nodiscard]] std::optional<pid_t> own_group() const {
    if (shared_.job_reaped && shared_.guard != 0) return shared_.guard;
    const pid_t group = shared_.job > 0 && !shared_.job_reaped ? getpgid(shared_.job) : -1;
    return group >= 0 && group != getpgrp() ? std::optional(group) : std::nullopt;
  }

  // A SIGCONT could undo a stop that the job meant. So it is sent only if a process may have stopped for the
  // terminal without the main one, whose stops we hear of. That is so under timeout(1).
  void lend_terminal_unasked() {
    const auto group =
        terminal_.is_spare() && !shared_.job_stopped && !shared_.job_reaped ? own_group() : std::nullopt;
    if (!group || !terminal_.lend_to(*group)) return;
    const auto main = proc_is_ours() ? read_stat(shared_.job) : std::nullopt;
    if (!main || (main->resists_terminal && !main->never_execed)) killpg(*group, SIGCONT);
  }

  void stop(int signal, bool with_job = true) const {
    const sigset_t stopping = only(signal);
    const timespec at_once{};
    // Raised before the check, so that a SIGCONT from the supervisor cannot fall between the two.
    kill(getpid(), signal);
    if (with_job && !shared_.job_stopped) sigtimedwait(&stopping, nullptr, &at_once);
    sigprocmask(SIG_UNBLOCK, &stopping, nullptr);
    sigprocmask(SIG_BLOCK, &stopping, nullptr);
  }

  SharedState& shared_;
  pid_t supervisor_;
  int to_supervisor_;
  Terminal& terminal_;
  Witness witness_;
  bool relayed_stop_ = false;
  std::optional<std::pair<int, Seconds>> asked_to_end_;  // By which signal, and when.
};

}  // namespace

void stand_for_job(const Run& run, pid_t supervisor, int to_supervisor) {
  Terminal terminal(run.leads_shells_job);
  run.close_inherited();
  Front front(run, supervisor, to_supervisor, terminal);
  run.shared.front_ready = true;
  while (true) {
    for (auto signal = next_signal(front.patience()); signal; signal = next_signal(Seconds{})) {
      if (signal->si_signo != SIGCHLD) {
        front.take(*signal);
      } else if (front.supervisor_ended()) {
        if (run.shared.evidence.has_survivors) keep_login_for_survivors(run.shared.address.name.str());
        return;
      }
    }
    front.follow_job();
  }
}

}  // namespace cgleash
