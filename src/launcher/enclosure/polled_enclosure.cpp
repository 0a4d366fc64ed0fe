// The process tree below this process, where there is no cgroup to put it in.
#include <unistd.h>

#include "launcher/enclosure/enclosure.hpp"
#include "launcher/enclosure/process_table.hpp"
#include "launcher/enclosure/surroundings.hpp"
#include "launcher/enclosure/tree_work.hpp"
#include "launcher/sys/machine.hpp"

namespace cgleash {
namespace {

class PolledEnclosure final : public Enclosure {
 public:
  PolledEnclosure(const Plan& plan, std::vector<int> other_processes)
      : plan_(plan),
        tree_(std::move(other_processes), plan.enforce == Enforce::off ? std::nullopt : plan.processes) {
    // Only a batch job's cgroups are ours to write to, and not under "poll" or "off".
    ancestry = own_ancestry(plan.in_batch && plan.enforce == Enforce::automatic);
    if (!proc_is_ours()) {
      warnings.push_back({fmt::format(
          "No limit{} is applied and nothing is measured: /proc is missing, or belongs to another "
          "PID namespace. Mount it, as \"unshare --mount-proc\" does.",
          plan.time ? " but --time" : "")});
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
    surroundings_.emplace(plan_, ancestry);
    return limits;
  }
  std::optional<Bytes> change_limits(const JobLimits& /*changed*/) override { return hard_; }
  pid_t fork_job(Entry /*entry*/) override { return table_.launched = fork_or_fail(); }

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

  std::vector<pollfd> alarms() override { return {ancestry.kill_alarm()}; }

  // While a victim dies, the cgroup is full, and opening a file could make the kernel look for another.
  Victims find_victims(int main) override {
    const auto is_dying = [](const OpenStatus& status) {
      return parse_status(read_record(status.file.get()).value_or("")).being_killed();
    };
    return {main != 0 && (main_.file ? is_dying(main_) : is_being_killed(main)), is_dying(largest_)};
  }

  std::optional<Sample> sample() override {
    if (!proc_is_ours()) return std::nullopt;
    tree_.update();
    if (tree_.is_overrun()) return std::nullopt;
    Sample sample = table_.measure(tree_.members(), hard_);
    if (surroundings_) surroundings_->add_to(sample, table_);
    const auto& rows = table_.rows();
    const auto largest =
        std::ranges::max_element(rows, {}, [](auto& row) { return row.second.status.held(); });
    if (largest != rows.end()) largest_.open(largest->first);
    if (rows.contains(table_.launched)) main_.open(table_.launched);
    return sample;
  }

  std::map<int, ProcessStatus> statuses() override {
    std::map<int, ProcessStatus> all;
    for (const auto& [pid, row] : table_.rows()) {
      ProcessStatus& status = all[pid] = row.status;
      status.of_others = row.not_its_own;
    }
    return all;
  }

  Work work(bool /*job_is_gone*/) override {
    return proc_is_ours() ? work_.measure(tree_.members()) : Work{};
  }

  std::vector<int> processes() override {
    tree_.update();
    return tree_.pids();
  }

  void kill_all(KillJob /*how*/) override {
    kill_processes([this](const VisitProcess& stop) { return tree_.walk(stop); }, processes());
  }

 private:
  struct OpenStatus {
    int pid = 0;
    Fd file;

    void open(int process) {
      if (std::exchange(pid, process) == process) return;
      file = open_at(AT_FDCWD, proc_path(pid, "status"), O_RDONLY);
      read_record(file.get());  // The kernel makes its buffer at the first read.
    }
  };

  const Plan& plan_;
  std::optional<Bytes> hard_;
  ProcessTree tree_;
  ProcessTable table_{
      {.need_around = [this] { return surroundings_ ? surroundings_->read().need : Bytes{}; }}};
  OpenStatus main_;
  OpenStatus largest_;  // The kernel kills that one first.
  TreeWork work_ = make_tree_work(plan_.wants_io_over_time());
  std::optional<Surroundings> surroundings_;
};

}  // namespace

std::unique_ptr<Enclosure> make_polled_enclosure(const Plan& plan, std::vector<int> other_processes) {
  return std::make_unique<PolledEnclosure>(plan, std::move(other_processes));
}

}  // namespace cgleash
