// The cgroups above a job.
#pragma once

#include "launcher/cgroup/v1.hpp"
#include "launcher/cgroup/v2.hpp"

namespace cgleash {

// Null, with errno set, if it cannot be opened.
inline std::unique_ptr<Cgroup> open_cgroup(const Hierarchy& hierarchy, const std::string& name) {
  Fd dir = open_directory(AT_FDCWD, hierarchy.path_of(name));
  if (dir && hierarchy.is_v1()) return std::make_unique<CgroupV1>(name, std::move(dir), hierarchy.read_only);
  return dir ? std::make_unique<CgroupV2>(name, std::move(dir), hierarchy) : nullptr;
}

class Ancestry {
 public:
  Ancestry() = default;  // Where there are no cgroups to read.

  Ancestry(const Hierarchy& hierarchy, const std::string& nearest) : hierarchy_(hierarchy) {
    for (std::string name = nearest; levels_.size() < most_ancestors; name = parent_of(name)) {
      auto cgroup = open_cgroup(hierarchy, name);
      // Another run may just have removed the leaf that we were in.
      if (!cgroup && errno == ENOENT && name == hierarchy.own && name != hierarchy.top) continue;
      if (!cgroup) return;
      const auto limit = cgroup->limit();
      // Only the real root has neither a limit nor, on cgroup v2, events.
      if (name == hierarchy.top) hidden_ = limit || exists(cgroup->dir(), "cgroup.events");
      if (limit) levels_.push_back({std::move(cgroup), *limit});
      if (name == hierarchy.top) return;
    }
  }

  Ancestors read() {
    bool are_new = just_opened_;
    for (auto& [cgroup, limit, counts] : levels_) {
      const Bytes fresh = just_opened_ ? limit : cgroup->limit().value_or(limit);
      are_new = are_new || fresh != limit;
      limit = fresh;
    }
    just_opened_ = false;
    const bool v1 = hierarchy_.is_v1();
    const bool any_limit =
        std::ranges::any_of(levels_, [](const Level& one) { return one.limit < unlimited; });
    Ancestors found{.hidden = hidden_};
    bool kills_launcher = false;
    for (std::size_t i = 0; i < levels_.size(); ++i) {
      auto& [cgroup, limit, counts] = levels_[i];
      // Without a limit, all that such a cgroup counts has happened above it.
      if (v1 && limit >= unlimited) continue;
      Ancestor& one = found.all.emplace_back(Ancestor{i, {cgroup->name(), if_limited(limit)}});
      one.is_launchers = cgroup->name() == hierarchy_.own;
      one.was_full = !v1 || cgroup->was_full(limit);
      if (v1) continue;
      one.throttle = cgroup->read_size("memory.high").value_or(unlimited);
      one.kills_launcher = any_limit && is_within(hierarchy_.own, cgroup->name()) &&
                           cgroup->read_size("memory.oom.group") == Bytes{1};
      // The job's limit is fitted below these, at the start and when one of them changes.
      kills_launcher = kills_launcher || one.kills_launcher;
      if (kills_launcher && are_new && limit < unlimited) one.need = sample(i, false).value_or(Sample{}).need;
    }
    if (!v1 || !hidden_ || levels_.empty()) return found;
    // Cgroup v1 shows the tightest of the limits that cannot be seen.
    const auto& [top, limit, counts] = levels_.back();
    const Bytes tightest{counter(top->read("memory.stat").value_or(""), "hierarchical_memory_limit")};
    if (tightest == Bytes{} || tightest >= limit) return found;
    // Its name is certain only if a single cgroup lies between the top and the root.
    const std::string above = parent_of(top->name());
    const auto name = above != "/" && parent_of(above) == "/" ? std::optional(above) : std::nullopt;
    found.all.push_back({.level = levels_.size() - 1, .limit = {name, tightest}, .is_hidden = true});
    return found;
  }

  // Marks those that hold a cgroup which leads to neither of these two.
  void find_other_cgroups(Ancestors& ancestors, std::string_view job, std::string_view launcher) const {
    bool found = false;
    std::string_view below = job;
    for (Ancestor& one : ancestors.all) {
      const Cgroup& cgroup = *levels_.at(one.level).cgroup;
      const bool launcher_branches_off =
          launcher != cgroup.name() && is_within(launcher, cgroup.name()) && !is_within(launcher, below);
      found = found || cgroup.children() > (launcher_branches_off ? 2 : 1);
      one.holds_other_cgroups = found;
      below = cgroup.name();
    }
  }

