// Runs a command, lists the system calls of its processes, and spoils one of them.
//
//   saboteur LOG [PROCESS CALL NTH ERRNO|kill|kill-group] -- COMMAND...
//
// PROCESS is a place in the tree: 0 is the command, 0.1 its first child. A child that has called exec is the
// job, and is left alone. strace cannot do this: it counts in each process, so a fault that is meant for a
// child hits its parent first.
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <poll.h>
#include <sched.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/signalfd.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <cerrno>
#include <chrono>
#include <csignal>
#include <cstddef>
#include <cstdio>
#include <cstring>
#include <fstream>
#include <map>
#include <new>
#include <string>
#include <utility>
#include <vector>

namespace {

using Clock = std::chrono::steady_clock;

// A doomed process stands still this long while the others go on, as it might on a busy machine.
constexpr std::chrono::milliseconds hold{40};

struct Fault {
  std::string process;
  int call = -1;
  int nth = 0;
  std::string action;
};

void check(bool good, const char* what) {
  if (good) return;
  dprintf(STDERR_FILENO, "saboteur: %s: %s\n", what, strerror(errno));
  _exit(99);
}

struct Started {
  pid_t pid;
  int listener;
};

// Once the filter is on, the child cannot even send its listener, so the two share descriptors until exec.
Started start(char** command, const Fault& fault) {
  void* memory = mmap(nullptr, sizeof(int), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
  check(memory != MAP_FAILED, "mmap");
  auto& listener = *new (memory) std::atomic<int>(0);
  const auto child = static_cast<pid_t>(syscall(SYS_clone, CLONE_FILES | SIGCHLD, 0, 0, 0, 0));
  check(child >= 0, "clone");
  if (child == 0) {
    if (fault.action == "kill-group") setpgid(0, 0);
    // With a fault to make, the other calls need not wait for us.
    const __u32 others = fault.call < 0 ? SECCOMP_RET_USER_NOTIF : SECCOMP_RET_ALLOW;
    const auto wanted = static_cast<__u32>(fault.call);
    auto program = std::to_array<sock_filter>({BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(seccomp_data, nr)),
                                               BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_execve, 2, 0),
                                               BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, wanted, 1, 0),
                                               BPF_STMT(BPF_RET | BPF_K, others),
                                               BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_USER_NOTIF)});
    const sock_fprog filter{program.size(), program.data()};
    prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0);
    listener = static_cast<int>(
        syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, SECCOMP_FILTER_FLAG_NEW_LISTENER, &filter));
    check(listener > 0, "seccomp");
    execv(command[0], command);
    check(false, command[0]);
  }
  while (listener == 0) sched_yield();
  check(listener > 0, "no listener");
  return {child, listener};
}

class Saboteur {
 public:
  Saboteur(FILE* log, Fault fault, Started command)
      : log_(log), fault_(std::move(fault)), command_(command), places_{{command.pid, "0"}} {}

  // Returns when every process has ended, orphans included.
  void run() {
    sigset_t children;
    sigemptyset(&children);
    sigaddset(&children, SIGCHLD);
    sigprocmask(SIG_BLOCK, &children, nullptr);
    const int deaths = signalfd(-1, &children, SFD_CLOEXEC);
    for (bool left = reap(); left;) {
      std::vector<pollfd> waits{{command_.listener, POLLIN, 0}, {deaths, POLLIN, 0}};
      poll(waits.data(), waits.size(), doomed_ != 0 ? 5 : -1);
      if ((waits[0].revents & POLLIN) != 0) answer();
      if (doomed_ != 0 && Clock::now() >= doomed_at_) {
        kill(std::exchange(doomed_, 0), SIGKILL);
        // The caller may have left the group, and then lives on. One that is killed must get no answer, or it
        // could still make its call.
        if (fault_.action == "kill-group") ioctl(command_.listener, SECCOMP_IOCTL_NOTIF_SEND, &held_);
      }
      signalfd_siginfo death{};
      if (waits[1].revents != 0 && read(deaths, &death, sizeof death) > 0) left = reap();
    }
  }

 private:
  bool reap() {
    int status = 0;
    pid_t ended = 0;
    while ((ended = waitpid(-1, &status, WNOHANG)) > 0) {
      if (ended == command_.pid) {
        fprintf(log_, "status %d\n", WIFEXITED(status) ? WEXITSTATUS(status) : -WTERMSIG(status));
      }
    }
    return ended == 0;
  }

  // Empty for the job's processes.
  std::string& place_of(pid_t pid) {
    if (const auto known = places_.find(pid); known != places_.end()) return known->second;
    std::ifstream status("/proc/" + std::to_string(pid) + "/status");
    for (std::string word; status >> word && word != "PPid:";) continue;
    pid_t parent = 0;
    status >> parent;
    const std::string above = parent > 0 && parent != getpid() ? place_of(parent) : "";
    std::ifstream children("/proc/" + std::to_string(parent) + "/task/" + std::to_string(parent) +
                           "/children");
    for (pid_t child = 0, order = 1; !above.empty() && children >> child; ++order) {
      if (child == pid) return places_[pid] = above + "." + std::to_string(order);
    }
    return places_[pid];
  }

  void answer() {
    seccomp_notif call{};
    if (ioctl(command_.listener, SECCOMP_IOCTL_NOTIF_RECV, &call) != 0) return;
    seccomp_notif_resp reply{.id = call.id, .flags = SECCOMP_USER_NOTIF_FLAG_CONTINUE};
    const auto pid = static_cast<pid_t>(call.pid);
    std::string& place = place_of(pid);
    if (std::exchange(running_, true) && !place.empty()) {
      fprintf(log_, "call %s %d\n", place.c_str(), call.data.nr);
      if (place == fault_.process && call.data.nr == fault_.call && --fault_.nth == 0) {
        fputs("spoiled\n", log_);
        if (fault_.action.starts_with("kill")) {
          doomed_ = fault_.action == "kill" ? pid : -command_.pid;
          doomed_at_ = Clock::now() + hold;
          held_ = reply;
          return;
        }
        reply = {.id = call.id, .error = -std::stoi(fault_.action)};
      } else if (call.data.nr == SYS_execve) {
        place.clear();
      }
    }
    ioctl(command_.listener, SECCOMP_IOCTL_NOTIF_SEND, &reply);
  }

  FILE* log_;
  Fault fault_;
  Started command_;
  std::map<pid_t, std::string> places_;
  bool running_ = false;  // The first call is our own exec.
  pid_t doomed_ = 0;
  Clock::time_point doomed_at_;
  seccomp_notif_resp held_{};
};

}  // namespace

int main(int argc, char** argv) {
  char** const dashes = std::find(argv, argv + argc, std::string("--"));
  errno = EINVAL;
  check((dashes == argv + 2 || dashes == argv + 6) && dashes + 1 < argv + argc, "usage");
  const Fault fault =
      dashes == argv + 6 ? Fault{argv[2], std::stoi(argv[3]), std::stoi(argv[4]), argv[5]} : Fault{};
  check(prctl(PR_SET_CHILD_SUBREAPER, 1) == 0, "prctl");
  FILE* log = fopen(argv[1], "we");
  check(log != nullptr, argv[1]);
  const Started command = start(dashes + 1, fault);
  Saboteur(log, fault, command).run();
  check(fclose(log) == 0, argv[1]);
}
