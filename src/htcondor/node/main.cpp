// condor-node: the startd's cron job that hears from the wrappers. It runs as HTCondor's user, outside every
// slot.
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/signalfd.h>
#include <sys/stat.h>

#include "htcondor/node/slots.hpp"
#include "launcher/run/processes.hpp"

namespace cgleash::htcondor {
namespace {

// Any user may connect: jobs run as many.
Fd listen_at(const std::string& path) {
  const SocketAddress own(path);
  Fd listener(socket(AF_UNIX, SOCK_SEQPACKET | SOCK_NONBLOCK | SOCK_CLOEXEC, 0));
  if (struct stat old{}; lstat(path.c_str(), &old) == 0 && S_ISSOCK(old.st_mode)) unlink(path.c_str());
  const mode_t mask = umask(0);
  const bool is_bound = bind(listener.get(), own.get(), sizeof own.address) == 0;
  umask(mask);
  if (is_bound && listen(listener.get(), SOMAXCONN) == 0) return listener;
  throw Failure("cannot listen at {}: {}. Let HTCondor's user write that folder.", in_quotes(path), reason());
}

Fd signals_to_end() {
  sigset_t signals = only(SIGTERM);
  sigaddset(&signals, SIGINT);
  sigprocmask(SIG_BLOCK, &signals, nullptr);
  return Fd(signalfd(-1, &signals, SFD_CLOEXEC));
}

// Each slot has a connection. And the node is needed most when the machine has no page to spare for its code.
void prepare_for_a_full_node() {
  if (rlimit files{}; getrlimit(RLIMIT_NOFILE, &files) == 0) {
    files.rlim_cur = files.rlim_max;
    setrlimit(RLIMIT_NOFILE, &files);
  }
  mlockall(MCL_CURRENT);
}

void serve(const std::string& socket_path, const std::string& folder) {
  constexpr Seconds tick{1};
  const int startd = getppid();
  const Fd signals = signals_to_end();
  const Fd listener = listen_at(socket_path);
  Slots slots(startd, folder);
  prepare_for_a_full_node();
  for (Seconds next_tick = now(); getppid() == startd;) {
    std::vector<pollfd> waiting = slots.connections();
    const std::size_t connections = waiting.size();
    waiting.push_back({listener.get(), POLLIN, 0});
    waiting.push_back({signals.get(), POLLIN, 0});
    const Seconds wait = std::max(next_tick - now(), Seconds{});
    poll(waiting.data(), waiting.size(), static_cast<int>(std::ceil(wait.count() * 1000)));
    for (std::size_t i = 0; i < connections; ++i) {
      if (waiting[i].revents != 0) slots.closed(waiting[i].fd);
    }
    if (waiting.back().revents != 0) break;
    if (waiting[connections].revents != 0) {
      slots.take(Fd(accept4(listener.get(), nullptr, nullptr, SOCK_CLOEXEC)));
    }
    if (now() < next_tick) continue;
    next_tick = now() + tick;
    print(slots.tick());
  }
  // After the startd's death, a new one may have put its own socket there.
  if (getppid() != startd) return;
  unlink(socket_path.c_str());
  print(slots.last_tick());
}

}  // namespace
}  // namespace cgleash::htcondor

int main(int argc, char** argv) {
  using namespace cgleash;
  try {
    refuse_setuid();
    if (argc != 3) {
      throw Failure(
          "condor-node takes a socket and a folder, and is run by the startd. See cgleash-condor(8).");
    }
    htcondor::serve(argv[1], argv[2]);
    return 0;
  } catch (const std::exception& error) {
    say(error.what());
    return status_failure;
  }
}
