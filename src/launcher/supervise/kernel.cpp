#include "launcher/supervise/kernel.hpp"

#include <sys/resource.h>
#include <sys/wait.h>

#include <bit>
#include <cmath>
#include <set>

#include "launcher/supervise/oom_score.hpp"
#include "launcher/sys/machine.hpp"

namespace cgleash {
namespace {

Seconds from_timeval(timeval time) { return to_seconds(time.tv_sec, time.tv_usec * 1000); }

}  // namespace

Kernel::Kernel(const Run& run, Enclosure& enclosure, Outputs& outputs, Fd from_front)
    : run_(run),
      shared_(run.shared),
      enclosure_(enclosure),
      outputs_(outputs),
      from_front_(std::move(from_front)),
      in_front_(!from_front_) {
  if (!in_front_) return;
  if (shared_.started == Seconds{}) shared_.started = now();
  now_ = now() - shared_.started;
  news_.push_back({now_, LauncherKilled::supervisor});
}

Observation Kernel::wait(const Look& look) {
  constexpr int most_in_a_row = 100;  // A job can make orphans faster than we reap them.
  while (true) {
    if (const int count = shared_.too_many_tasks.exchange(0); count > 0) {
      now_ = now() - shared_.started;
      return {now_, TooManyTasks{count}};
    }
    if (const auto signals = shared_.signals_sent.load(); signals != 0) {
      const int signal = std::countr_zero(signals) + 1;
      shared_.signals_sent &= ~signal_bit(signal);
      if (signal == SIGHUP && is_under_nohup()) continue;
      return {now_, Signalled{signal}};
    }
    const bool takes_a_break = ++reaped_in_a_row_ > most_in_a_row;
    if (takes_a_break) sleep({});
    if (auto ended = must_reap_ && !takes_a_break ? reap() : std::nullopt) return *ended;
    reaped_in_a_row_ = 0;
    if (!news_.empty()) {
      Observation first = std::move(news_.front());
      news_.erase(news_.begin());
      return first;
    }
    const bool early = look.what == Look::At::leftovers ? childless_ : alarmed_;
    if (early || now_ >= look.when) return read(look);
    if (!takes_a_break) sleep(look);
  }
}

void Kernel::sleep(const Look& look) {
  std::vector<pollfd> waits = look.or_on_alarm ? enclosure_.alarms() : std::vector<pollfd>{};
  waits.insert(waits.begin(), {{run_.signal_queue.get(), POLLIN, 0}, {from_front_.get(), POLLIN, 0}});
  poll(waits.data(), waits.size(),
       static_cast<int>(std::ceil(std::max(look.when - now_, Seconds{}).count() * 1000)));
  now_ = now() - shared_.started;
  must_reap_ = true;
  alarmed_ = alarmed_ ||
             std::any_of(waits.begin() + 2, waits.end(), [](pollfd alarm) { return alarm.revents != 0; });
  // Such a signal came before the job existed, or from somebody who signals all of cgleash by name.
  const auto signal = waits[0].revents != 0 ? next_signal(Seconds{}) : std::nullopt;
  if (signal && signal->si_signo != SIGCHLD && !in_front_) {
    shared_.signals_sent |= signal_bit(signal->si_signo);
    pass_on(to_relay(*signal), false);
  }
  if (waits[1].revents != 0) take_relay();
  // The front lends the terminal to a job that has left its process group.
  if (!run_.leads_shells_job || jobs_group_ == shared_.job || !main_lives()) return;
  const pid_t group = getpgid(shared_.job);
  if (group != run_.front && std::exchange(jobs_group_, group) != group) signal_front(SIGCHLD);
}

// Whoever signals each of our processes in turn means the job to get it once. Where two such rounds cannot be
// told apart, it gets one signal too many, and never one too few.
void Kernel::pass_on(const Relay& relay, bool from_front) {
  constexpr Seconds one_round{0.1};
  const auto last = last_signal_;
  const bool is_twin = last && last->from_front != from_front && last->relay.number == relay.number &&
                       last->relay.sender == relay.sender && now_ - last->at < one_round;
  const bool is_due = is_twin ? !last->passed_on : !relay.reached_job;
  const bool went_to_group = is_due && relay.group > 0 && killpg(relay.group, relay.number) == 0;
  if (is_due && !went_to_group && main_lives()) deliver(relay, shared_.job);
  last_signal_ = {relay, from_front, is_due, now_};
  if (is_twin && (is_due || from_front)) last_signal_.reset();
}

bool Kernel::is_under_nohup() const {
  const auto main = main_lives() && proc_is_ours() ? read_status(shared_.job) : std::nullopt;
  return main && (main->ignored & signal_bit(SIGHUP)) != 0;
}

void Kernel::take_relay() {
  Relay relay;
  const auto got = ::read(from_front_.get(), &relay, sizeof relay);
  if (got == sizeof relay) pass_on(relay, true);
  if (got != 0) return;
  from_front_ = Fd();
  news_.push_back({now_, LauncherKilled::front});
}

std::optional<Observation> Kernel::reap() {
  for (siginfo_t child{};; child = {}) {
    childless_ =
        waitid(P_ALL, 0, &child, WEXITED | WSTOPPED | WCONTINUED | WNOHANG | WNOWAIT) != 0 && errno == ECHILD;
    must_reap_ = child.si_pid != 0;
    if (!must_reap_) return std::nullopt;
    ChildEnded ended{{.pid = child.si_pid, .is_main = main_lives() && child.si_pid == shared_.job}};
    if (child.si_code == CLD_KILLED && child.si_status == SIGKILL) {
      // Its name goes when it is reaped. If it reaped children, its high-water mark may be one of theirs.
      const auto stat = proc_is_ours() ? read_stat(child.si_pid) : std::nullopt;
      const bool still_ours = stat && ended.process.is_main && stat->never_execed;
      if (stat && stat->children_faults == 0 && !still_ours) ended.process.name = stat->name;
      // After a SIGKILL to the process group, the job may be dead before the front is.
      if (ended.process.is_main && from_front_ && (getppid() != run_.front || is_being_killed(run_.front))) {
        news_.push_back({now_, LauncherKilled::front});
      }
    }
    int status = 0;
    rusage usage{};
    if (wait4(child.si_pid, &status, WNOHANG | WUNTRACED | WCONTINUED, &usage) != child.si_pid) continue;
    if (ended.process.is_main) mirror(status);
    if (WIFSTOPPED(status) || WIFCONTINUED(status)) continue;
    if (ended.process.is_main) shared_.job_reaped = true;
    if (WIFEXITED(status)) ended.exit_code = WEXITSTATUS(status);
    // A job can obey a signal to the group, and exit, before the front has woken up to it.
    constexpr Seconds time_to_set_handler{0.02};
    if (ended.process.is_main && ended.exit_code == 0 && now_ > time_to_set_handler && proc_is_ours()) {
      shared_.signals_sent |= read_status(run_.front).value_or(ProcessStatus{}).pending;
    }
    if (WIFSIGNALED(status)) ended.signal = WTERMSIG(status);
    ended.process.high_water = kibibytes(usage.ru_maxrss);
    // The mark may be from before the exec, and then only the faults tell how large the job was.
    if (ended.process.is_main && ended.process.high_water <= shared_.size_before_exec + charge_batch()) {
      ended.process.high_water = std::min(ended.process.high_water, page_size() * usage.ru_minflt);
    }
    ended.cpu = {from_timeval(usage.ru_utime), from_timeval(usage.ru_stime)};
    constexpr Bytes block{512};
    if (usage.ru_inblock > 0 || usage.ru_oublock > 0 || counts_io()) {
      ended.io = {block * usage.ru_inblock, block * usage.ru_oublock};
    }
    return Observation{now_, ended};
  }
}

// The caller's shell waits for the front, and must see it stop and go on as the job does.
void Kernel::mirror(int status) {
  const bool stopped = WIFSTOPPED(status) && kills_ == 0;  // We stop processes ourselves before we kill them.
  if (!shared_.job_stopped.exchange(stopped) && !stopped) return;
  int signal = stopped ? WSTOPSIG(status) : SIGCONT;
  // Sent as itself, it could merge with the terminal's, which the front may not have read yet.
  if (stops_for_job_control(signal)) shared_.stop_to_mirror = std::exchange(signal, SIGCHLD);
  signal_front(signal);
}

void Kernel::signal_front(int signal) const {
  if (getppid() == run_.front) kill(run_.front, signal);
}

Observation Kernel::read(const Look& look) {
  if (look.what == Look::At::counters) {
    const Victims victims =
        look.with_victims ? enclosure_.find_victims(main_lives() ? shared_.job.load() : 0) : Victims{};
    // If the front could not open the job's cgroup, the counts that it can read are not the job's.
    const bool same_counts = enclosure_.enforcement == shared_.evidence.enforcement;
    return {now_, Counters{same_counts ? enclosure_.count_ooms() : std::nullopt,
                           std::exchange(alarmed_, false), victims}};
  }
  Observation seen;
  if (look.what == Look::At::usage) {
    Usage usage{.changes = enclosure_.restore_limits()};
    usage.sample = enclosure_.sample();
    if (look.with_work) usage.work = enclosure_.work(childless_);
    if (look.with_ancestors) {
      usage.ancestors = enclosure_.ancestry.read(Ancestry::Needs::to_explain_a_kill);
      usage.machine = read_machine();
    }
    seen.what = std::move(usage);
  } else if (look.what == Look::At::processes) {
    seen.what = list_processes();
  } else if (look.what == Look::At::activity) {
    Activity activity{enclosure_.user_cpu(), false,
                      enclosure_.ancestry.read(Ancestry::Needs::of_all_limited)};
    activity.blocked =
        activity.ancestors.may_throttle() && std::ranges::any_of(enclosure_.processes(), is_blocked);
    seen.what = std::move(activity);
  } else if (look.what == Look::At::spare) {
    seen.what = enclosure_.spare(look.with_borrowers);
  } else {
    seen.what = list_leftovers();
  }
  seen.at = now_;
  if (!childless_ && kills_ == 0 && look.what != Look::At::leftovers) seen.own_cpu = own_cpu_time();
  return seen;
}

Leftovers Kernel::list_leftovers() {
  // The front may have children that are not the job's.
  Leftovers leftovers{!childless_ && (!in_front_ || main_lives() || !enclosure_.processes().empty())};
  if (!leftovers.any || kills_ > 0 || !proc_is_ours()) return leftovers;
  for (const int pid : enclosure_.processes()) {
    const ProcessStat stat = read_stat(pid).value_or(ProcessStat{.name = "?"});
    const auto cpu = process_cpu_time(pid);
    if ((stat.state == 'Z' && stat.threads == 1) || (stat.state == '?' && !cpu)) continue;
    leftovers.running.push_back({pid, FixedText<64>(stat.name)});
    leftovers.cpu += cpu.value_or(Seconds{});
    leftovers.any_runnable =
        leftovers.any_runnable || std::string_view("RDT").find(stat.state) != std::string_view::npos;
  }
  leftovers.paused = read_stat(run_.front).value_or(ProcessStat{}).state == 'T';
  return leftovers;
}

Runtime Kernel::runtime_of(int pid, const ProcessStatus& status) {
  constexpr std::int64_t fewest_threads = 3;
  constexpr int caught_by_go = 50;  // Its runtime handles nearly every signal, which no other program does.
  if (status.threads < fewest_threads) return {};
  if (status.signals_caught >= caught_by_go) return {Runtime::Kind::go};
  auto& [runtime, threads] = runtimes_[pid];
  if (runtime.kind != Runtime::Kind::none || status.threads < threads * 2) return runtime;
  threads = status.threads;
  const auto text = [pid](const char* file) { return read_of_process(pid, file).value_or(""); };
  runtime = identify_runtime(status.name, {text("maps"), text("environ"), text("cmdline")});
  runtime.memory = machine_memory();
  return runtime;
}

Processes Kernel::list_processes() {
  // Until its exec, the main process is a copy of ours.
  if (!main_has_execed_ && proc_is_ours()) {
    main_has_execed_ = !read_stat(shared_.job).value_or(ProcessStat{}).never_execed;
  }
  const auto statuses = enclosure_.statuses();
  std::erase_if(runtimes_, [&](const auto& known) { return !statuses.contains(known.first); });
  Processes processes;
  for (const auto& [pid, status] : statuses) {
    const bool has_no_memory = status.high_water == Bytes{};
    if (has_no_memory || (pid == shared_.job && !main_has_execed_)) continue;
    processes.push_back({pid, FixedText<64>(status.name), status.held(), status.high_water, status.file,
                         pid == shared_.job, status.shared, runtime_of(pid, status), status.of_others});
  }
  return processes;
}

void Kernel::perform(const Action& action) {
  if (const auto* point = std::get_if<TimelinePoint>(&action)) outputs_.add(*point);
  if (std::holds_alternative<RewriteReport>(action)) outputs_.rewrite_running();
  if (const auto* how = std::get_if<KillJob>(&action)) kill_job(*how);
  if (const auto* set = std::get_if<SetLimits>(&action)) {
    news_.push_back({now_, LimitsSet{enclosure_.change_limits(set->changed)}});
  }
  if (const auto* warning = std::get_if<WarnJob>(&action)) warn_job(*warning);
  if (const auto* loan = std::get_if<ShowLoan>(&action)) {
    enclosure_.show_loan(loan->limit, loan->state);
    const bool borrows = loan->state != LoanState::none;
    if (borrows != (loan->before != LoanState::none) && proc_is_ours()) {
      set_first_choice(enclosure_.processes(), borrows);
    }
  }
  if (const auto* victim = std::get_if<KillProcess>(&action)) {
    const bool sent = kill(victim->pid, SIGKILL) == 0;
    if (sent || errno != ESRCH) news_.push_back({now_, ProcessKilled{!sent}});
  }
}

void Kernel::warn_job(const WarnJob& warning) {
  // They are listed first, so that what a handler starts to save the work is left alone.
  const auto listed = warning.of == Warned::of_time_limit ? enclosure_.processes() : std::vector<int>{};
  const std::set<int> all(listed.begin(), listed.end());
  news_.push_back({now_, JobWarned{main_lives() && kill(shared_.job, warning.signal) == 0, warning.of}});
  for (const int pid : all) {
    if (warning.every_process && !(main_lives() && pid == shared_.job)) kill(pid, warning.signal);
  }
  // A process that is stopped could not act on it.
  for (const int pid : all) kill(pid, SIGCONT);
}

void Kernel::kill_job(KillJob how) {
  constexpr int tries_in_enclosure = 3;
  if (!how.main_only) enclosure_.kill_all(how);
  // The job may have moved itself out of its cgroup.
  if (main_lives()) kill(shared_.job, SIGKILL);
  if (++kills_ > tries_in_enclosure && !in_front_ && !how.main_only) {
    kill_processes([](const VisitProcess& stop) { return descendants(getpid(), stop); });
  }
}

}  // namespace cgleash
