// A cgroup around the overbooked jobs of a budget, whose limit is that budget. It is named as a run's is, and
// each member holds a shared lock on it, so the launcher clears it away if they are all killed.
#pragma once

#include "fit/ledger.hpp"
#include "launcher/judge/hard_limit.hpp"

namespace cgleash::fit {

class Pool {
 public:
  explicit Pool(Ledger& ledger) : ledger_(ledger), address_(ledger.page->pool) {}

  // Where it is out of reach, the plan stays as it is, and only the runs' looks hold the budget.
  void join(Plan& plan) {
    alone([&](Hierarchy hierarchy) {
      const std::string parent = choose_parent(hierarchy, plan);
      if (!hold(hierarchy, LOCK_SH)) make({hierarchy, parent}, plan);
      // In a login each run gets a scope of its own. It moves on to the pool's, and so keeps that alive.
      const std::string home = parent_of(cgroup_->name());
      const auto is_ours = [](auto& name) { return leaf_of(name).starts_with(run_prefix) && is_unit(name); };
      const bool may_move = is_ours(home) && is_ours(parent) && !left_behind(hierarchy, home);
      const std::string callers = hierarchy.path_of(child_of(home, callers_leaf)) + "/cgroup.procs";
      if (home != parent && !(may_move && write_file(AT_FDCWD, callers, "0"))) return;
      plan.cgroup = hierarchy.path_of(cgroup_->name());
      // A job that outgrows the whole budget must meet its own limit first.
      const Bytes most = cgroup_->limit().value_or(unlimited) - room_for_launcher;
      if (most > room_for_launcher) plan.hard = std::min(plan.hard.value_or(most), most);
    });
  }

  // The last member removes it.
  void leave() {
    alone([&](const Hierarchy& hierarchy) {
      if (cgroup_) flock(cgroup_->dir(), LOCK_UN);
      if (!hold(hierarchy, LOCK_EX)) return;
      Parent parent(hierarchy, parent_of(cgroup_->name()));
      if (parent.remove_child(*cgroup_, Seconds(1), false) && parent.is_split()) parent.merge();
      address_.set("");
    });
  }

 private:
  // The lock's holder may have been stopped, so in the end we go on without it.
  void alone(const std::function<void(Hierarchy)>& step) {
    retry_for(Seconds(20), [this] { return ledger_.lock_byte(Ledger::most_runs); });
    try {
      step(find_hierarchy());
    } catch (const Obstacle&) {
      // The launcher meets it too, and says why.
    }
    ledger_.lock_byte(Ledger::most_runs, F_UNLCK);
  }

  bool hold(const Hierarchy& hierarchy, int how) {
    cgroup_ = address_.size > 0 ? open_cgroup(hierarchy, address_.name()) : nullptr;
    return cgroup_ && flock(cgroup_->dir(), how | LOCK_NB) == 0 && exists(cgroup_->dir(), "cgroup.procs");
  }

  void make(Parent parent, const Plan& plan) {
    address_.owner = getpid();
    cgroup_ = parent.make_child(address_, plan.processes.has_value());
    flock(cgroup_->dir(), LOCK_SH);
    const LimitFile limit = cgroup_->files_for({.hard = ledger_.page->whole}, false).front();
    if (!cgroup_->write(limit.name, limit.value)) throw parent.refused("cannot set " + limit.name, errno);
    parent.sweep(leaf_of(cgroup_->name()));
  }

  Ledger& ledger_;
  CgroupAddress& address_;
  std::unique_ptr<Cgroup> cgroup_;
};

}  // namespace cgleash::fit
