// A cgroup made for one run, on either version.
#include <unistd.h>

#include <csignal>

#include "launcher/enclosure/borrowers.hpp"
#include "launcher/enclosure/enclosure.hpp"
#include "launcher/enclosure/parent.hpp"
#include "launcher/enclosure/pids.hpp"
#include "launcher/enclosure/placement.hpp"
#include "launcher/enclosure/tree_work.hpp"
#include "launcher/sys/machine.hpp"
#include "launcher/sys/proc.hpp"

namespace cgleash {
namespace {

class CgroupEnclosure final : public Enclosure {
 public:
  CgroupEnclosure(const Plan& plan, const Hierarchy& hierarchy, const std::string& parent)
      : plan_(plan), hierarchy_(hierarchy), parent_(hierarchy, parent) {
    enforcement = hierarchy.version;
    ancestry = Ancestry(hierarchy, parent);
  }

  ~CgroupEnclosure() override { remove({}, Survivors::kill); }

  // With `adopting`, the cgroup is not made but found. False if it is not there.
  bool open(CgroupAddress& address, bool adopting) {
    job_ = adopting ? open_cgroup(hierarchy_, address.name.str())
                    : parent_.make_child(address, plan_.processes.has_value());
    cgroup = address.name.str();
    const std::string callers = child_of(parent_of(cgroup), callers_leaf);
    launcher_ = open_cgroup(hierarchy_, address.among_callers ? callers : hierarchy_.own);
    if (parent_.gives_pids()) pids_ = std::make_unique<Pids>(hierarchy_, *job_);
    if (!pids_ && plan_.processes) pids_ = Pids::make_on_v1(parent_of(cgroup), address.owner);
    return job_ != nullptr;
  }

  JobLimits set_limits(const JobLimits& limits) override {
    limits_ = limits;
    JobLimits read_back{
        .soft = limits.soft, .borrow = limits.borrow, .brake = limits.brake};  // These may have no file.
    auto& [hard, soft, swap, protect, borrow, brake] = read_back;
    for (const LimitFile& file : job_->files_for(limits, plan_.ends_at_a_kill())) {
      const auto text = job_->write(file.name, file.value) ? setting(file) : std::nullopt;
      if (!text && (file.required || errno != ENOENT)) throw refused("cannot set " + file.name, errno);
      if (!text) continue;
      written_.push_back({file, *text});
      if (file.limit != nullptr) read_back.*file.limit = parse_limit_file(*text);
      if (file.includes_hard && hard && swap && swap < unlimited) swap = *swap - *hard;
    }
    if (limits.hard && !if_limited(hard)) throw refused("the limit did not read back", EIO);
    limits_.hard = hard;
    if (plan_.processes && pids_) pids_->set_limit(*plan_.processes);
    if (plan_.processes && !limits_processes()) {
      warnings.push_back({"--processes is enforced by polling: the pids controller is not delegated here."});
    }
    warn_of_gaps(if_limited(swap).has_value(), protect.has_value());
    return {hard, if_limited(soft), if_limited(swap), protect >= unlimited ? hard : protect, borrow, brake};
  }

  std::optional<Bytes> change_limits(const JobLimits& changed) override {
    const auto files = job_->files_for(changed, false);
    // The brake is the one limit that may not have been set at the start.
    for (const LimitFile& file : files) {
      const auto is_same = [&](const Written& one) { return one.file.name == file.name; };
      if (file.limit == &JobLimits::brake && std::ranges::none_of(written_, is_same)) {
        written_.push_back({file});
      }
    }
    // Cgroup v1 refuses a limit above the one on memory and swap together, so raising both takes two rounds.
    for (int round = 0; round < (changed.hard ? 2 : 1); ++round) {
      for (auto& [file, expected] : written_) {
        const auto fresh = std::ranges::find(files, file.name, &LimitFile::name);
        if (fresh == files.end()) continue;
        file = *fresh;
        // If the write fails, the next restore_limits() sees a difference and tries again.
        expected = rewrite(file) ? setting(file).value_or("") : file.value;
      }
    }
    if (changed.hard) limits_.hard = job_->limit();
    return if_limited(limits_.hard);
  }

