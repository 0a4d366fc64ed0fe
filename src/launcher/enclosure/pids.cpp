#include "launcher/enclosure/pids.hpp"

namespace cgleash {
namespace {

constexpr const char* local_events = "pids.events.local";

// Nothing for "max", or for a file that is not there.
std::optional<int> number_in(const std::optional<std::string>& text) {
  const auto number = to_integer(text.value_or(""));
  return number ? std::optional(static_cast<int>(*number)) : std::nullopt;
}

}  // namespace

std::unique_ptr<Pids> Pids::make_on_v1(const std::string& parent, int owner) {
  try {
    const Hierarchy hierarchy = find_hierarchy("pids");
    if (hierarchy.version != Enforcement::cgroup_v1) return nullptr;
    const bool has_twin = is_within(parent, hierarchy.own) && exists(AT_FDCWD, hierarchy.path_of(parent));
    Parent second_parent(hierarchy, has_twin ? parent : hierarchy.own);
    CgroupAddress address{owner};
    auto second = second_parent.make_child(address);
    auto pids = std::make_unique<Pids>(hierarchy, *second);
    pids->second_parent_ = std::move(second_parent);
    pids->second_ = std::move(second);
    return pids;
  } catch (const Obstacle&) {
    return nullptr;
  }
}

void Pids::set_limit(int tasks) {
  events_ = cgroup_->read(local_events) ? local_events : "pids.events";
  limited_ = cgroup_->read(events_) && cgroup_->write("pids.max", std::to_string(tasks));
}

bool Pids::admit(int pid) {
  return !second_ || write_file(second_->dir(), "cgroup.procs", std::to_string(pid));
}

void Pids::forbid_more() {
  if (limited_) cgroup_->write("pids.max", "0");
}

// Before Linux 6.11, and on v1, a refusal is counted where the task was asked for, whichever limit refused.
void Pids::count_refusals(Tasks& tasks) {
  tasks.refusals = counter(cgroup_->read(events_).value_or(""), "max");
  for (const auto& path : events_ == local_events ? std::vector<std::string>{} : cgroup_->below()) {
    const auto below = counter(read_record(cgroup_->dir(), path + "/pids.events").value_or(""), "max");
    const auto limit = read_record(cgroup_->dir(), path + "/pids.max");
    tasks.refusals += below;
    if (const auto most = number_in(limit)) tasks.room = std::min(tasks.room, *most);
    // One that was removed between the two reads may have had any limit.
    if (!limit && below > 0) tasks.room = 0;
  }
  for (std::string name = cgroup_->name(); tasks.refusals > 0 && name != hierarchy_.top;) {
    name = parent_of(name);
    const auto read = [&](const char* file) {
      return number_in(read_record(AT_FDCWD, hierarchy_.path_of(name) + file));
    };
    if (const auto limit = read("/pids.max")) {
      tasks.room = std::min(tasks.room, *limit - read("/pids.current").value_or(0) + tasks.now);
    }
  }
}

std::optional<Tasks> Pids::count(bool is_empty) {
  const auto now = is_empty ? 0 : number_in(cgroup_->read("pids.current"));
  if (!now) return std::nullopt;
  Tasks tasks{.now = *now, .limited_by_kernel = limited_};
  if (limited_) count_refusals(tasks);
  tasks.peak = number_in(cgroup_->read("pids.peak"));  // Last, so that it is no older than a refusal.
  return tasks;
}

void Pids::remove(Seconds patience, Survivors survivors) {
  if (!second_parent_) return;
  // This also finds the cgroup of a supervisor that was killed.
  second_parent_->sweep(leaf_of(second_->name()));
  second_parent_->remove_child(*second_, patience, survivors);
}

}  // namespace cgleash
