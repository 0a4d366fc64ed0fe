// The shell around the core: it turns what the kernel shows into snapshots, and carries out decisions.
#pragma once

#include <sys/resource.h>

#include "launcher/poll/process_tree.hpp"
#include "launcher/poll/shared_memory.hpp"
#include "launcher/run/run.hpp"

namespace cgleash {

class Job {
 public:
  // With no cgroup, the job is polled. The front gives the processes that it had before the job.
  Job(Run& run, JobCgroup* cgroup, const std::optional<std::vector<int>>& of_front = {})
      : run_(run),
        cgroup_(cgroup),
        in_front_(of_front),
        tree_(of_front.value_or(std::vector<int>{}), most_followed(run.plan)) {
    // Only a batch job's cgroups are ours to write to, and not under "poll" or "off".
    const bool may_write = run.plan.in_batch && run.plan.enforce == Enforce::automatic;
    if (cgroup == nullptr) own_ancestry_ = own_ancestry(may_write);
  }
  Job(const Job&) = delete;

  // Returns when the look is due, or sooner if anything happens. Signals are passed on meanwhile.
  Snapshot wait(NextLook look, const LimitFacts& limits, const Wish& wish) {
    if (at_ == Seconds{}) counts_io_ = exists(AT_FDCWD, "/proc/self/io");
    Snapshot now = snapshot();
    const bool has_news = outcome_ || more_to_reap_ || (in_front_ && !has_taken_over_);
    now.wish = wish;
    look.when = std::min(look.when, wish.look_at);
    sleep(has_news ? NextLook{} : look, limits.soft, now);
    now.outcome = std::exchange(outcome_, std::nullopt).value_or(Outcome{});
    reap(now);
    now.signals = shared_.signals_sent.exchange(0);
    now.too_many_tasks = shared_.too_many_tasks.exchange(0);
    if (!in_front_) return now;
    // The front may have other children, and the supervisor may have reaped the main process.
    now.any_process = now.any_process && (main_lives() || !now.pids().empty());
    if (!has_taken_over_ && shared_.job_reaped) now.ended.push_back(ending(now.main, shared_.job_status));
    now.supervisor_killed = !std::exchange(has_taken_over_, true);
    // The counts are not the job's if its cgroup could not be opened, and we have missed the notifications.
    now.counts.read = [this, is_its_own = by_kernel(limits.enforcement) == (cgroup_ != nullptr)] {
      auto all = is_its_own ? counts() : std::nullopt;
      if (all) all->is_complete = false;
      return all;
    };
    return now;
  }

  Snapshot snapshot() {
    Snapshot now{readers_, {}, shared_.job};
    now.counts.read = [this] { return counts(); };
    now.pids.read = [this] { return pids(); };
    now.members.read = [this] { return proc_is_ours() ? &tree_.update() : nullptr; };
    now.is_paused.read = [this] { return read_stat(run_.front).value_or(ProcessStat{}).state == 'T'; };
    now.ancestors.read = [this] { return cgroup_ != nullptr ? cgroup_->ancestors() : ancestry().read(); };
    now.machine.read = read_machine;
    now.cores.read = machine_cores;
    now.huge_faults.read = [] { return machine_count("thp_fault_alloc").value_or(0); };
    now.lazy_frees.read = [] { return machine_count("pglazyfree"); };
    now.largest_plain_fault.read = largest_plain_fault;
    if (cgroup_ == nullptr) return now;
    now.changed_limits.read = [this] { return cgroup_->changed_limits(); };
    now.sample.read = [this] { return cgroup_->job->sample(run_.plan.swap != Bytes{}); };
    now.cpu.read = [this] { return cgroup_->job->cpu_time(); };
    now.tasks.read = [this] { return cgroup_->pids ? cgroup_->pids->count() : std::nullopt; };
    now.borrowers.read = [this] { return cgroup_->borrowers(); };
    return now;
  }

