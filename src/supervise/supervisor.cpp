#include "cgleash/supervise/supervisor.hpp"

#include <poll.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <cmath>

#include "cgleash/supervise/signals.hpp"

namespace cgleash {
namespace {

// Processes at the end of a pipeline, or behind a process substitution, may still be writing.
constexpr Seconds leftover_grace{0.2};
// A process that waits for a dead file server cannot be killed.
constexpr Seconds patience{10};

Seconds to_seconds(timeval time) {
  return std::chrono::seconds(time.tv_sec) + std::chrono::microseconds(time.tv_usec);
}

class Supervisor {
 public:
  Supervisor(Watch watch, Monitor& monitor, FrontLink front)
      : watch_(watch), evidence_(watch.journal.evidence), monitor_(monitor), front_(front) {}

  void run() {
    // A killed supervisor may have counted the job's kill, and not lived to say whose it was.
    if (front_.pid == 0 && watch_.ledger.job_status.value_or(SIGKILL) == SIGKILL) monitor_.abandon();
    while (!watch_.ledger.job_status && !evidence_.blow) step();
    // No signal needs relaying any more, so the witness can exit while we write the report.
    watch_.ledger.job_over = true;
    wake_front();
    if (!evidence_.blow && killed_with_front()) monitor_.abandon();
    if (!evidence_.blow) monitor_.conclude();
    const bool cut_short = evidence_.blow.has_value();
    evidence_.job.wall = watch_.journal.elapsed();
    evidence_.job.leftover_processes = cut_short ? 0 : wait_for_leftovers();
    if (cut_short && watch_.plan.end_by_oom_kill && asked_too_little(judge(evidence_))) {
      if (Cgroup* cgroup = watch_.enclosure.cgroup()) cgroup->starve();
    }
    clear(cut_short);
    describe_end();
  }

 private:
  void step() {
    std::vector<pollfd> waits{{front_.signal_queue, POLLIN, 0}, {front_.relays, POLLIN, 0}};
    if (monitor_.hears_alarms()) {
      const auto alarms = watch_.enclosure.alarms();
      waits.insert(waits.end(), alarms.begin(), alarms.end());
    }
    wait(waits, monitor_.next_look());
    const bool alarmed =
        std::any_of(waits.begin() + 2, waits.end(), [](pollfd alarm) { return alarm.revents != 0; });
    if (waits[0].revents != 0 || must_reap_) take_signals();
    if (watch_.ledger.job_status) return;
    if (!job_leads_ && getpgid(watch_.ledger.job) == watch_.ledger.job) {
      job_leads_ = true;
      wake_front();
    }
    if (waits[1].revents != 0 && !take_relay()) {
      monitor_.abandon();
    } else if (alarmed || now() >= monitor_.next_look()) {
      monitor_.look(alarmed);
    }
  }

  void wake_front() const {
    if (front_.pid != 0 && getppid() == front_.pid) kill(front_.pid, SIGCHLD);
  }

  // After a SIGKILL to the process group, the job may be dead before the front is.
  [[nodiscard]] bool killed_with_front() const {
    if (front_.pid == 0 || watch_.ledger.job_status != SIGKILL) return false;
    return getppid() != front_.pid || is_being_killed(front_.pid);
  }

  static void wait(std::vector<pollfd>& waits, Seconds until) {
    const double milliseconds = std::ceil(std::max((until - now()).count(), 0.0) * 1000);
    poll(waits.data(), waits.size(), static_cast<int>(milliseconds));
  }

  // False when the front has died.
  bool take_relay() {
    Relay relay;
    const auto got = read(front_.relays, &relay, sizeof relay);
    if (got == sizeof relay) deliver(relay, watch_.ledger.job);
    return got != 0;
  }

  void take_signals() {
    while (const auto signal = next_signal(front_.signal_queue)) {
      // These came before the job existed, or from somebody who signals all of cgleash by name.
      const bool for_job = signal->ssi_signo != SIGCHLD && !watch_.ledger.job_status && front_.pid != 0;
      if (for_job) deliver(to_relay(*signal), watch_.ledger.job);
    }
    reap();
  }

