#include "launcher/enclosure/ancestry.hpp"

namespace cgleash {

Ancestry::Ancestry(const Hierarchy& hierarchy, const std::string& nearest) : launchers_(hierarchy.own) {
  for (std::string name = nearest; levels_.size() < most_ancestors; name = parent_of(name)) {
    auto cgroup = open_cgroup(hierarchy, name);
    if (!cgroup) return;
    const auto limit = cgroup->limit();
    // Only the real root has neither a limit nor, on cgroup v2, events.
    if (name == hierarchy.top) hidden_ = limit || exists(cgroup->dir(), "cgroup.events");
    if (limit) levels_.push_back({std::move(cgroup), is_within(hierarchy.own, name), *limit});
    if (name == hierarchy.top) return;
  }
}

Ancestors Ancestry::read(Needs needs) {
  if (!std::exchange(just_opened_, false)) {
    for (Level& level : levels_) level.limit = level.cgroup->limit().value_or(level.limit);
  }
  const bool any_limit = std::ranges::any_of(levels_, [](const Level& one) { return one.limit < unlimited; });
  Ancestors found{.hidden = hidden_};
  bool wants_need = needs == Needs::of_all_limited;
  for (std::size_t i = 0; i < levels_.size(); ++i) {
    auto& [cgroup, holds_launcher, limit, counts] = levels_[i];
    // Without a limit, all that such a cgroup counts has happened above it.
    if (limit >= unlimited && cgroup->hears_ancestors()) continue;
    Ancestor one{.level = i,
                 .limit = {cgroup->name(), if_limited(limit)},
                 .kills_launcher = any_limit && holds_launcher && cgroup->kills_as_group(),
                 .throttle = cgroup->throttle(),
                 .is_launchers = cgroup->name() == launchers_};
    wants_need = wants_need || one.kills_launcher;
    one.was_full = cgroup->may_have_reached(limit);
    const bool may_explain = needs == Needs::to_explain_a_kill && cgroup->hears_ancestors() && one.was_full;
    if ((wants_need || may_explain) && std::min(limit, one.throttle) < unlimited) {
      one.need =
          needs == Needs::of_all_limited ? cgroup->need_now() : cgroup->sample().value_or(Sample{}).need;
    }
    found.all.push_back(std::move(one));
  }
  if (!hidden_ || levels_.empty()) return found;
  if (const auto bytes = levels_.back().cgroup->inherited_limit()) {
    // Its name is certain only if a single cgroup lies between the top and the root.
    const std::string above = parent_of(levels_.back().cgroup->name());
    const bool certain = above != "/" && parent_of(above) == "/";
    found.all.push_back({levels_.size() - 1, {certain ? std::optional(above) : std::nullopt, bytes}});
  }
  return found;
}

void Ancestry::find_other_cgroups(Ancestors& ancestors, std::string_view job,
                                  std::string_view launcher) const {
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

std::optional<std::int64_t> Ancestry::count(OomCounts& counts) {
  std::int64_t* below = &counts.own;
  for (std::size_t i = 0; i < levels_.size(); ++i) {
    Level& level = levels_[i];
    if (const auto fresh = level.cgroup->local_counts()) level.counts = fresh;
    // With no limit, it has no events of its own, and the next count above says as much as its would.
    if (!level.cgroup->counts_ooms()) {
      counts.by_notification = true;
      counts.mixed_up = counts.mixed_up || level.limit < unlimited || (hidden_ && i + 1 == levels_.size());
      continue;
    }
    const LocalCounts local = level.counts.value_or(LocalCounts{});
    counts.outer.at(i) = local.ooms;
    counts.outer_throttles += local.throttles;
    if (level.cgroup->hears_ancestors()) {
      // The kernel tells a parent before its children, and we read children first. So the difference never
      // overstates the child's own events.
      *below -= local.ooms;
      counts.by_notification = true;
    }
    below = &counts.outer.at(i);
  }
  const auto nearest = levels_.empty() ? std::nullopt : levels_.front().counts;
  return nearest ? std::optional(nearest->kills) : std::nullopt;
}

std::optional<Sample> Ancestry::sample(std::size_t level) {
  return level < levels_.size() ? levels_[level].cgroup->sample() : std::nullopt;
}

Ancestry own_ancestry(bool may_write) {
  try {
    Hierarchy hierarchy = find_hierarchy();
    if (!may_write) hierarchy.read_only = true;
    return {hierarchy, hierarchy.own};
  } catch (const Obstacle&) {
    return {};
  }
}

}  // namespace cgleash