  void apply(const Decision& decision, const LimitFacts& limits) {
    for (const SignalJob& signal : decision.signals) send(signal);
    if (cgroup_ != nullptr) {
      if (decision.loan) cgroup_->show_loan(*decision.loan, limits.hard.value_or(unlimited));
      if (decision.is_first_victim) set_oom_score(pids(), *decision.is_first_victim);
      cgroup_->change_limits(decision.limits);
      if (decision.limits.hard) outcome().hard = cgroup_->job->limit();
      for (const auto& change : decision.restore) outcome().restored.push_back(cgroup_->restore(change));
    }
    for (const int victim : decision.victims) {
      const bool sent = kill(victim, SIGKILL) == 0;
      if (sent) ++outcome().processes_killed;
      if (!sent && errno != ESRCH) outcome().kill_was_refused = true;
    }
    if (decision.kill) kill_job(*decision.kill);
    constexpr long pidfd_open = 434;  // Older headers lack it, and kernels before 5.3 give no descriptor.
    if (decision.youngest != 0) youngest_ = Fd(static_cast<int>(syscall(pidfd_open, decision.youngest, 0)));
    // While a victim dies, the cgroup is full, and opening a file could make the kernel look for another.
    if (!decision.likely_victims.empty()) {
      std::erase_if(statuses_,
                    [&](auto& one) { return !std::ranges::count(decision.likely_victims, one.first); });
    }
    for (const int pid : decision.likely_victims) {
      if (!statuses_.contains(pid)) is_being_killed(pid);  // The kernel makes its buffer at the first read.
    }
  }

  void signal_front(int signal) const {
    if (getppid() == run_.front) kill(run_.front, signal);
  }

 private:
  struct Received {
    Relay relay;
    bool from_front;
    bool passed_on;
    Seconds at;
  };

  [[nodiscard]] bool main_lives() const { return shared_.job != 0 && !shared_.job_reaped; }
  Ancestry& ancestry() { return cgroup_ != nullptr ? cgroup_->ancestry : own_ancestry_; }
  Cgroup& above(std::size_t level) { return ancestry().at(level); }
  Outcome& outcome() { return outcome_ ? *outcome_ : outcome_.emplace(); }
  std::vector<int> pids() { return cgroup_ != nullptr ? cgroup_->job->processes() : tree_.pids(); }
  std::optional<OomCounts> counts() {
    return cgroup_ != nullptr ? cgroup_->counts() : ancestry().count({}, true);
  }

  bool is_being_killed(int pid) {
    Fd& file = statuses_[pid];
    if (!file && proc_is_ours()) file = open_at(AT_FDCWD, proc_path(pid, "status"), O_RDONLY);
    return parse_status(read_record(file.get()).value_or("")).being_killed();
  }

  void sleep(NextLook look, std::optional<Bytes> soft, Snapshot& now) {
    Fd& from_front = run_.to_supervisor.reader;
    std::vector<pollfd> waits;
    if (look.or_on_alarm) waits = cgroup_ != nullptr ? cgroup_->job->alarms(true, soft) : ancestry().alarms();
    if (look.or_on_alarm && cgroup_ != nullptr && cgroup_->pids) waits.push_back(cgroup_->pids->alarm());
    waits.push_back({look.or_on_alarm ? youngest_.get() : -1, POLLIN, 0});
    waits.insert(waits.begin(), {{run_.signal_queue.get(), POLLIN, 0}, {from_front.get(), POLLIN, 0}});
    poll(waits.data(), waits.size(),
         static_cast<int>(std::ceil(std::max(look.when - at_, Seconds{}).count() * 1000)));
    now.at = at_ = cgleash::now() - shared_.started;
    now.alarm = std::any_of(waits.begin() + 2, waits.end(), [](pollfd alarm) { return alarm.revents != 0; });
    if (waits.back().revents != 0) youngest_ = Fd();
    // Such a signal came before the job existed, or from somebody who signals all of cgleash by name.
    const auto signal = waits[0].revents != 0 ? next_signal(Seconds{}) : std::nullopt;
    if (signal && signal->si_signo != SIGCHLD && !in_front_) {
      shared_.signals_sent |= signal_bit(signal->si_signo);
      pass_on(Relay::of(*signal), false);
    }
    Relay relay;
    const auto got = waits[1].revents != 0 ? read(from_front.get(), &relay, sizeof relay) : -1;
    if (got == sizeof relay) pass_on(relay, true);
    now.front_killed = got == 0;
    if (now.front_killed) from_front = Fd();
    // The front lends the terminal to a job that has left its process group.
    const bool may_move = run_.leads_shells_job && jobs_group_ != shared_.job && main_lives();
    const pid_t group = may_move ? getpgid(shared_.job) : jobs_group_;
    if (group != run_.front && group != jobs_group_) signal_front(SIGCHLD);
    jobs_group_ = group;
  }

