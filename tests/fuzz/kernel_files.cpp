// The files of cgroups and of /proc. A job chooses its processes' names, and a container may fake the rest.
#include <algorithm>

#include "cgleash/text.hpp"
#include "launcher/poll/proc.hpp"
#include "launcher/system/statistics.hpp"
#include "target.hpp"

namespace cgleash::fuzz {
namespace {

// Sums and differences of a few of them then cannot overflow.
void require_sane(std::initializer_list<Bytes> sizes) {
  for (const Bytes size : sizes) require(size >= Bytes{} && size <= unlimited * 16, "a size is in range");
}

void try_cgroup_files(std::string_view text) {
  for (const Sample& sample : {parse_sample_v1(text), parse_sample_v2(text)}) {
    require_sane({sample.need, sample.cache.value_or(Bytes{}), sample.mapped, sample.freed, sample.faulted,
                  sample.evicted, sample.refaulted.value_or(Bytes{})});
    require(sample.shared >= Bytes{} && sample.shared <= sample.need, "shared memory is part of the need");
  }
  for (const int pid : parse_pids(text)) require(pid > 0, "no PID stands for a group when it is killed");
  if (!keyed_text(text, "oom")) {
    require(counter(std::string(text) + "\noom_kill 3\noom 5\n", "oom") == 5, "a key matches only itself");
  }
}

void try_process_files(std::string_view text) {
  if (const auto stat = parse_stat(text)) {
    require_sane({stat->resident});
    require(stat->parent >= 0 && stat->faults >= 0 && stat->cpu.user.count() >= 0, "no count is negative");
  }
  const std::string name(text.substr(0, 15));
  const auto named =
      parse_stat("7 (" + name + ") S 6 7 7 0 -1 64 10 0 2 0 0 0 0 0 20 0 1 0 99 8192 3 4096 0 0 0 0\n");
  require(named && named->name == name && named->state == 'S' && named->parent == 6 && named->faults == 12,
          "no name shifts the fields");

  const ProcessStatus status = parse_status(text);
  const ProcessShare share = parse_share(text, status);
  require_sane({status.anonymous, status.shared, status.file, status.high_water});
  require_sane({share.anonymous, share.shared});
}

// /proc/self/cgroup and mountinfo ignore each other's lines, so one text serves as both.
void try_mounts(std::string_view text) {
  const auto found = accepted(parse_hierarchy, text, text, "memory");
  if (!found) return;
  require(found->own.starts_with('/') && is_within(found->own, found->top), "the mount shows our cgroup");
  std::string name = found->own;
  for (std::size_t steps = 0; name != found->top; name = parent_of(name)) {
    require(found->path_of(name).starts_with(found->mount), "a cgroup's path is below the mount");
    require(++steps <= found->own.size(), "the walk up reaches the top");
  }
}

}  // namespace

void try_input(std::string_view input) {
  try_cgroup_files(input);
  try_process_files(input);
  try_mounts(input);
}

}  // namespace cgleash::fuzz