  void reap() {
    for (siginfo_t child{};; child = {}) {
      const bool failed = waitid(P_ALL, 0, &child, WEXITED | WSTOPPED | WCONTINUED | WNOHANG | WNOWAIT) != 0;
      childless_ = failed && errno == ECHILD;
      // The SIGCHLD has been taken, and will not come again.
      must_reap_ = failed && !childless_;
      if (child.si_pid == 0) return;
      Death death{.pid = child.si_pid};
      // Its name goes with it.
      if (child.si_code == CLD_KILLED && child.si_status == SIGKILL && proc_is_ours()) {
        death.stat = read_stat(death.pid);
      }
      if (wait4(death.pid, &death.status, WNOHANG | WUNTRACED | WCONTINUED, &death.usage) != death.pid) {
        continue;
      }
      const bool is_main = death.pid == watch_.ledger.job && !watch_.ledger.job_status;
      if (is_main) mirror(death.status);
      if (WIFSTOPPED(death.status) || WIFCONTINUED(death.status)) continue;
      if (is_main) watch_.ledger.job_status = death.status;
      user_cpu_ += to_seconds(death.usage.ru_utime);
      system_cpu_ += to_seconds(death.usage.ru_stime);
      monitor_.died(death);
    }
  }

  // The caller's shell waits for the front, and must see it stop and go on as the job does.
  void mirror(int status) {
    const bool stopped = WIFSTOPPED(status) && !evidence_.blow;
    const bool was_stopped = watch_.ledger.job_stopped.exchange(stopped);
    if (!(stopped || was_stopped) || getppid() != front_.pid) return;
    int signal = stopped ? WSTOPSIG(status) : SIGCONT;
    // Sent as itself, it could merge with the terminal's, which the front may not have read yet.
    if (stops_for_job_control(signal)) watch_.ledger.stop_to_mirror = std::exchange(signal, SIGCHLD);
    kill(front_.pid, signal);
  }

  // To kill(), a PID of 0 is the caller's whole process group.
  [[nodiscard]] bool main_lives() const { return watch_.ledger.job != 0 && !watch_.ledger.job_status; }

  void pause(Seconds longest) {
    std::vector<pollfd> waits{{front_.signal_queue, POLLIN, 0}};
    wait(waits, now() + longest);
    take_signals();
  }

  int wait_for_leftovers() {
    for (const Seconds until = now() + leftover_grace; !childless_ && now() < until;) pause(until - now());
    if (childless_) return 0;
    const auto pids = watch_.enclosure.processes();
    return static_cast<int>(std::count_if(pids.begin(), pids.end(), [](int pid) {
      return read_stat(pid).value_or(ProcessStat{}).state != 'Z';
    }));
  }

  // Kills what remains, and removes the enclosure.
  void clear(bool measure_last) {
    // On a starved node the job's processes wait as long as we do, so only our naps use up our patience.
    Seconds napped{};
    const auto settle = [&](const auto& done) {
      for (Seconds nap{0.002}; !done() && napped < patience; nap = std::min(nap * 2, Seconds(0.1))) {
        watch_.enclosure.kill_all();
        // The job may have moved itself out of its cgroup.
        if (main_lives()) kill(watch_.ledger.job, SIGKILL);
        if (front_.pid != 0 && nap > Seconds(0.01)) kill_processes([] { return descendants(getpid()); });
        const Seconds before = now();
        pause(nap);
        napped += std::min(now() - before, nap);
      }
    };
    // The front may have children that are not the job's.
    settle([&] {
      return childless_ || (front_.pid == 0 && !main_lives() && watch_.enclosure.processes().empty());
    });
    if (measure_last) monitor_.conclude();
    settle([&] { return watch_.enclosure.remove(); });
    if (napped < patience) return;
    watch_.journal.warn({"Some processes of the job could not be killed, and are left behind."});
  }

  void describe_end() {
    const auto status = watch_.ledger.job_status;
    if (!status) return;
    if (WIFEXITED(*status)) evidence_.job.exit_code = WEXITSTATUS(*status);
    if (WIFSIGNALED(*status)) evidence_.job.signal = WTERMSIG(*status);
    // A killed supervisor took its sums along.
    if (front_.pid == 0) return;
    evidence_.job.user_cpu = user_cpu_;
    evidence_.job.system_cpu = system_cpu_;
  }

  Watch watch_;
  Evidence& evidence_;
  Monitor& monitor_;
  FrontLink front_;
  bool job_leads_ = false;
  bool childless_ = false;
  bool must_reap_ = false;
  Seconds user_cpu_{};
  Seconds system_cpu_{};
};

}  // namespace

void supervise(Watch watch, Monitor& monitor, FrontLink front) { Supervisor(watch, monitor, front).run(); }

}  // namespace cgleash