  // Whoever signals each of our processes in turn means the job to get it once. Where two such rounds cannot
  // be told apart, it gets one signal too many, and never one too few.
  void pass_on(const Relay& relay, bool from_front) {
    constexpr Seconds one_round{0.1};
    const auto last = last_signal_;
    const bool is_twin = last && last->from_front != from_front && last->relay.number == relay.number &&
                         last->relay.sender == relay.sender && at_ - last->at < one_round;
    const bool is_due = is_twin ? !last->passed_on : !relay.reached_job;
    const bool went_to_group = is_due && relay.group > 0 && killpg(relay.group, relay.number) == 0;
    const bool to_main = is_due && !went_to_group && main_lives();
    const bool was_queued = to_main && relay.queued && sigqueue(shared_.job, relay.number, relay.value) == 0;
    if (to_main && !was_queued) kill(shared_.job, relay.number);
    last_signal_ = {relay, from_front, is_due, at_};
    if (is_twin && (is_due || from_front)) last_signal_.reset();
  }

  static ChildEnded ending(int pid, int status) {
    return WIFEXITED(status) ? ChildEnded{pid, WEXITSTATUS(status)} : ChildEnded{pid, {}, WTERMSIG(status)};
  }

  void reap(Snapshot& now) {
    constexpr int most_in_a_row = 100;  // A job can make orphans faster than we reap them.
    for (int turn = 0; turn < most_in_a_row; ++turn) {
      siginfo_t child{};
      now.any_process = waitid(P_ALL, 0, &child, WEXITED | WSTOPPED | WCONTINUED | WNOHANG | WNOWAIT) == 0 ||
                        errno != ECHILD;
      more_to_reap_ = child.si_pid != 0;
      if (!more_to_reap_) return;
      const bool is_main = main_lives() && child.si_pid == shared_.job;
      const bool was_killed = child.si_code == CLD_KILLED && child.si_status == SIGKILL;
      const auto stat = was_killed ? read_stat(child.si_pid) : std::nullopt;  // It goes when it is reaped.
      int status = 0;
      rusage usage{};
      if (wait4(child.si_pid, &status, WNOHANG | WUNTRACED | WCONTINUED, &usage) != child.si_pid) continue;
      if (is_main) mirror(status);
      if (WIFSTOPPED(status) || WIFCONTINUED(status)) continue;
      ChildEnded& ended = now.ended.emplace_back(ending(child.si_pid, status));
      add_usage(ended, usage);
      // If it reaped children, its high-water mark may be one of theirs.
      if (stat && stat->children_faults == 0 && !(is_main && stat->never_execed)) ended.name = stat->name;
      if (!is_main) continue;
      shared_.job_status = status;
      shared_.job_reaped = true;
      // The mark may be from before the exec, and then only the faults tell how large the job was.
      if (ended.high_water <= shared_.size_before_exec + charge_batch()) {
        ended.high_water = std::min(ended.high_water, page_size() * usage.ru_minflt);
      }
      // A job can die of a signal to the group, or obey it and exit, before the front has woken up to it.
      constexpr Seconds time_to_set_handler{0.02};
      if (in_front_ || (!was_killed && (ended.exit_code != 0 || at_ < time_to_set_handler))) continue;
      const ProcessStatus front = read_status(run_.front).value_or(ProcessStatus{});
      if (!was_killed) shared_.signals_sent |= front.pending;
      if (was_killed && (front.being_killed() || getppid() != run_.front)) now.front_killed = true;
    }
  }

