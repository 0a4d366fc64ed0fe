#include "cgleash/supervise/front.hpp"

#include <poll.h>
#include <sys/wait.h>
#include <unistd.h>

#include "cgleash/supervise/signals.hpp"
#include "cgleash/supervise/terminal.hpp"
#include "cgleash/supervise/witness.hpp"

namespace cgleash {
namespace {

class Front {
 public:
  Front(pid_t supervisor, int relays, Ledger& ledger, Terminal& terminal)
      : supervisor_(supervisor), relays_(relays), ledger_(ledger), terminal_(terminal), witness_(relays) {}

  // Orphans come to us as PID 1. Once the supervisor is dead, the job's status is left for the rescue.
  bool supervisor_ended() {
    for (siginfo_t child{};; child = {}) {
      const pid_t ended = waitpid(supervisor_, nullptr, WNOHANG);
      if (ended == supervisor_ || (ended < 0 && errno == ECHILD)) return true;
      if (waitid(P_ALL, 0, &child, WEXITED | WNOHANG | WNOWAIT) != 0 || child.si_pid == 0) return false;
      if (child.si_pid == supervisor_) continue;
      if (child.si_pid == ledger_.job) return waitpid(supervisor_, nullptr, 0) == supervisor_;
      witness_.reaped(waitpid(child.si_pid, nullptr, 0));
    }
  }

  void take(const signalfd_siginfo& signal) {
    if (static_cast<pid_t>(signal.ssi_pid) == supervisor_) return;
    const Relay relay = to_relay(signal);
    const bool to_group = witness_.saw(signal);
    const auto group = own_group();
    if (group && relay.number == SIGCONT && terminal_.is_spare() && terminal_.lend_to(*group)) return;
    // Started directly, the job would have led our group, and all that is now in its own would be there.
    if (group && to_group && getpgrp() == getpid() && killpg(*group, relay.number) == 0) return;
    const bool reached_job = to_group && !group;
    // A SIGCONT wipes a stop from the witness's queue, and we may then have relayed that stop late.
    if (reached_job && !(relay.number == SIGCONT && std::exchange(relayed_stop_, false))) return;
    if (stops_for_job_control(relay.number)) relayed_stop_ = true;
    write_all(relays_, {reinterpret_cast<const char*>(&relay), sizeof relay});
  }

  // The supervisor wakes us when the job has left our group, stopped or ended.
  void follow_job() {
    if (ledger_.job_over) witness_.dismiss();
    const int stop_signal = ledger_.stop_to_mirror.exchange(0);
    const bool wants_terminal =
        stop_signal != 0 ? stop_signal != SIGTSTP : terminal_.is_spare() && !ledger_.job_stopped;
    const auto group = wants_terminal ? own_group() : std::nullopt;
    if (group && terminal_.lend_to(*group)) return;
    if (stop_signal != 0) stop(stop_signal);
  }

 private:
  // The job's process group, if it has left ours.
  [[nodiscard]] std::optional<pid_t> own_group() const {
    const pid_t group = ledger_.job > 0 && !ledger_.job_over ? getpgid(ledger_.job) : -1;
    return group >= 0 && group != getpgrp() ? std::optional(group) : std::nullopt;
  }

  void stop(int signal) const {
    const sigset_t only = signal_set({signal});
    const timespec at_once{};
    // Raised before the check, so that a SIGCONT from the supervisor cannot fall between the two.
    kill(getpid(), signal);
    if (!ledger_.job_stopped) sigtimedwait(&only, nullptr, &at_once);
    sigprocmask(SIG_UNBLOCK, &only, nullptr);
    sigprocmask(SIG_BLOCK, &only, nullptr);
  }

  pid_t supervisor_;
  int relays_;
  Ledger& ledger_;
  Terminal& terminal_;
  Witness witness_;
  bool relayed_stop_ = false;
};

}  // namespace

void stand_for_job(pid_t supervisor, int signal_queue, int relays, Ledger& ledger) {
  Terminal terminal;
  close_inherited();
  Front front(supervisor, relays, ledger, terminal);
  ledger.front_ready = true;
  for (pollfd signals{signal_queue, POLLIN, 0};;) {
    poll(&signals, 1, -1);
    while (const auto signal = next_signal(signal_queue)) {
      if (signal->ssi_signo != SIGCHLD) {
        front.take(*signal);
      } else if (front.supervisor_ended()) {
        return;
      }
    }
    front.follow_job();
  }
}

}  // namespace cgleash
