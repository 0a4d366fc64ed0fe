// The cgroup under which ours is made, which other runs and the calling shell may share.
#pragma once

#include <sys/file.h>

#include "launcher/cgroup/placement.hpp"

namespace cgleash {

// A run's cgroup is "cgleash-PID", or "cgleash-PID-N" if another PID namespace took that. In HTCondor's slice
// it ends in ".scope", as the cgroup that the job would have had.
constexpr std::string_view run_prefix = "cgleash-";
inline bool is_a_runs(std::string_view leaf, std::string_view suffix) {
  if (!leaf.starts_with(run_prefix) || !leaf.ends_with(suffix)) return false;
  leaf.remove_suffix(suffix.size());
  const auto numbers = split(leaf.substr(run_prefix.size()), "-");
  return !numbers.empty() && numbers.size() <= 2 && to_integer(numbers.front()) && to_integer(numbers.back());
}

class Parent {
 public:
  bool gives_pids = false;  // Whether the job's cgroup has cgroup v2's pids controller.

  // Throws an Obstacle.
  Parent(Hierarchy hierarchy, const std::string& name)
      : hierarchy_(std::move(hierarchy)), cgroup_(open_cgroup(hierarchy_, name)) {
    if (!cgroup_) throw refusal(hierarchy_, name, "cannot open it", errno);
  }

  [[nodiscard]] const std::string& name() const { return cgroup_->name(); }
  [[nodiscard]] Obstacle refused(std::string_view attempt, int error) const {
    return refusal(hierarchy_, name(), attempt, error);
  }

  // Makes the job's cgroup, and writes its address before it exists. Throws an Obstacle.
  std::unique_ptr<Cgroup> make_child(CgroupAddress& address, bool needs_pids) {
    // Cgroup v1 and the root of v2, which have no cgroup.type, may hold processes and give limits at once.
    address.among_callers = holds_caller() && exists(cgroup_->dir(), "cgroup.type");
    const Fd held = address.among_callers ? lock() : Fd();
    // No cgroup has this name, but it tells the front which parent may have been split.
    address.set(child_of(name(), run_prefix));
    if (!hierarchy_.is_v1()) {
      enable_controllers(address.among_callers, needs_pids);
    } else if (cgroup_->limit() && cgroup_->read_size("memory.use_hierarchy") == Bytes{0}) {
      throw obstacle_in(name(), "its memory.use_hierarchy is 0, so a child would escape its limit",
                        "As root, write 1 to that file.");
    }
    constexpr int most_names = 1000;
    for (int attempt = 0;; ++attempt) {
      const std::string leaf = fmt::format("{}{}{}{}", run_prefix, address.owner,
                                           attempt > 0 ? fmt::format("-{}", attempt) : "", suffix());
      if (attempt < most_names && exists(cgroup_->dir(), leaf)) continue;
      address.set(child_of(name(), leaf));
      if (mkdirat(cgroup_->dir(), leaf.c_str(), 0755) != 0) {
        if (errno == EEXIST && attempt < most_names) continue;
        throw refused("cannot make a cgroup in it", errno);
      }
      auto child = open_cgroup(hierarchy_, child_of(name(), leaf));
      // The lock tells a sweep that this run is live. One may have come and gone before we got it.
      if (child && try_lock(child->dir()) && exists(child->dir(), "cgroup.procs")) return child;
      const int error = errno;
      remove_leaf(leaf.c_str());
      const bool swept = error == ENOENT || error == EWOULDBLOCK;
      if (!swept || attempt >= most_names) throw refused("cannot open the new cgroup", error);
    }
  }

  // False if processes remain in it for this long.
  bool remove_child(Cgroup& child, Seconds patience, bool spares_processes) {
    const std::string leaf(leaf_of(child.name()));
    const auto remove = [&] { return remove_leaf(leaf.c_str()) || errno == ENOENT; };
    return remove() || retry_for(patience, [&] {
             spares_processes ? give_back(child) : child.kill_all({});
             for (const auto& path : child.below()) unlinkat(child.dir(), path.c_str(), AT_REMOVEDIR);
             return remove();
           });
  }

  // Removes the cgroups of runs that died without cleaning up.
  void sweep(std::string_view own_leaf) {
    const bool caller_is_a_child = hierarchy_.own != "/" && parent_of(hierarchy_.own) == name();
    const auto children = cgroup_->children();
    if (children == (caller_is_a_child ? 2 : 1)) return;
    // In a crowd, each run tries a few from another place, so between them they come to all. A position is a
    // hash of 31 bits.
    constexpr std::size_t few = 4;
    const bool is_crowded = children > crowd;
    const long place =
        is_crowded ? static_cast<std::uint32_t>(std::lround(now().count() * 1e6)) * 2654435761U / 2 : 0;
    for (const auto& leaf :
         list_directory(cgroup_->dir(), ".", Entries::directories, is_crowded ? few : SIZE_MAX, place)) {
      if (leaf == survivors_leaf) remove_leaf(survivors_leaf);
      if (!is_a_runs(leaf, suffix()) || leaf == own_leaf) continue;
      const auto stale = open_cgroup(hierarchy_, child_of(name(), leaf));
      struct stat made {};
      if (!stale || is_within(hierarchy_.own, stale->name()) || fstat(stale->dir(), &made) != 0) continue;
      // Only the lock tells a live run from a dead one: its PID may be of another namespace, or in use again.
      if (made.st_uid == own_uid() && try_lock(stale->dir())) remove_child(*stale, time_to_sweep, false);
    }
  }

  [[nodiscard]] bool is_split() const { return exists(cgroup_->dir(), callers_leaf); }

