// The cgroup that is made for one run, on either version.
#pragma once

#include "launcher/cgroup/pids.hpp"

namespace cgleash {

class JobCgroup {
 public:
  Ancestry ancestry;
  std::unique_ptr<Cgroup> job;
  std::optional<Pids> pids;

  // Makes the cgroup, or opens the one that a killed supervisor had made. Throws an Obstacle.
  static std::unique_ptr<JobCgroup> open(const Plan& plan, CgroupAddress& address) {
    const std::string left = address.name();
    Hierarchy hierarchy = find_hierarchy();
    const std::string parent = left.empty() ? choose_parent(hierarchy, plan) : parent_of(left);
    auto one = std::make_unique<JobCgroup>(plan, hierarchy, parent);
    one->job = left.empty() ? one->parent_.make_child(address, plan.processes.has_value())
                            : open_cgroup(hierarchy, left);
    if (!one->job) throw one->parent_.refused("cannot open the job's cgroup", errno);
    one->launcher_ =
        open_cgroup(hierarchy, address.among_callers ? child_of(parent, callers_leaf) : hierarchy.own);
    if (one->parent_.gives_pids) one->pids.emplace(hierarchy, *one->job);
    try {
      if (!one->pids && plan.processes) one->pids.emplace(parent, address.owner);
    } catch (const Obstacle&) {
      // The job's processes are then counted by polling.
    }
    return one;
  }

  JobCgroup(const Plan& plan, const Hierarchy& hierarchy, const std::string& parent)
      : ancestry(hierarchy, parent), plan_(plan), hierarchy_(hierarchy), parent_(hierarchy, parent) {}
  ~JobCgroup() { remove({}, false); }

  [[nodiscard]] Enforcement version() const { return hierarchy_.version; }
  [[nodiscard]] bool limits_processes() const { return pids && pids->is_limited; }

  // Before the job starts. Returns what is then in force, or throws an Obstacle.
  JobLimits set_limits(const JobLimits& limits, const Ancestors& ancestors, std::vector<Warning>& warnings) {
    JobLimits read_back{.soft = limits.soft, .borrow = limits.borrow, .brake = limits.brake};
    auto& [hard, soft, swap, protect, borrow, brake] = read_back;
    for (const LimitFile& file : job->files_for(limits, plan_.ends_at_a_kill() && !plan_.is_slurm_task)) {
      const auto text = job->write(file.name, file.value) ? setting(file.name) : std::nullopt;
      if (!text && !file.required && errno == ENOENT) continue;
      if (!text) throw parent_.refused("cannot set " + file.name, errno);
      written_[file.name] = {file, *text};
      if (file.limit != nullptr) read_back.*file.limit = parse_limit_file(*text);
    }
    if (limits.hard && !if_limited(hard)) throw parent_.refused("the limit did not read back", EIO);
    if (hierarchy_.is_v1() && hard && if_limited(swap)) *swap = *swap - *hard;  // Its file has the sum.
    // Where Slurm's limit runs out first, a copy of it would only make an older Java shrink its heap.
    const Ancestor* above = plan_.is_slurm_task && !hierarchy_.is_v1() ? ancestors.tightest() : nullptr;
    if (above != nullptr && above->limit.bytes <= hard) change_limits({.hard = unlimited});
    if (plan_.processes && pids) pids->set_limit(*plan_.processes);
    const auto warn = [&](bool applies, std::string text) {
      if (applies) warnings.push_back({std::move(text)});
    };
    warn(plan_.processes && !limits_processes(),
         "--processes is enforced by polling: the pids controller is not delegated here.");
    if (if_limited(limits.swap) && !if_limited(swap) && machine_swap() > Bytes{}) {
      const bool needs_limit = !hard && exists(job->dir(), "memory.memsw.limit_in_bytes");
      warn(needs_limit, "Swap is not limited: on cgroup v1 that needs --memory.");
      warn(!needs_limit,
           "Swap cannot be limited, because this kernel does not account for it, so the job "
           "may swap instead of being killed. Boot with swapaccount=1, or turn swap off.");
    }
    warn(limits.protect && !protect, "--protect is not applied: it needs cgroup v2.");
    warn(plan_.user && owner_of(hierarchy_, parent_.name()) == plan_.user->uid,
         "The job's user owns " + parent_.name() + ", so the job could leave its cgroup.");
    return {hard, if_limited(soft), if_limited(swap), protect >= unlimited ? hard : protect, borrow, brake};
  }

