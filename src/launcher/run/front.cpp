// The front: which signals reach the job, and who has the terminal.

#include "launcher/run/run.hpp"

namespace cgleash {
namespace {

// A signal sent to the process group has reached the job already; one sent to the launcher alone has not.
// The receiver cannot tell the two apart, but an idle process in the same group gets only the first kind.
class Witness {
 public:
  // It shares the front's memory and descriptors, which spares a fork. It sends no SIGCHLD when it ends, so
  // only a wait with __WALL reaps it.
  explicit Witness(pid_t front) : front_(front) {
    alignas(16) static std::array<char, 32768> stack;
    const auto start = [](void* self) { return static_cast<Witness*>(self)->listen(); };
    pid_ = clone(start, stack.data() + stack.size(), CLONE_VM | CLONE_FILES | CLONE_FS, this);
  }
  Witness(const Witness&) = delete;
  ~Witness() { dismiss(); }
  void dismiss() {
    if (pid_ > 0) kill_and_reap(std::exchange(pid_, -1));
  }

  bool saw(const siginfo_t& signal) {
    const auto number = static_cast<std::size_t>(signal.si_signo);
    asked_.store(1);
    while (pid_ > 0) {
      kill(pid_, SIGCHLD);
      asked_.wait_while(1, Seconds(1));
      if (asked_ == 0) {
        if (heard_[number] == matched_[number]) return false;
        ++matched_[number];
        return true;
      }
      // Somebody may have stopped the whole group and continued only us, or have killed it.
      kill(pid_, SIGCONT);
      if (waitpid(pid_, nullptr, WNOHANG | __WALL) != 0) pid_ = -1;
    }
    // Without it, only the terminal's signals are known to go to the group.
    return signal.si_code == SI_KERNEL && signal.si_signo != SIGHUP && signal.si_signo != SIGALRM;
  }

  // A signal that was sent to the witness alone must not be taken for the twin of a later one. Call this
  // whenever no signal is waiting for the front, and again within the time that it returns.
  std::optional<Seconds> forget_strays() {
    constexpr Seconds time_for_twin{0.05};  // One system call sends both, so this is ample.
    if (strays_at_ && now() >= *strays_at_ + time_for_twin) {
      std::ranges::transform(matched_, strays_, matched_.begin(), std::ranges::max);
      strays_at_.reset();
    }
    if (!strays_at_ && !std::equal(heard_.begin(), heard_.end(), matched_.begin())) {
      std::ranges::copy(heard_, strays_.begin());
      strays_at_ = now();
    }
    if (!strays_at_) return std::nullopt;
    return std::max(*strays_at_ + time_for_twin - now(), Seconds{});
  }

 private:
  using Counts = std::array<unsigned, NSIG>;

  // The two wake each other with SIGCHLD, which is never passed on to the job.
  int listen() {
    if (prctl(PR_SET_PDEATHSIG, SIGKILL) != 0 || getppid() != front_) return 0;
    const sigset_t all = all_signals();
    while (true) {
      if (asked_ == 1 && !has_signal_waiting()) asked_.change(1, 0);
      const int signal = sigwaitinfo(&all, nullptr);
      if (signal < 0 && errno != EINTR) return 0;
      if (signal < 0 || signal == SIGCHLD) continue;
      ++heard_[static_cast<std::size_t>(signal)];
      kill(front_, SIGCHLD);
    }
  }

  // The sigisemptyset() of glibc overlooks real-time signals.
  static bool has_signal_waiting() {
    sigset_t waiting{};
    const sigset_t none{};
    return sigpending(&waiting) == 0 && std::memcmp(&waiting, &none, sizeof none) != 0;
  }

  pid_t front_;
  pid_t pid_ = -1;
  Futex asked_;  // 1 until the witness has counted all the signals that it has.
  std::array<std::atomic<unsigned>, NSIG> heard_{};
  Counts matched_{};
  Counts strays_{};  // What it had heard at `strays_at_`.
  std::optional<Seconds> strays_at_;
};

// A shell makes its command a group leader, so a job that then makes itself one, as timeout(1) does, stays
// in the foreground. Behind the launcher it leaves the foreground, and has to be lent the terminal.
class Terminal {
 public:
  // Whether it can be lent before the job asks: no pager further down a pipeline may want it.
  const bool is_spare;