  // Gives the parent back as it was found, unless another run still uses it.
  void merge() {
    // The kernel would take the controller from each child, and the next run would give it back.
    if (cgroup_->children() > crowd) return;
    const Fd held = lock();
    const auto in_use = [this](const std::string& leaf) {
      // Taking the controllers away would lift a limit that somebody has set beside us.
      const auto limit = [&](const char* file) { return read_integer(cgroup_->dir(), leaf + file); };
      return is_a_runs(leaf, suffix()) || limit("/memory.max") || limit("/memory.high") || limit("/pids.max");
    };
    const auto leaves = list_directory(cgroup_->dir(), ".", Entries::directories);
    if (leaves.empty() || std::ranges::any_of(leaves, in_use)) return;
    // A kernel that lacks the pids controller does not know its name.
    if (!switch_controllers("-memory -pids") && (errno != EINVAL || !switch_controllers("-memory"))) return;
    retry_for(time_to_move, [&] { return !move_processes(callers_leaf, ".") || remove_leaf(callers_leaf); });
  }

 private:
  static constexpr const char* survivors_leaf = "cgleash.survivors";
  static constexpr const char* subtree_control = "cgroup.subtree_control";
  static constexpr Seconds time_to_move{2};   // A caller may fork, or be exiting, while the others move.
  static constexpr Seconds time_to_sweep{1};  // What outlasts this is left for the next run.
  static constexpr Seconds time_to_lock{20};  // Hundreds of runs may start at once.
  static constexpr int crowd = 100;  // With more children than this, a launch does nothing for each of them.

  [[nodiscard]] const char* suffix() const {
    return is_scope_of_its_slice(hierarchy_.own) && parent_of(hierarchy_.own) == name() ? ".scope" : "";
  }

  static bool try_lock(int file) { return flock(file, LOCK_EX | LOCK_NB) == 0; }
  bool remove_leaf(const char* leaf) { return unlinkat(cgroup_->dir(), leaf, AT_REMOVEDIR) == 0; }
  bool switch_controllers(const char* names) { return write_file(cgroup_->dir(), subtree_control, names); }

  // Keeps other runs from splitting or merging the parent meanwhile. Anyone who can read the file could hold
  // the lock for ever, so in the end we go on without it.
  Fd lock() {
    Fd file = open_at(cgroup_->dir(), subtree_control, O_RDONLY);
    retry_for(time_to_lock, [&] { return try_lock(file.get()) || errno != EWOULDBLOCK; });
    return file;
  }

  bool move_processes(const std::string& from, const std::string& to) {
    const Fd target = open_at(cgroup_->dir(), to + "/cgroup.procs", O_WRONLY);
    for (const int pid : parse_pids(read_file(cgroup_->dir(), from + "/cgroup.procs").value_or(""))) {
      if (!write_all(target.get(), std::to_string(pid)) && errno != ESRCH) return false;
    }
    return true;
  }

  void enable_controllers(bool shared, bool needs_pids) {
    const std::string enabled = cgroup_->read(subtree_control).value_or("");
    if (has_word(enabled, "memory")) {
      gives_pids = has_word(enabled, "pids") || (needs_pids && switch_controllers("+pids"));
      return;
    }
    const std::string offered = cgroup_->read("cgroup.controllers").value_or("");
    if (!has_word(offered, "memory")) {
      throw obstacle_in(name(), "the memory controller is not delegated to it",
                        controller_fix(hierarchy_, name()));
    }
    // A shared parent is given back as it was found, so there the exact count of tasks comes at no cost.
    gives_pids = has_word(offered, "pids") && (shared || needs_pids);
    const Fd control = open_at(cgroup_->dir(), subtree_control, O_WRONLY);
    const auto enable = [&] {
      return control && write_all(control.get(), gives_pids ? "+memory +pids" : "+memory");
    };
    if (enable()) return;
    if (errno != EBUSY) throw refused("cannot enable the memory controller", errno);
    if (!shared) {
      throw obstacle_in(name(), "other processes are in it, and cgroup v2 then gives its children no limits",
                        "Name a cgroup that holds no process, or start cgleash inside this one.");
    }
    int error = mkdirat(cgroup_->dir(), callers_leaf, 0755) == 0 || errno == EEXIST ? EBUSY : errno;
    retry_for(time_to_move, [&] {
      if (error == EBUSY) error = move_processes(".", callers_leaf) && enable() ? 0 : errno;
      return error != EBUSY;
    });
    if (error != 0) throw refused("cannot move its processes to a child", error);
  }

  [[nodiscard]] bool holds_caller() const {
    return hierarchy_.own == name() || hierarchy_.own == child_of(name(), callers_leaf);
  }

  // A manager may have delegated the parent and kept the caller's cgroup to itself. The processes then go
  // into a cgroup beside the job's, which a later sweep removes once it is empty.
  void give_back(const Cgroup& child) {
    const std::string callers =
        hierarchy_.path_of(holds_caller() && is_split() ? child_of(name(), callers_leaf) : hierarchy_.own);
    for (const int pid : child.processes()) {
      const std::string number = std::to_string(pid);
      if (write_file(AT_FDCWD, callers + "/cgroup.procs", number) || errno == ESRCH) continue;
      mkdirat(cgroup_->dir(), survivors_leaf, 0755);
      write_file(cgroup_->dir(), fmt::format("{}/cgroup.procs", survivors_leaf), number);
    }
  }

  Hierarchy hierarchy_;
  std::unique_ptr<Cgroup> cgroup_;
};

}  // namespace cgleash