  // Changes those that are given.
  void change_limits(const JobLimits& changed) {
    // Cgroup v1 refuses a limit above the one on memory and swap together, so raising both takes two rounds.
    for (int round = 0; round < (changed.hard && hierarchy_.is_v1() ? 2 : 1); ++round) {
      for (const LimitFile& file : job->files_for(changed, false)) {
        // The brake is the one limit that may not have been set at the start.
        if (!written_.contains(file.name) && file.limit != &JobLimits::brake) continue;
        // If the write fails, the next look sees a difference, and it is tried again.
        written_[file.name] = {file, rewrite(file) ? setting(file.name).value_or("") : file.value};
      }
    }
  }

  std::vector<LimitChange> changed_limits() {
    std::vector<LimitChange> changes;
    for (const auto& [name, written] : written_) {
      const auto found = setting(name);
      // The files go when somebody takes the controller away.
      if (found ? found == written.read_back : errno != ENODEV) continue;
      changes.push_back(
          {name, written.read_back, found.value_or("nothing"), written.file.limit == &JobLimits::hard});
    }
    return changes;
  }

  LimitChange restore(LimitChange change) {
    change.error = job->write(change.file, written_.at(change.file).file.value) ? 0 : errno;
    return change;
  }

  // As fork(), but throws a Failure, or an Obstacle if the child cannot be put in the cgroup. The child is
  // only sure to be in it once this has returned in the parent. Cgroup v1, old kernels and seccomp filters
  // that forbid clone3 cannot have it born there.
  pid_t fork_job(bool born_there) {
    const pid_t cloned = born_there ? fork_into(job->dir()) : -1;
    const pid_t child = cloned >= 0 ? cloned : fork_or_fail();
    if (child == 0) return child;
    const bool is_in = cloned > 0 || write_file(job->dir(), "cgroup.procs", std::to_string(child));
    if (is_in && (!pids || pids->admit(child))) return child;
    const int error = errno;
    kill_and_reap(child);
    if (!is_in && error == EACCES) {
      throw obstacle_in(parent_.name(), "this user may not move a process there from " + hierarchy_.own,
                        "Start cgleash from a cgroup within the delegated one.");
    }
    throw parent_.refused(
        is_in ? "cannot move a process into its pids cgroup" : "cannot move a process into it", error);
  }

  // Housekeeping that need not delay the job's start.
  void job_started() {
    // Its files are opened while there is room for that.
    if (hierarchy_.is_v1()) {
      job->sample(false);
    } else {
      for (const char* file : {"memory.stat", "memory.peak", "cpu.stat"}) job->descriptor(file);
    }
    parent_.sweep(leaf_of(job->name()));
  }

  std::optional<OomCounts> counts() {
    auto counts = job->job_counts();
    if (counts && launcher_) counts->launcher_kills = launcher_->local_counts().value_or(LocalCounts{}).kills;
    return ancestry.count(counts, false);
  }

  Ancestors ancestors() {
    Ancestors all = ancestry.read();
    if (!plan_.borrows()) return all;
    ancestry.find_other_cgroups(all, job->name(), launcher_ ? launcher_->name() : hierarchy_.own);
    return all;
  }