  // Before the standard descriptors are closed.
  explicit Terminal(bool leads_shells_job)
      : is_spare(leads_shells_job && !is_pipe(STDOUT_FILENO) && !is_pipe(STDERR_FILENO)) {}
  ~Terminal() {
    if (is_lent_to(lent_to_)) tcsetpgrp(device_.get(), getpgrp());
  }

  // False unless our group was in the foreground, or the job's last one.
  bool lend_to(pid_t group) {
    if (!device_) device_ = open_at(AT_FDCWD, "/dev/tty", O_RDONLY | O_NONBLOCK);
    const pid_t holder = tcgetpgrp(device_.get());
    const bool is_ours = holder == getpgrp() || (holder == lent_to_ && holder != group);
    if (!is_ours || tcsetpgrp(device_.get(), group) != 0) return false;
    lent_to_ = group;
    return true;
  }

  [[nodiscard]] bool is_lent_to(pid_t group) const {
    return device_ && group == lent_to_ && tcgetpgrp(device_.get()) == group;
  }

 private:
  static bool is_pipe(int fd) {
    struct stat file {};
    return fstat(fd, &file) == 0 && (S_ISFIFO(file.st_mode) || S_ISSOCK(file.st_mode));
  }

  Fd device_;
  pid_t lent_to_ = 0;
};

class Front {
 public:
  Front(const Run& run, pid_t supervisor) : run_(run), supervisor_(supervisor) {}

  // As PID 1 we must reap orphans too. The job comes to us only after the supervisor's death, and is left
  // for the next snapshot.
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
    Relay relay = Relay::of(signal);
    shared_.signals_sent |= signal_bit(relay.number);
    if (signal.si_pid == getppid() && relay.number != SIGCONT) shared_.caller_has_signalled = true;
    if (asks_to_end(relay.number)) shared_.asked_to_end = {relay.number, now()};
    const bool to_group = witness_.saw(signal);
    // The guard passes on to us what the terminal has sent to the job's group.
    relay.reached_job = shared_.guard != 0 && signal.si_pid == shared_.guard;
    if (!relay.reached_job) address(relay, to_group);
    write_all(run_.to_supervisor.writer.get(), {reinterpret_cast<const char*>(&relay), sizeof relay});
    // While leftovers are waited for, there is no main process whose stop we could mirror.
    if (relay.number == SIGTSTP && shared_.job_reaped) stop(SIGTSTP, false);
  }

  // The supervisor wakes us when the job has left our group, stopped or ended.
  void follow_job() {
    if (shared_.job_is_over) witness_.dismiss();  // Meanwhile, the supervisor writes the report.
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
    const auto [signal, asked_at] = shared_.asked_to_end;
    if (now() > asked_at + soon) return std::nullopt;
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
        group && relay.number == SIGCONT && terminal_.is_spare && terminal_.lend_to(*group);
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
        terminal_.is_spare && !shared_.job_stopped && !shared_.job_reaped ? own_group() : std::nullopt;
    if (!group || !terminal_.lend_to(*group)) return;
    const auto main = read_stat(shared_.job);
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

  const Run& run_;
  Shared& shared_ = run_.shared;
  pid_t supervisor_;
  Terminal terminal_{run_.leads_shells_job};
  Witness witness_{run_.front};
  bool relayed_stop_ = false;
};

}  // namespace

void stand_for_job(const Run& run, pid_t supervisor) {
  Front front(run, supervisor);
  run.shared.front_ready.change(0, 1);
  run.close_inherited();
  while (true) {
    for (auto signal = next_signal(front.patience()); signal; signal = next_signal(Seconds{})) {
      if (signal->si_signo != SIGCHLD) front.take(*signal);
      if (signal->si_signo == SIGCHLD && front.supervisor_ended()) return;
    }
    front.follow_job();
  }
}

}  // namespace cgleash
