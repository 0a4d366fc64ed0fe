#include "htcondor/node/callers.hpp"

#include <sys/socket.h>

#include "launcher/poll/proc.hpp"

namespace cgleash::htcondor {
namespace {

// The real one comes first, and the effective one second.
std::optional<std::int64_t> user_of(int pid, std::size_t which) {
  const std::string status = read_small(pid, "status").value_or("");
  const auto ids = split(keyed_text(status, "Uid").value_or(""));
  return ids.size() > which ? to_integer(ids[which]) : std::nullopt;
}

}  // namespace

bool Wrapper::lives() const {
  const auto stat = read_stat(pid);
  return stat && stat->start_tick == start_tick && stat->parent == starter && stat->state != 'Z';
}

std::optional<std::string> slot_of_starter(std::string_view command_line) {
  const auto words = split(command_line, std::string_view("\0", 1));
  if (words.empty() || words.front() != "condor_starter") return std::nullopt;
  // -a gives the ending of its log's name. Where STARTER_LOG_NAME_APPEND changes that, it has -slot-name.
  for (const std::string_view option : {"-slot-name", "-a"}) {
    const auto found = std::ranges::find(words, option);
    if (words.end() - found < 2) continue;
    const bool is_plain =
        printable(found[1]) == found[1] && found[1].find_first_of("\"\\/ :") == std::string::npos;
    return is_plain ? std::optional<std::string>(found[1]) : std::nullopt;
  }
  return std::nullopt;
}

std::optional<Caller> identify(int connection, int startd) {
  constexpr int most_generations = 64;
  ucred peer{};
  socklen_t size = sizeof peer;
  if (getsockopt(connection, SOL_SOCKET, SO_PEERCRED, &peer, &size) != 0 || peer.pid <= 0) {
    return std::nullopt;
  }
  // The caller may have ended, and left its number to another user's process.
  if (user_of(peer.pid, 1) != peer.uid) return std::nullopt;
  int pid = peer.pid;
  auto stat = read_stat(pid);
  for (int generation = 0; stat && stat->parent > 0 && generation < most_generations; ++generation) {
    const int parent = stat->parent;
    auto above = read_stat(parent);
    if (above && above->parent == startd) {
      const auto slot = slot_of_starter(read_of_process(parent, "cmdline"));
      // A startd that is the first process of a container is also the parent of every orphan.
      if (!slot || user_of(parent, 0) != user_of(startd, 0)) return std::nullopt;
      return Caller{{*slot, pid, stat->start_tick, parent}, peer.pid};
    }
    pid = parent;
    stat = std::move(above);
  }
  return std::nullopt;
}

}  // namespace cgleash::htcondor
