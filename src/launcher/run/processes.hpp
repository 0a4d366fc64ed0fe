// Making, signalling and ending processes. This folder forks, execs and kills.
// The launcher has no signal handlers: it blocks every signal, and reads them as data.
#pragma once

#include <linux/seccomp.h>
#include <poll.h>
#include <sched.h>
#include <sys/prctl.h>
#include <sys/wait.h>

#include "launcher/poll/proc.hpp"

namespace cgleash {

inline sigset_t only(int signal) {
  sigset_t set{};
  sigaddset(&set, signal);
  return set;
}

inline sigset_t all_signals() {
  sigset_t all{};
  sigfillset(&all);
  return all;
}

// What the launcher was started with and had to change, for the job to get back.
struct InheritedSignals {
  sigset_t mask{};
  bool ignores_children = false;
};

inline InheritedSignals block_signals(sigset_t blocked = all_signals()) {
  InheritedSignals inherited;
  const bool failed = sigprocmask(SIG_BLOCK, &blocked, &inherited.mask) != 0;
  if (failed) throw Failure("cannot block signals: {}.", reason());
  // While SIGCHLD is ignored, the kernel throws children's statuses away.
  inherited.ignores_children = signal(SIGCHLD, SIG_DFL) == SIG_IGN;
  return inherited;
}

inline void restore_signals(const InheritedSignals& inherited) {
  if (inherited.ignores_children) signal(SIGCHLD, SIG_IGN);
  sigprocmask(SIG_SETMASK, &inherited.mask, nullptr);
}

inline timespec to_timespec(Seconds time) {
  return {static_cast<time_t>(time.count()), static_cast<long>(std::fmod(time.count(), 1) * 1e9)};
}

// Nothing if none comes in this time, or if our own writes or processor time raised it.
inline std::optional<siginfo_t> next_signal(std::optional<Seconds> patience) {
  const sigset_t all = all_signals();
  const timespec longest = to_timespec(patience.value_or(Seconds{}));
  siginfo_t signal{};
  if (sigtimedwait(&all, &signal, patience ? &longest : nullptr) < 0) return std::nullopt;
  if (signal.si_signo == SIGXCPU && signal.si_code == SI_KERNEL) return std::nullopt;
  return signal.si_signo == SIGCHLD || signal.si_pid != getpid() ? std::optional(signal) : std::nullopt;
}

// Exits, or dies by the signal without a core. No destructor runs.
[[noreturn]] inline void end_process(Ending ending) {
  if (!ending.by_signal) _exit(ending.number);
  // A core size of 0 would not stop a core that goes to a pipe.
  if (ending.number != SIGKILL) prctl(PR_SET_DUMPABLE, 0);
  signal(ending.number, SIG_DFL);
  kill(getpid(), ending.number);
  const sigset_t fatal = only(ending.number);
  sigprocmask(SIG_UNBLOCK, &fatal, nullptr);
  // PID 1 is deaf to its own signals. Strict seccomp answers any other system call with a real SIGKILL.
  if (ending.number == SIGKILL && prctl(PR_SET_SECCOMP, SECCOMP_MODE_STRICT) == 0) syscall(SYS_getpid);
  _exit(128 + ending.number);
}

// As fork(), but throws a Failure.
inline int fork_or_fail() {
  const pid_t child = fork();
  if (child >= 0) return child;
  throw Failure("cannot start a process: {}. Check \"ulimit -a\" and the cgroup's pids.max.", reason());
}

// As fork(), but the child is born in this open cgroup. It needs Linux 5.7.
inline int fork_into(int cgroup) {
  // These are the kernel's clone3, CLONE_INTO_CGROUP and clone_args, which older headers lack.
  constexpr long clone3 = 435;
  constexpr std::uint64_t into_cgroup = std::uint64_t{1} << 33;
  struct {
    std::uint64_t flags, pidfd, child_tid, parent_tid, exit_signal, stack, stack_size, tls, set_tid,
        set_tid_size, cgroup;
  } arguments{.flags = into_cgroup, .exit_signal = SIGCHLD, .cgroup = static_cast<std::uint64_t>(cgroup)};
  return static_cast<int>(syscall(clone3, &arguments, sizeof arguments));
}

inline void kill_and_reap(int child) {
  if (kill(child, SIGKILL) == 0) waitpid(child, nullptr, __WALL);
}

// Kills all that `list` names, even processes that fork meanwhile. The `known` are stopped before it is
// asked. It is given a way to stop each one as it finds it, or a walk might never catch up with a fork bomb.
inline void kill_processes(const std::function<std::vector<int>(const VisitProcess&)>& list,
                           const std::vector<int>& known = {}) {
  // A stopped process can neither fork nor see its children die, so all are stopped first.
  std::set<int> stopped;
  const auto stop = [&stopped](int pid) {
    if (pid > 0 && stopped.insert(pid).second) kill(pid, SIGSTOP);
  };
  for (const int pid : known) stop(pid);
  constexpr int most_rounds = 100;
  for (int round = 0; round < most_rounds; ++round) {
    const auto before = stopped.size();
    for (const int pid : list(stop)) stop(pid);
    if (stopped.size() == before) break;
  }
  for (const int pid : stopped) kill(pid, SIGKILL);
}

// When an enclosing limit or the machine runs out, the kernel is to kill the job before the launcher, and a
// borrower before every other job. 0 is the job's first process, which calls this itself.
inline void set_oom_score(const std::vector<int>& processes, bool borrows) {
  // Beside many small processes, the kernel would otherwise pick the launcher. With a much larger step, an
  // innocent job dies for its neighbour's growth.
  constexpr std::int64_t step = 100;
  constexpr std::int64_t highest = 1000;
  const auto file_of = [](int pid) { return proc_path(pid, "oom_score_adj"); };
  const std::int64_t own = read_integer(AT_FDCWD, file_of(0)).value_or(-highest);
  for (const int pid : processes) {
    // The lowest score forbids a kill, and a score that the job has set itself is not taken back.
    const std::int64_t score = pid == 0 ? own : read_integer(AT_FDCWD, file_of(pid)).value_or(-highest);
    if (score == -highest || (pid != 0 && (!proc_is_ours() || (!borrows && score != highest)))) continue;
    const std::int64_t wanted = borrows ? highest : std::min(own + step, highest);
    write_file(AT_FDCWD, file_of(pid), std::to_string(wanted));
  }
}

// A process of the launcher for work that may hang. It answers with a line of text.
class Helper {
 public:
  // A sibling is not among our descendants, so it is never taken for part of the job. Our parent reaps it.
  // False, with errno set, if no process could be made.
  bool start(const char* name, bool as_sibling, const std::function<std::string()>& work) {
    auto [reader, writer] = make_pipe();
    if (!reader) return false;
    pid_ = as_sibling ? static_cast<int>(syscall(SYS_clone, CLONE_PARENT | SIGCHLD, 0, 0, 0, 0)) : fork();
    if (pid_ > 0) answer_ = std::move(reader);
    if (pid_ != 0) return pid_ > 0;
    prctl(PR_SET_NAME, name);
    try {
      write_all(writer.get(), work() + "\n");
    } catch (const std::exception& error) {
      write_all(writer.get(), std::string(error.what()) + "\n");
    }
    _exit(0);
  }