  // Adds the ancestors' counts to those of the job's cgroup. A polled job shares the nearest one's kills.
  std::optional<OomCounts> count(std::optional<OomCounts> of_job, bool is_polled) {
    if (!of_job && !is_polled) return std::nullopt;
    OomCounts counts = of_job.value_or(OomCounts{});
    counts.by_notification = hierarchy_.is_v1();
    std::int64_t* below = &counts.own;
    for (std::size_t i = 0; i < levels_.size(); ++i) {
      Level& level = levels_[i];
      if (const auto fresh = level.cgroup->local_counts()) level.counts = fresh;
      const LocalCounts local = level.counts.value_or(LocalCounts{});
      counts.outer_throttles += local.throttles;
      // With no limit, it has no events of its own, and the next count above says as much as its would.
      const bool matters = level.limit < unlimited || (hidden_ && i + 1 == levels_.size());
      if (!local.ooms && matters) counts.is_complete = false;
      if (!local.ooms) continue;
      // Cgroup v1 tells a parent and then its children, and we read children first. So the difference never
      // overstates the child's own events.
      if (hierarchy_.is_v1()) *below = std::max<std::int64_t>(*below - *local.ooms, 0);
      below = &counts.outer.at(i);
      *below = *local.ooms;
    }
    if (!is_polled) return counts;
    const auto nearest = levels_.empty() ? std::nullopt : levels_.front().counts;
    const auto kills = nearest ? nearest->kills : machine_count("oom_kill");
    counts.kills = kills.value_or(0);
    counts.launcher_kills = nearest ? nearest->kills : 0;
    return kills ? std::optional(counts) : std::nullopt;
  }

  std::vector<pollfd> alarms() { return levels_.empty() ? std::vector<pollfd>{} : at(0).alarms(false, {}); }

  std::optional<Sample> sample(std::size_t level, bool with_totals) {
    if (level >= levels_.size()) return std::nullopt;
    if (!with_totals || hierarchy_.is_v1()) return at(level).sample(false);
    const Bytes before = at(level).read_size("memory.current").value_or(Bytes{});
    at(level).local_counts();
    auto sample = at(level).sample(false);
    if (!sample || !sample->totals) return sample;
    sample->totals = {before, at(level).read_size("memory.current").value_or(unlimited)};
    return sample;
  }

  // The limit and the need of each step of srun below that level. On cgroup v2, they are in "user".
  std::vector<std::pair<Bytes, Bytes>> steps(std::size_t level) {
    std::vector<std::pair<Bytes, Bytes>> found;
    for (const std::string& leaf : list_directory(at(level).dir(), ".", Entries::directories)) {
      const std::string name = child_of(at(level).name(), hierarchy_.is_v1() ? leaf : leaf + "/user");
      const bool is_numbered = leaf.starts_with("step_") && to_integer(leaf.substr(5));
      const auto step = is_numbered ? open_cgroup(hierarchy_, name) : nullptr;
      const auto limit = step ? if_limited(step->limit()) : std::nullopt;
      if (limit) found.emplace_back(*limit, step->sample(false).value_or(Sample{}).need);
    }
    return found;
  }

  Cgroup& at(std::size_t level) { return *levels_.at(level).cgroup; }

 private:
  // A reading that fails leaves the last one standing.
  struct Level {
    std::unique_ptr<Cgroup> cgroup;
    Bytes limit;
    std::optional<LocalCounts> counts;
  };

  Hierarchy hierarchy_;
  std::vector<Level> levels_;
  bool hidden_ = true;
  bool just_opened_ = true;
};

// From our own cgroup up. Cgroup v1 tells which limit ran out only if we write to cgroup.event_control.
inline Ancestry own_ancestry(bool may_write) try {
  Hierarchy hierarchy = find_hierarchy();
  if (!may_write) hierarchy.read_only = true;
  return {hierarchy, hierarchy.own};
} catch (const Obstacle&) {
  return {};
}

inline Ancestors own_ancestors() { return own_ancestry(false).read(); }

}  // namespace cgleash