  std::vector<LimitChange> restore_limits() override {
    std::vector<LimitChange> changes;
    for (const auto& [file, expected] : written_) {
      const std::string found = setting(file).value_or("nothing");
      if (found == expected) continue;
      const bool is_hard = file.limit == &JobLimits::hard;
      const bool restored = job_->write(file.name, file.value);
      const bool outgrown = is_hard && !restored && errno == EBUSY;
      changes.push_back({fmt::format("{} was changed from {} to {}, and {}.", file.name, expected, found,
                                     restored ? "has been restored" : "could not be restored"),
                         is_hard && to_integer(found) && to_integer(found) < to_integer(expected), outgrown});
    }
    return changes;
  }

  [[nodiscard]] bool limits_processes() const override { return pids_ && pids_->is_limited(); }

  pid_t fork_job(Entry entry) override {
    const pid_t child = fork_into_cgroup(entry);
    if (child == 0 || !pids_ || pids_->admit(child)) return child;
    const int error = errno;
    kill_and_reap(child);
    throw refused("cannot move a process into its pids cgroup", error);
  }

  void job_started() override {
    job_->prepare_to_sample();
    parent_.sweep(leaf_of(cgroup));
  }

  std::vector<pollfd> alarms() override {
    auto all = job_->alarms(limits_.soft);
    if (pids_) all.push_back(pids_->alarm());
    return all;
  }

  std::optional<Sample> sample() override {
    auto sample = job_->sample();
    if (!sample || plan_.swap == Bytes{}) return sample;
    sample->swapped = job_->swapped();
    sample->need += sample->swapped;
    return sample;
  }

  std::map<int, ProcessStatus> statuses() override {
    std::map<int, ProcessStatus> all;
    for (const int pid : proc_is_ours() ? processes() : std::vector<int>{}) {
      if (auto status = read_status(pid)) all.emplace(pid, std::move(*status));
    }
    return all;
  }

  // What the cgroup does not count is read from the processes.
  Work work(bool job_is_gone) override {
    const auto cpu = job_->cpu_time();
    const auto tasks = pids_ ? pids_->count(job_is_gone) : std::nullopt;
    Work work;
    if (job_is_gone) {
      work = tree_work_.measure({});
    } else if ((!cpu || !tasks || plan_.wants_io_over_time()) && proc_is_ours()) {
      tree_.update();
      work = tree_work_.measure(tree_.members());
    }
    work.cpu = cpu;
    if (tasks) work.tasks = tasks;
    return work;
  }

  Spare spare(bool with_borrowers) override {
    Spare seen;
    if (with_borrowers) seen.borrowers = find_borrowers(hierarchy_, cgroup);
    seen.ancestors = ancestry.read(Ancestry::Needs::of_all_limited);
    ancestry.find_other_cgroups(seen.ancestors, cgroup, launcher_ ? launcher_->name() : hierarchy_.own);
    seen.machine = read_machine();
    seen.sample = sample();
    return seen;
  }

  void show_loan(Bytes limit, LoanState state) override { mark_borrower(*job_, limit, state); }
  Seconds user_cpu() override { return job_->user_cpu(); }
  std::vector<int> processes() override { return job_->processes(); }

  void kill_all(KillJob how) override {
    if (pids_) pids_->forbid_more();
    job_->kill_all(how);
  }

  std::optional<OomCounts> count_ooms() override {
    auto counts = job_->job_counts();
    if (!counts) return std::nullopt;
    if (launcher_) counts->launcher_kills = launcher_->local_counts().value_or(LocalCounts{}).kills;
    ancestry.count(*counts);
    return counts;
  }

  bool remove(Seconds patience, Survivors survivors) override {
    if (std::exchange(removed_, true)) return true;
    const bool is_gone = !job_ || parent_.remove_child(*job_, patience, survivors);
    if (const auto pids = std::move(pids_)) pids->remove(is_gone ? patience : Seconds{}, survivors);
    if (!is_gone) return false;
    if (!parent_.is_split()) return true;
    // Under a low "ulimit -n", merging needs their descriptors.
    job_ = nullptr;
    launcher_ = nullptr;
    ancestry = {};
    parent_.merge();
    return true;
  }

