// Whether a run has shown all that its request has to cover. If it has not, its need is only a lower bound,
// and never lowers the request.
#pragma once

#include "launcher/judge/evidence.hpp"

namespace cgleash {

// These have a daemon, a scheduler or another machine start the processes that do the work.
inline void note_client(std::string_view program, Decision& decision) {
  constexpr auto clients = std::to_array<std::string_view>(
      {"srun",        "mpirun", "mpiexec", "orterun", "prterun", "mpirun_rsh", "aprun",  "jsrun",
       "blaunch",     "pbsdsh", "qrsh",    "flux",    "ssh",     "rsh",        "tmux",   "screen",
       "systemd-run", "docker", "podman",  "nerdctl", "kubectl", "bazel",      "sccache"});
  const auto name =
      program.substr(0, program.find_first_of(".:"));  // As in "mpiexec.hydra" and "tmux: client".
  if (std::ranges::count(clients, name) == 0) return;
  decision.note_unseen_work(fmt::format("it ran {}, whose work may be done by other processes", name));
}

// A scheduler may ask for a checkpoint with any signal but these.
constexpr bool may_cut_work_short(int signal) {
  return !stops_for_job_control(signal) && signal != SIGCONT && signal != SIGWINCH && signal != SIGURG &&
         signal != SIGCHLD;
}

// This is what any other client looks like.
inline bool only_waited(const Plan& plan, Bytes need, const WorkFigures& work, Seconds wall) {
  // A client in C holds less than the first, and most in Python less than the second.
  const Bytes next_to_nothing =
      std::clamp(plan.requested.value_or(unlimited) / 16, mebibytes(8), mebibytes(20));
  const Io io = work.io.value_or(Io{});
  // Starting a program from a cold disk reads a few dozen MiB.
  const bool waited_for_disk = io.read + io.written > mebibytes(64);
  return need < next_to_nothing && !waited_for_disk && work.cpu.total() < wall / 2;
}

}  // namespace cgleash
