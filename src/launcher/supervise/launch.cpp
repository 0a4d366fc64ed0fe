#include "launcher/supervise/launch.hpp"

#include <sys/mman.h>
#include <sys/select.h>
#include <sys/wait.h>

#include "launcher/supervise/front.hpp"
#include "launcher/supervise/supervisor.hpp"
#include "launcher/supervise/terminal.hpp"
#include "launcher/sys/machine.hpp"
#include "launcher/sys/proc.hpp"

namespace cgleash {
namespace {

// Otherwise a file of ours could become standard error, and get our messages.
void reserve_standard_error() {
  if (fcntl(STDERR_FILENO, F_GETFD) >= 0) return;
  Fd placeholder = open_at(AT_FDCWD, "/", O_PATH);
  if (placeholder.get() == STDERR_FILENO) placeholder.release();
  if (placeholder) dup3(placeholder.get(), STDERR_FILENO, O_CLOEXEC);
}

std::vector<int> inherited_descriptors() {
  std::vector<int> fds;
  for (const auto& name : list_directory(AT_FDCWD, "/proc/self/fd")) fds.push_back(std::stoi(name));
  for (int fd = fds.empty() ? 0 : FD_SETSIZE; fd < FD_SETSIZE; ++fd) fds.push_back(fd);
  // All of our own are close-on-exec, and no inherited one can be.
  std::erase_if(fds, [](int fd) { return fd == STDERR_FILENO || fcntl(fd, F_GETFD) != 0; });
  return fds;
}

Run prepare(const Plan& plan) {
  reserve_standard_error();
  const InheritedSignals signals = block_signals(true);  // Opening a file can hang.
  void* memory =
      mmap(nullptr, sizeof(SharedState), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
  if (memory == MAP_FAILED) throw Failure("cannot allocate memory: {}. Check \"ulimit -v\".", reason());
  return {plan, *new (memory) SharedState(plan), signals, inherited_descriptors(), getpid()};
}

// This process becomes the front.
[[noreturn]] void start_supervisor(Run& run, Outputs& outputs) {
  outputs.open_timeline();
  block_all_signals();
  outputs.start_timeline(run.inherited_fds);
  run.signal_queue = open_signal_queue();
  run.leads_shells_job = leads_a_shells_job(run.front);
  auto [from_front, to_supervisor] = make_pipe();
  if (!from_front) throw Failure("cannot make a pipe: {}. Check \"ulimit -n\".", reason());
  // A shell that execs us leaves us its background commands.
  siginfo_t child{};
  const bool has_children = waitid(P_ALL, 0, &child, WEXITED | WNOHANG | WNOWAIT) == 0;
  std::vector<int> other_processes = has_children ? descendants(run.front) : std::vector<int>{};
  adopt_orphans();
  run.shared.address.owner = run.front;

  const pid_t supervisor = fork_or_fail();
  if (supervisor == 0) {
    to_supervisor = Fd();
    supervise(run, outputs, std::move(from_front));
  }
  stand_for_job(run, supervisor, to_supervisor.get());
  end_process(run.shared.ending ? *run.shared.ending : take_over(run, outputs, std::move(other_processes)));
}

}  // namespace

void launch(const Plan& plan, Listener& listener, std::optional<std::string> refusal) {
  Run run = prepare(plan);
  Outputs outputs(run, listener);
  try {
    outputs.open_reports();
    if (!refusal) start_supervisor(run, outputs);
  } catch (const Failure& failure) {
    if (refusal) say(failure.what());
    refusal = refusal.value_or(failure.what());
  }
  block_all_signals();
  end_process(outputs.finish_not_started({refusal.value_or("")}));
}

}  // namespace cgleash
