#include "htcondor/full_slot.hpp"

#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>

#include "cgleash/files.hpp"
#include "launcher/enclosure/ancestry.hpp"
#include "launcher/sys/machine.hpp"

namespace cgleash::htcondor {
namespace {

Bytes room_around(const Ancestors& ancestors) {
  Bytes room = read_machine().value_or(Machine{}).available;
  for (const Ancestor& one : ancestors.all) {
    if (one.level > 0 && one.limit.bytes) room = std::min(room, *one.limit.bytes - one.need);
  }
  return room;
}

[[noreturn]] void take_memory(Bytes size) {
  if (write_file(AT_FDCWD, "/proc/self/oom_score_adj", "1000")) {
    const auto length = static_cast<std::size_t>(size.count);
    void* memory = mmap(nullptr, length, PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    const auto step = static_cast<std::size_t>(page_size().count);
    for (std::size_t at = 0; memory != MAP_FAILED && at < length; at += step) {
      static_cast<volatile char*>(memory)[at] = 1;
    }
  }
  _exit(0);
}

}  // namespace

bool run_slot_out(const SlotCgroup& slot) {
  const Ancestors ancestors = own_ancestry(false).read(Ancestry::Needs::of_all_limited);
  if (!slot.limit || *slot.limit * 2 > room_around(ancestors)) return false;
  const pid_t child = fork();
  if (child == 0) take_memory(*slot.limit + charge_batch());
  int status = 0;
  return child > 0 && waitpid(child, &status, 0) == child && WIFSIGNALED(status) &&
         WTERMSIG(status) == SIGKILL;
}

}  // namespace cgleash::htcondor
