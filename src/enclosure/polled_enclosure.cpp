// The process tree below this process, where there is no cgroup to put it in.
#include <unistd.h>

#include "enclosure/enclosure.hpp"
#include "enclosure/process_table.hpp"
#include "sys/machine.hpp"

namespace cgleash {
namespace {

class PolledEnclosure final : public Enclosure {
 public:
  PolledEnclosure(const Plan& plan, std::vector<int> other_processes)
      : other_processes_(std::move(other_processes)) {
    // Only a batch job's cgroups are ours to write to, and not under "poll" or "off".
    ancestry = own_ancestry(plan.in_batch && plan.enforce == Enforce::automatic);
    if (!proc_is_ours()) {
      warnings.push_back(
          {"No limit is applied and nothing is measured: /proc is missing, or belongs to another "
           "PID namespace. Mount it, as \"unshare --mount-proc\" does."});
      return;
    }
    if (plan.enforce == Enforce::off) return;
    enforcement = Enforcement::poll;
    if (plan.protect) warnings.push_back({"--protect is not applied: it needs cgroup v2."});
    if (plan.stall_timeout) warnings.push_back({"--stall-timeout is not applied: it needs a cgroup."});
    if (plan.hard && plan.swap && (plan.swap > Bytes{} || machine_swap() > Bytes{})) {
      warnings.push_back(
          {"Swap is not limited without a cgroup: swapped pages count toward the memory limit.",
           plan.swap > Bytes{}});
    }
  }

  JobLimits set_limits(const JobLimits& limits) override {
    hard_ = limits.hard;
    return limits;
  }
  std::optional<Bytes> change_limits(const JobLimits& /*changed*/) override { return hard_; }
  pid_t fork_job(Entry /*entry*/) override { return fork_or_fail(); }

  // The job shares its cgroup with others, so a kill counted here need not be the job's.
  std::optional<OomCounts> count_ooms() override {
    OomCounts counts;
    const auto in_our_cgroup = ancestry.count(counts);
    const std::string machine = in_our_cgroup ? "" : read_file(AT_FDCWD, "/proc/vmstat").value_or("");
    if (!in_our_cgroup && !keyed_text(machine, "oom_kill")) return std::nullopt;
    counts.own = 0;
    counts.kills = in_our_cgroup.value_or(counter(machine, "oom_kill"));
    counts.launcher_kills = in_our_cgroup.value_or(0);
    return counts;
  }

  // Walking the tree costs more than measuring it. It holds nothing new unless the kernel gave out a PID,
  // which /proc/loadavg shows. A container may fake that file, and a walk can miss a process that is being
  // handed to a new parent, so the list is never trusted for long.
  std::optional<Sample> sample() override {
    constexpr std::size_t few_processes = 8;
    constexpr Seconds longest_trust{5};
    if (!proc_is_ours()) return std::nullopt;
    const std::string load = read_record(AT_FDCWD, "/proc/loadavg").value_or("");
    const std::string last_pid = load.substr(load.rfind(' ') + 1);
    const bool changed = std::exchange(last_pid_, last_pid) != last_pid || last_pid.empty();
    const bool changed_before = std::exchange(changed_, changed);
    if (changed || changed_before || pids_.size() < few_processes || now() > walked_at_ + longest_trust) {
      pids_ = processes();
      walked_at_ = now();
    }
    return table_.measure(pids_, hard_);
  }

  std::vector<int> processes() override {
    auto pids = descendants(getpid());
    for (const int other : other_processes_) {
      std::erase(pids, other);
      for (const int pid : descendants(other)) std::erase(pids, pid);
    }
    return pids;
  }

  void kill_all(KillJob /*how*/) override {
    kill_processes([this] { return processes(); });
  }

 private:
  std::vector<int> other_processes_;
  std::optional<Bytes> hard_;
  ProcessTable table_{{}};
  std::vector<int> pids_;
  std::string last_pid_;
  bool changed_ = true;
  Seconds walked_at_{};
};

}  // namespace

std::unique_ptr<Enclosure> make_polled_enclosure(const Plan& plan, std::vector<int> other_processes) {
  return std::make_unique<PolledEnclosure>(plan, std::move(other_processes));
}

}  // namespace cgleash
