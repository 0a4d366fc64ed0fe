#include "htcondor/node/counters.hpp"

#include "launcher/poll/proc.hpp"
#include "launcher/system/statistics.hpp"

namespace cgleash::htcondor {

void Counters::Count::take(std::optional<std::int64_t> fresh, Seconds at) {
  if (value && fresh && *fresh > *value) rose_at = at;
  value = fresh;
}

bool Counters::Count::has_just_risen(Seconds at) const {
  constexpr Seconds time_to_die{5};  // On a node that is out of memory, a killed process can be slow to end.
  return rose_at && at - *rose_at <= time_to_die;
}

Counters::Counters() {
  try {
    if (const Hierarchy found = find_hierarchy(); !found.is_v1()) hierarchy_ = found;
  } catch (const Obstacle&) {
    // With no cgroups to read, every death is of unknown cause.
  }
}

std::optional<std::string> Counters::file(const std::string& cgroup, std::string_view name) const {
  if (!hierarchy_) return std::nullopt;
  return read_record(AT_FDCWD, fmt::format("{}/{}", hierarchy_->path_of(cgroup), name));
}

OuterLimit Counters::limit_of(const std::string& cgroup) const {
  return {cgroup, if_limited(parse_limit_file(file(cgroup, "memory.max").value_or("")))};
}

void Counters::read(const std::string& name, Shared& shared, Seconds at) const {
  const auto own = file(name, "memory.events.local");
  const auto all = file(name, "memory.events");
  if (!own || !all) {
    shared = {};  // The root has neither, and a cgroup that is made again starts from 0.
    return;
  }
  shared.full.take(counter(*own, "oom"), at);
  shared.full_below.take(counter(*all, "oom") - counter(*own, "oom"), at);
  shared.kills.take(counter(*all, "oom_kill"), at);
}

std::optional<SlotPlace> Counters::follow(int pid) {
  const auto member = own_membership(read_of_process(pid, "cgroup"), "memory");
  if (!hierarchy_ || !member || !is_within(member->own, hierarchy_->top)) return std::nullopt;
  std::optional<SlotPlace> place;
  for (std::string name = member->own; !is_within(hierarchy_->own, name); name = parent_of(name)) {
    if (trim(file(name, "memory.oom.group").value_or("")) == "1") place = {member->own, name};
  }
  for (std::string name = place ? place->slot : hierarchy_->top; name != hierarchy_->top;) {
    name = parent_of(name);
    read(name, shared_[name], now());
  }
  return place;
}

void Counters::read_shared(Seconds at) {
  for (auto& [name, shared] : shared_) read(name, shared, at);
  std::erase_if(shared_, [](const auto& entry) { return !entry.second.full.value; });
}

Traces Counters::traces(const SlotPlace& place, Seconds at) {
  Traces found;
  const OuterLimit slot_limit = limit_of(place.slot);
  const auto of_wrapper = file(place.wrapper, "memory.events.local");
  // It is read last, so if it is there, the other two were.
  const auto of_slot = file(place.slot, "memory.events.local");
  if (of_wrapper && of_slot) found.wrapper_killed = counter(*of_wrapper, "oom_kill") > 0;
  if (of_slot && counter(*of_slot, "oom") > 0) found.full_slot = slot_limit;

  read_shared(at);
  const Shared& nearest = shared_[parent_of(place.slot)];
  found.any_kill = nearest.kills.has_just_risen(at);
  found.any_full_below = nearest.full_below.has_just_risen(at);
  const std::string top = hierarchy_ ? hierarchy_->top : "/";
  for (std::string name = place.slot; name != top && !found.full_above;) {
    name = parent_of(name);
    if (shared_[name].full.has_just_risen(at)) found.full_above = limit_of(name);
  }
  found.limits_hidden = file(top, "cgroup.events").has_value();  // The real root has none.
  return found;
}

}  // namespace cgleash::htcondor