  // The answer, or nothing if it was still at work after this long, and has been killed.
  std::optional<std::string> finish(Seconds patience, int signal = 0) {
    if (!answer_) return "";
    // While it holds the pipe open, its PID is still its own.
    pollfd ended{answer_.get(), 0, 0};
    if (signal != 0 && poll(&ended, 1, 0) == 0) kill(pid_, signal);
    if (poll(&ended, 1, static_cast<int>(patience.count() * 1000)) <= 0) {
      kill(pid_, SIGKILL);
      return std::nullopt;
    }
    const std::string line = read_all(std::exchange(answer_, Fd()).get()).value_or("");
    return line.empty() ? "its process was killed" : line.substr(0, line.size() - 1);
  }

 private:
  int pid_ = 0;
  Fd answer_;
};

inline std::vector<int> inherited_descriptors() {
  std::vector<int> fds;
  for (const auto& name : list_directory(AT_FDCWD, "/proc/self/fd")) fds.push_back(std::stoi(name));
  for (int fd = fds.empty() ? 0 : FD_SETSIZE; fd < FD_SETSIZE; ++fd) fds.push_back(fd);
  // All of our own are close-on-exec, and no inherited one can be.
  std::erase_if(fds, [](int fd) { return fd == STDERR_FILENO || fcntl(fd, F_GETFD) != 0; });
  return fds;
}

// The null-terminated array that exec takes. It points into `words`.
inline std::vector<char*> exec_array(const std::vector<std::string>& words) {
  std::vector<char*> array(words.size() + 1, nullptr);
  for (std::size_t i = 0; i < words.size(); ++i) array[i] = const_cast<char*>(words[i].c_str());
  return array;
}

struct CommandResult {
  bool succeeded = false;
  std::string output;  // Standard output and standard error.
};

// One of the system's own tools, from /usr/bin or /bin, so that the job's PATH and libraries play no part. It
// is killed after ten seconds. Its one variable is how systemd's tools find the user's own manager.
inline CommandResult run_tool(const std::vector<std::string>& arguments) {
  constexpr unsigned most_seconds = 10;
  std::string path = "/usr/bin/" + arguments.front();
  if (!exists(AT_FDCWD, path)) path = "/bin/" + arguments.front();
  if (!exists(AT_FDCWD, path)) return {false, arguments.front() + " is not installed"};
  const auto argv = exec_array(arguments);
  const std::string variable = fmt::format("XDG_RUNTIME_DIR=/run/user/{}", own_uid());
  auto [reader, writer] = make_pipe();
  if (!reader) return {false, reason()};
  // The tool's status would be lost under an inherited, ignored SIGCHLD.
  const auto inherited = signal(SIGCHLD, SIG_DFL);
  const pid_t pid = fork();
  if (pid == 0) {
    const int output = fcntl(writer.get(), F_DUPFD_CLOEXEC, 3);
    dup2(output, STDOUT_FILENO);
    dup2(output, STDERR_FILENO);
    restore_signals({});
    signal(SIGALRM, SIG_DFL);
    alarm(most_seconds);
    execve(path.c_str(), argv.data(), exec_array({variable}).data());
    _exit(127);
  }
  writer = Fd();
  const std::string output = pid < 0 ? reason() : read_all(reader.get()).value_or("");
  int status = -1;
  if (pid > 0) TEMP_FAILURE_RETRY(waitpid(pid, &status, 0));
  signal(SIGCHLD, inherited);
  return {status == 0, std::string(trim(output))};
}

// A static program cannot load name services such as LDAP, so these ask id(1).
inline std::optional<Identity> look_up_user(const std::string& name) {
  const auto uid = to_integer(run_tool({"id", "-u", "--", name}).output);
  const auto groups = run_tool({"id", "-G", "--", name});
  if (!uid || !groups.succeeded) return std::nullopt;
  Identity identity{.uid = static_cast<uid_t>(*uid)};
  for (const auto word : split(groups.output)) {
    const auto gid = to_integer(word);
    if (!gid) return std::nullopt;
    identity.groups.push_back(static_cast<gid_t>(*gid));
  }
  if (identity.groups.empty()) return std::nullopt;
  identity.gid = identity.groups.front();  // id(1) prints the primary group first.
  return identity;
}

inline std::string user_name(uid_t uid) {
  const std::string users = read_record(AT_FDCWD, "/etc/passwd").value_or("");
  for (const auto line : split(users, "\n")) {
    // A line is "NAME:PASSWORD:UID:...", and the password may be empty.
    const auto rest = line.substr(line.find(':', line.find(':') + 1) + 1);
    if (rest.starts_with(fmt::format("{}:", uid))) return std::string(line.substr(0, line.find(':')));
  }
  for (const char* variable : {"USER", "LOGNAME"}) {
    const char* name = uid == own_uid() ? getenv(variable) : nullptr;
    if (name != nullptr && *name != '\0') return name;
  }
  const auto asked = run_tool({"id", "-nu", "--", std::to_string(uid)});
  return asked.succeeded && !asked.output.empty() ? asked.output : std::to_string(uid);
}

}  // namespace cgleash