  void add_usage(ChildEnded& ended, const rusage& usage) const {
    constexpr Bytes block{512};
    const auto time = [](timeval of) {
      return std::chrono::microseconds(of.tv_sec * 1'000'000 + of.tv_usec);
    };
    ended.high_water = kibibytes(usage.ru_maxrss);
    ended.cpu = {time(usage.ru_utime), time(usage.ru_stime)};
    ended.faults = usage.ru_minflt + usage.ru_majflt;
    ended.major_faults = usage.ru_majflt;
    if (!counts_io_ && usage.ru_inblock + usage.ru_oublock == 0) return;
    ended.io = {block * usage.ru_inblock, block * usage.ru_oublock};
  }

  // The caller's shell waits for the front, and must see it stop and go on as the job does.
  void mirror(int status) {
    const bool stopped = WIFSTOPPED(status) && kills_ == 0;  // Before we kill a process, we stop it.
    if (!shared_.job_stopped.exchange(stopped) && !stopped) return;
    int signal = stopped ? WSTOPSIG(status) : SIGCONT;
    // Sent as itself, it could merge with the terminal's, which the front may not have read yet.
    if (stops_for_job_control(signal)) shared_.stop_to_mirror = std::exchange(signal, SIGCHLD);
    signal_front(signal);
  }

  void send(const SignalJob& what) {
    // They are listed first, so that what a handler starts to save the work is left alone.
    const std::vector<int> listed = what.wakes_all ? pids() : std::vector<int>{};
    std::set<int> others(listed.begin(), listed.end());
    if (main_lives()) kill(shared_.job, what.signal);
    if (main_lives()) others.erase(shared_.job);
    for (const int pid : what.every_process ? others : std::set<int>{}) kill(pid, what.signal);
    for (const int pid : listed) kill(pid, SIGCONT);
  }

  void kill_job(KillJob how) {
    constexpr int tries_in_cgroup = 3;  // The job may have moved itself out of it.
    const auto walk = [this](const VisitProcess& stop) { return tree_.walk(stop); };
    if (!how.main_only && cgroup_ != nullptr && cgroup_->pids) cgroup_->pids->forbid_more();
    if (!how.main_only) cgroup_ != nullptr ? cgroup_->job->kill_all(how) : kill_processes(walk, pids());
    if (main_lives()) kill(shared_.job, SIGKILL);
    ++kills_;
    if (kills_ > tries_in_cgroup && !how.main_only && !in_front_) kill_processes(walk);
  }

  Run& run_;
  Shared& shared_ = run_.shared;
  JobCgroup* cgroup_;
  const bool in_front_;
  ProcessTree tree_;
  Ancestry own_ancestry_;
  SharedMemoryReader shared_memory_;
  std::map<int, Fd> statuses_;
  Fd youngest_;  // It is readable once that process has ended.
  const Readers readers_{
      .stat = read_stat,
      .status = read_status,
      .share = read_share,
      .shared_by_age = [this](int pid) { return shared_memory_.read(pid); },
      .have_same_memory = have_same_memory,
      .cpu_time = process_cpu_time,
      .io = read_io,
      .is_being_killed = [this](int pid) { return is_being_killed(pid); },
      .is_blocked = is_blocked,
      .text = read_of_process,
      .open_files = [](int pid) { return open_files(proc_path(pid, "")); },
      .sample_above = [this](std::size_t level) { return ancestry().sample(level, true); },
      .sample_around = [this](std::size_t level) { return or_of_machine(ancestry().sample(level, false)); },
      .sum_of_leaves = [this](std::size_t level) { return above(level).sum_of_leaves(); },
      .own_cpu_time = own_cpu_time,
      .totals_above =
          [this](std::size_t level) {
            return std::pair(above(level).job_counts().value_or(OomCounts{}), above(level).cpu_time());
          },
      .steps_above = [this](std::size_t level) { return ancestry().steps(level); }};

  Seconds at_{};
  std::optional<Outcome> outcome_;
  std::optional<Received> last_signal_;
  bool counts_io_ = false;  // A kernel that does not count reads and writes gives 0 for them.
  bool more_to_reap_ = false;
  bool has_taken_over_ = false;
  pid_t jobs_group_ = 0;
  int kills_ = 0;
};

}  // namespace cgleash