  // Launchers tell each other of their loans by an attribute on the job's cgroup, which anyone can read and
  // which goes with the cgroup. It reads as in "warned 1073741824": the state, and the job's own limit. A
  // kernel before 5.7 has no such attributes, so there more may be recalled than need be.
  void show_loan(LoanState state, Bytes limit) {
    const auto text = fmt::format("{} {}", loan_states.at(static_cast<std::size_t>(state)), limit.count);
    fsetxattr(job->dir(), loan_attribute, text.data(), text.size(), 0);
  }

  // All that can be seen, but for this job.
  std::vector<Borrower> borrowers() {
    std::vector<Borrower> found;
    for (std::vector<std::string> left{hierarchy_.top}; !left.empty();) {
      const std::string parent = std::move(left.back());
      left.pop_back();
      for (const auto& leaf : list_directory(AT_FDCWD, hierarchy_.path_of(parent), Entries::directories)) {
        const std::string name = child_of(parent, leaf);
        // A borrower inside a borrower is part of that one's need.
        const auto borrower = leaf.starts_with(run_prefix) && !is_within(job->name(), name)
                                  ? read_borrower(name)
                                  : std::nullopt;
        if (borrower) found.push_back(*borrower);
        if (!borrower && name != job->name()) left.push_back(name);
      }
    }
    return found;
  }

  // Removes what was made. False if processes remain in it for this long.
  bool remove(Seconds patience, bool spares_processes) {
    if (std::exchange(is_removed_, true)) return true;
    const bool is_gone = !job || parent_.remove_child(*job, patience, spares_processes);
    if (pids) pids->remove(is_gone ? patience : Seconds{}, spares_processes);
    if (!is_gone || !parent_.is_split()) return is_gone;
    // Under a low "ulimit -n", merging needs their descriptors.
    job = nullptr;
    launcher_ = nullptr;
    ancestry = {};
    parent_.merge();
    return true;
  }

 private:
  static constexpr const char* loan_attribute = "user.cgleash.loan";
  static constexpr std::array<std::string_view, 4> loan_states{"none", "borrowing", "warned", "ending"};

  struct Written {
    LimitFile file;
    std::string read_back;
  };

  std::optional<Borrower> read_borrower(const std::string& name) {
    std::array<char, 64> text{};
    const auto size = getxattr(hierarchy_.path_of(name).c_str(), loan_attribute, text.data(), text.size());
    const auto words = split({text.data(), size > 0 ? static_cast<std::size_t>(size) : 0});
    if (words.size() < 2) return std::nullopt;
    const auto state = value_named<LoanState>(words[0], loan_states).value_or(LoanState::none);
    const Bytes limit = parse_limit_file(words[1]).value_or(Bytes{-1});
    const auto cgroup =
        state != LoanState::none && limit >= Bytes{} ? open_cgroup(hierarchy_, name) : nullptr;
    const auto sample = cgroup ? cgroup->sample(false) : std::nullopt;
    return sample ? std::optional(Borrower{name, state, limit, sample->need}) : std::nullopt;
  }

  // A write to memory.high takes effect at once, but returns only when the job fits under it, and that can
  // take a slow disk minutes. So a child does it, and is killed as soon as the value reads back.
  bool rewrite(const LimitFile& file) {
    const bool would_wait =
        file.limit == &JobLimits::brake && job->read_size("memory.current") > parse_limit_file(file.value);
    const pid_t child = would_wait ? fork() : -1;
    if (child < 0) return job->write(file.name, file.value);
    if (child == 0) _exit(job->write(file.name, file.value) ? 0 : 1);
    retry_for(Seconds(1), [&] { return setting(file.name) == file.value; });
    kill_and_reap(child);
    return true;
  }

  // Only the first line, because memory.oom_control has counters below its setting.
  std::optional<std::string> setting(const std::string& file) {
    const auto text = job->read(file);
    return text ? std::optional(text->substr(0, text->find('\n'))) : std::nullopt;
  }

  const Plan& plan_;
  Hierarchy hierarchy_;
  Parent parent_;
  std::unique_ptr<Cgroup> launcher_;
  std::map<std::string, Written> written_;
  bool is_removed_ = false;
};

}  // namespace cgleash