 private:
  struct Written {
    LimitFile file;
    std::string expected;
  };

  pid_t fork_into_cgroup(Entry entry) {
    const pid_t cloned = entry == Entry::at_birth ? fork_into(job_->dir()) : -1;
    if (cloned >= 0) return cloned;
    // For cgroup v1, old kernels, and seccomp filters that forbid clone3.
    const pid_t child = fork_or_fail();
    if (child == 0 || write_file(job_->dir(), "cgroup.procs", std::to_string(child))) return child;
    const int error = errno;
    kill_and_reap(child);
    if (error != EACCES) throw refused("cannot move a process into it", error);
    throw obstacle_in(parent_of(cgroup), "this user may not move a process there from " + hierarchy_.own,
                      "Start cgleash from a cgroup within the delegated one.");
  }

  // A write to memory.high takes effect at once, but returns only when the job fits under it, and that can
  // take a slow disk minutes. So a child does it, and is killed as soon as the value reads back.
  bool rewrite(const LimitFile& file) {
    const bool would_wait =
        file.limit == &JobLimits::brake && job_->read_size("memory.current") > parse_limit_file(file.value);
    const pid_t child = would_wait ? fork() : -1;
    if (child < 0) return job_->write(file.name, file.value);
    if (child == 0) _exit(job_->write(file.name, file.value) ? 0 : 1);
    retry_for(Seconds(1), [&] { return setting(file) == file.value; });
    kill_and_reap(child);
    return true;
  }

  // Only the first line, because memory.oom_control has counters below its setting.
  std::optional<std::string> setting(const LimitFile& file) {
    const auto text = job_->read(file.name);
    return text ? std::optional(text->substr(0, text->find('\n'))) : std::nullopt;
  }

  [[nodiscard]] Obstacle refused(std::string_view attempt, int error) const {
    return refusal(hierarchy_, parent_of(cgroup), attempt, error);
  }

  void warn_of_gaps(bool limits_swap, bool protects) {
    if (if_limited(limits_.swap) && !limits_swap && machine_swap() > Bytes{}) {
      warnings.push_back(
          {!limits_.hard && exists(job_->dir(), "memory.memsw.limit_in_bytes")
               ? "Swap is not limited: on cgroup v1 that needs --memory."
               : "Swap cannot be limited, because this kernel does not account for it, so the job "
                 "may swap instead of being killed. Boot with swapaccount=1, or turn swap off."});
    }
    if (limits_.protect && !protects) warnings.push_back({"--protect is not applied: it needs cgroup v2."});
    const std::string parent = parent_of(cgroup);
    if (plan_.user && owner_of(hierarchy_, parent) == plan_.user->uid) {
      warnings.push_back({fmt::format("The job's user owns {}, so the job could leave its cgroup.", parent)});
    }
  }

  const Plan& plan_;
  Hierarchy hierarchy_;
  Parent parent_;
  std::unique_ptr<Cgroup> job_;
  std::unique_ptr<Cgroup> launcher_;
  std::unique_ptr<Pids> pids_;
  ProcessTree tree_{{}, plan_.processes};
  TreeWork tree_work_ = make_tree_work(plan_.wants_io_over_time());
  JobLimits limits_;
  std::vector<Written> written_;
  bool removed_ = false;
};

}  // namespace

std::unique_ptr<Enclosure> make_cgroup_enclosure(const Plan& plan, CgroupAddress& address) {
  Hierarchy hierarchy = find_hierarchy();
  const std::string parent = choose_parent(hierarchy, plan);
  auto enclosure = std::make_unique<CgroupEnclosure>(plan, hierarchy, parent);
  enclosure->open(address, false);
  return enclosure;
}

std::unique_ptr<Enclosure> adopt_cgroup_enclosure(const Plan& plan, CgroupAddress& address) {
  if (address.name.empty()) return nullptr;
  try {
    auto enclosure = std::make_unique<CgroupEnclosure>(plan, find_hierarchy(), parent_of(address.name.str()));
    return enclosure->open(address, true) ? std::move(enclosure) : nullptr;
  } catch (const Obstacle&) {
    return nullptr;
  }
}

}  // namespace cgleash
