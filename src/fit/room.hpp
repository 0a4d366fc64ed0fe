// Which runs share a budget, and how large it is.
#pragma once

#include "fit/rules.hpp"
#include "launcher/cgroup/placement.hpp"

namespace cgleash::fit {

class Room {
 public:
  std::string key = nearest_process("cgleash-fit");  // The same for all runs that share it.
  bool is_nested = !key.empty();  // We are part of another run's job, and its limit is our room.

  Room(std::optional<Bytes> given, const Plan& scheduled) : given_(given) {
    // Of equal limits the outermost counts, so that the steps of a Slurm job share one budget.
    const auto tightest = std::ranges::min_element(above_.rbegin(), above_.rend(), {}, &Ancestor::bound);
    const Bytes limit = above_.empty() ? unlimited : tightest->bound();
    struct stat cgroup {};
    if (limit < unlimited) fstat(ancestry_.at(tightest->level).dir(), &cgroup);
    key += fmt::format(" {} {} {} ", CGLEASH_VERSION, given.value_or(Bytes{}).count, cgroup.st_ino);
    const char* variable = getenv("CGLEASH_MEMORY_BYTES");
    const Bytes polled = parse_limit_file(variable != nullptr ? variable : "").value_or(unlimited);
    stated_ = std::min({polled, scheduled.requested.value_or(unlimited), limit});
    if (stated_ < limit) key += fmt::format("{} {} ", stated_.count, scheduled.job.id.value_or(""));
    if (stated_ < limit && stated_ == polled) key += nearest_process("cgleash");
  }

  // What it would be if none of these jobs ran. A sixteenth is kept for their callers and for an overshoot.
  Bytes measure(const Claims& claims) {
    if (given_ && !is_nested) return *given_;
    const Bytes held = of_running(claims, &Claim::need);
    Bytes spare = std::min(stated_, machine_memory()) - mebibytes(std::ssize(claims));  // 1 MiB for each run.
    if (const auto machine = read_machine()) spare = std::min(spare, machine->available + held);
    for (const Ancestor& one : above_) {
      const bool counts = !is_nested && one.bound() < unlimited;
      const auto used = counts ? ancestry_.sample(one.level, false) : std::nullopt;
      if (used) spare = std::min(spare, one.bound() - used->need + held);
    }
    const Bytes size = mebibytes(std::max<std::int64_t>(whole_mebibytes(spare - spare / 16), 1));
    return std::min(size, given_.value_or(unlimited));
  }

 private:
  // Of those above us with this name: its PID and start, or nothing. A job can clear variables, but not this.
  static std::string nearest_process(std::string_view name) {
    for (int pid = getppid(); pid > 0;) {
      const ProcessStat process = read_stat(pid).value_or(ProcessStat{});
      if (process.name == name) return fmt::format("{} {}", pid, process.start_tick);
      pid = process.parent;
    }
    return "";
  }

  std::optional<Bytes> given_;
  Ancestry ancestry_ = own_ancestry(false);
  std::vector<Ancestor> above_ = ancestry_.read().all;
  Bytes stated_;  // The tightest limit, with those that only a variable shows.
};

}  // namespace cgleash::fit
