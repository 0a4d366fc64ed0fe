#include "launcher/judge/coverage.hpp"

#include <fmt/format.h>

#include "cgleash/report.hpp"
#include "cgleash/text.hpp"

namespace cgleash {
namespace {

// These have a daemon, a scheduler or another machine start the processes that do the work.
constexpr auto clients = std::to_array<std::string_view>(
    {"srun",        "mpirun", "mpiexec", "orterun", "prterun", "mpirun_rsh", "aprun",  "jsrun",
     "blaunch",     "pbsdsh", "qrsh",    "flux",    "ssh",     "rsh",        "tmux",   "screen",
     "systemd-run", "docker", "podman",  "nerdctl", "kubectl", "bazel",      "sccache"});

// A scheduler may ask for a checkpoint with any signal but these.
bool may_cut_work_short(int signal) {
  return !stops_for_job_control(signal) && signal != SIGCONT && signal != SIGWINCH && signal != SIGURG &&
         signal != SIGCHLD;
}

}  // namespace

Coverage::Coverage(const Plan& plan, Evidence& evidence) : plan_(plan), evidence_(evidence) {
  if (plan.unseen_work) evidence_.note_unseen_work(*plan.unseen_work);
}

void Coverage::add_program(std::string_view name) {
  name = name.substr(0, name.find_first_of(".:"));  // As in "mpiexec.hydra" and "tmux: client".
  if (std::ranges::count(clients, name) == 0) return;
  evidence_.note_unseen_work(fmt::format("it ran {}, whose work may be done by other processes", name));
}

void Coverage::add(const Processes& processes) {
  for (const Process& process : processes) add_program(process.name.str());
}

void Coverage::add_signal(int signal) {
  if (may_cut_work_short(signal)) signal_ = signal;
}

// This is what any other client looks like.
bool Coverage::only_waited() const {
  // A client in C holds less than the first, and most in Python less than the second.
  const Bytes next_to_nothing =
      std::clamp(plan_.requested.value_or(unlimited) / 16, mebibytes(8), mebibytes(20));
  const Io io = evidence_.io.value_or(Io{});
  // Starting a program from a cold disk reads a few dozen MiB.
  const bool waited_for_disk = io.read + io.written > mebibytes(64);
  return evidence_.need.value_or(unlimited) < next_to_nothing && !waited_for_disk &&
         evidence_.cpu.total() < evidence_.wall.value_or(Seconds{}) / 2;
}

void Coverage::review() {
  // The command itself may have been too brief to be listed.
  const std::string_view command = plan_.command.empty() ? std::string_view() : plan_.command.front();
  add_program(command.substr(command.rfind('/') + 1));
  if (evidence_.exit_code != 0) return;
  if (signal_) {
    evidence_.note_unseen_work(
        fmt::format("it was sent {}, and may have stopped early", signal_name(*signal_)));
  }
  if (!evidence_.need_is_partial && only_waited()) {
    evidence_.note_unseen_work(
        "it mostly waited and held next to nothing, so other processes may have done its work");
  }
}

}  // namespace cgleash
