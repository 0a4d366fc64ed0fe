#include "launcher/enclosure/cgroup.hpp"
#include "launcher/sys/machine.hpp"

namespace cgleash {
namespace {

// The need and the shared memory of the lowest cgroups below `path`. Nothing if there are none.
std::optional<Sample> sum_of_leaves(int dir, const std::string& path) {
  if (count_folders(dir, path) == 0) return std::nullopt;
  std::optional<Sample> sum;
  for (const std::string& name : list_directory(dir, path, Entries::directories)) {
    const std::string child = child_of(path, name);
    auto part = sum_of_leaves(dir, child);
    const auto stat = part ? std::nullopt : read_record(dir, child + "/memory.stat");
    if (stat) part = parse_sample_v2(*stat);
    if (!part) continue;
    if (!sum) sum.emplace();
    sum->need += part->need;
    sum->shared += part->shared;
  }
  return sum;
}

class CgroupV2 final : public Cgroup {
 public:
  CgroupV2(std::string name, Fd dir, const Hierarchy& hierarchy)
      : Cgroup(std::move(name), std::move(dir)),
        local_events_(hierarchy.local_events),
        counts_huge_pages_(hierarchy.counts_huge_pages) {}

  void kill_all(KillJob how) override {
    if (how.by_oom_killer) {
      if (how.in_haste) write_file(dir(), "cgroup.kill", "1");
      write("memory.swap.max", "0");
      write("memory.max", "0");
    }
    if (!write_file(dir(), "cgroup.kill", "1")) Cgroup::kill_all(how);
  }

  std::optional<CpuTime> cpu_time() override {
    using std::chrono::microseconds;
    const auto stat = read("cpu.stat");
    if (!stat) return std::nullopt;
    return CpuTime{microseconds(counter(*stat, "user_usec")), microseconds(counter(*stat, "system_usec"))};
  }

  std::optional<Bytes> limit() override { return read_size("memory.max"); }
  Bytes throttle() override { return read_size("memory.high").value_or(unlimited); }
  bool kills_as_group() override { return read_size("memory.oom.group") == Bytes{1}; }

  std::optional<LocalCounts> local_counts() override {
    auto text = local_events_ ? std::nullopt : read("memory.events.local");
    // The kernels that lack that file count only local events in memory.events.
    if (!text && (local_events_ || errno == ENOENT)) {
      local_events_ = true;
      text = read("memory.events");
    }
    if (!text) return std::nullopt;
    hard_hits_ = counter(*text, "max");
    soft_hits_ = counter(*text, "high");
    return LocalCounts{counter(*text, "oom"), counter(*text, "oom_kill"), soft_hits_};
  }

  std::optional<OomCounts> job_counts() override {
    const auto events = read("memory.events");
    if (!events) return std::nullopt;
    if (!local_events_ && events == counted_events_) return counts_;
    OomCounts counts{.kills = counter(*events, "oom_kill"), .inner = counter(*events, "oom")};
    for (const auto& path : local_events_ ? below() : std::vector<std::string>{}) {
      const std::string more = read_record(dir(), path + "/memory.events").value_or("");
      counts.kills += counter(more, "oom_kill");
      counts.inner += counter(more, "oom");
    }
    const auto local = local_counts();
    if (!local) return std::nullopt;
    counts.own = local->ooms;
    counts.inner -= local->ooms;
    counted_events_ = events;
    return counts_ = counts;
  }

  std::optional<Sample> sample() override {
    // The peak comes first, so that all the faults that made it are in the statistics.
    const auto peak = read_size("memory.peak");
    // A job this small cannot have hidden anything, and finding the sizes takes a few dozen system calls.
    const bool tiny = peak.value_or(unlimited) <= mebibytes(2);
    if (counts_huge_pages_ && !tiny) huge_pool_ = std::max(huge_pool_, huge_page_pool());
    const bool lists_all = counts_kernel_memory_ && huge_pool_ == Bytes{};
    const Bytes total = lists_all ? unlimited : read_size("memory.current").value_or(unlimited);
    const auto stat = read("memory.stat");
    if (!stat) return std::nullopt;
    // A fault in hugetlbfs is counted as a plain one, and its page can be as large as the pool.
    Sample sample = parse_sample_v2(*stat, tiny ? page_size() : std::max(largest_plain_fault(), huge_pool_));
    // What only the total holds. That is read twice, as the job may be changing.
    const auto unlisted = [&] {
      const auto steady = std::min(total, read_size("memory.current").value_or(Bytes{}));
      return std::max(steady - sample.need - sample.cache.value_or(Bytes{}), Bytes{});
    };
    counts_kernel_memory_ = keyed_text(*stat, "kernel").has_value();
    if (!counts_kernel_memory_) {
      const Bytes pipes_and_local_sockets = unlisted();
      sample.unseen.of(Unseen::buffers) = pipes_and_local_sockets;
      sample.buffers += pipes_and_local_sockets;
    } else if (huge_pool_ > Bytes{} && !keyed_text(*stat, "hugetlb")) {
      // Linux 6.7 to 6.12 charge these pages, and do not list them.
      sample.need += std::min(huge_page_size() * (unlisted().count / huge_page_size().count), huge_pool_);
    }
    sample.peak = peak;
    also_in_swap_ = counted_size(*stat, "swapcached");
    sample.hard_hits = hard_hits_;
    sample.soft_hits = soft_hits_;
    sample.soft_limit_throttles = true;
    return sample;
  }

  // On Linux 7.2, while only one cgroup below this one is busy, memory.stat here can stand still for 2 s. The
  // total and the events never do, so they give that away. Nor do the statistics of the lowest cgroups.
  Bytes need_now() override {
    const Bytes before = read_size("memory.current").value_or(Bytes{});
    local_counts();
    const auto own = sample();
    if (!own || !counts_kernel_memory_) return own.value_or(Sample{}).need;
    const Bytes after = read_size("memory.current").value_or(unlimited);

    const Bytes listed = own->need + own->cache.value_or(Bytes{});
    const Bytes usual_lag = charge_batch() * machine_cores();
    const bool misses_growth = listed < std::min(before, after) - usual_lag;
    const bool misses_release = listed > std::max(before, after) + usual_lag;
    // At its limit the total stays as it is, while the need takes the place of the cache.
    const std::int64_t hits = own->hard_hits + own->soft_hits;
    const Bytes activity = own->faulted + own->evicted;
    if (std::exchange(activity_, activity) != activity) hits_at_activity_ = hits;
    if (!misses_growth && !misses_release && hits == hits_at_activity_) return own->need;

    // Jobs that have ended may have left files in tmpfs, which are in no cgroup below.
    const Sample leaves = sum_of_leaves(dir(), ".").value_or(*own);
    return leaves.need + std::max(own->shared - leaves.shared, Bytes{});
  }

  Bytes swapped() override {
    return std::max(read_size("memory.swap.current").value_or(Bytes{}) - also_in_swap_, Bytes{});
  }

  void prepare_to_sample() override {
    for (const char* file : {"memory.peak", "memory.stat"}) read(file);
  }

  [[nodiscard]] std::vector<LimitFile> files_for(const JobLimits& limits, bool kill_as_group) const override {
    std::vector<LimitFile> files;
    if (limits.hard) files.push_back({"memory.max", spell(*limits.hard), &JobLimits::hard});
    if (limits.swap) files.push_back({"memory.swap.max", spell(*limits.swap), &JobLimits::swap, false});
    const auto high =
        limits.brake && limits.brake < limits.soft.value_or(unlimited) ? &JobLimits::brake : &JobLimits::soft;
    if (limits.soft || limits.brake) {
      files.push_back({"memory.high", spell((limits.*high).value_or(unlimited)), high});
    }
    if (limits.protect) files.push_back({"memory.low", spell(*limits.protect), &JobLimits::protect});
    if (kill_as_group) files.push_back({"memory.oom.group", "1", nullptr, false});
    return files;
  }

  std::vector<pollfd> alarms(std::optional<Bytes> /*soft*/) override {
    return {{descriptor("memory.events"), POLLPRI, 0}};
  }

  pollfd kill_alarm() override {
    return {descriptor(local_events_ ? "memory.events" : "memory.events.local"), POLLPRI, 0};
  }

 private:
  static std::string spell(Bytes size) { return size >= unlimited ? "max" : std::to_string(size.count); }

  bool local_events_;
  bool counts_huge_pages_;
  Bytes huge_pool_;                            // The largest so far.
  bool counts_kernel_memory_ = true;           // In memory.stat. The first reading tells.
  std::optional<std::string> counted_events_;  // The text that counts_ was made from.
  OomCounts counts_;
  Bytes also_in_swap_;
  std::int64_t hard_hits_ = 0;
  std::int64_t soft_hits_ = 0;
  Bytes activity_;  // As need_now() last saw it, and the hits when it first did.
  std::int64_t hits_at_activity_ = 0;
};

}  // namespace

Sample parse_sample_v2(std::string_view stat, Bytes plain_fault) {
  const auto size = [stat](std::string_view key) { return counted_size(stat, key); };
  const auto pages = [stat](std::string_view key) { return counted_size(stat, key, page_size()); };
  const Bytes on_file_lists = size("active_file") + size("inactive_file");
  const Bytes freed = lazily_freed(size("anon"), on_file_lists, size("file") - size("shmem"));
  // One read gives parts that agree with each other; memory.current less the cache is two reads, and jumps
  // when a file is deleted between them.
  const Bytes listed = size("active_anon") + size("inactive_anon") + size("unevictable");
  const Bytes user = held_by_job(size("anon"), size("shmem"), listed, freed);
  const Bytes kernel =
      keyed_text(stat, "kernel")
          ? std::max(size("kernel") - size("slab_reclaimable"), Bytes{})
          : size("kernel_stack") + size("pagetables") + size("percpu") + size("slab_unreclaimable");
  const bool split_refaults = keyed_text(stat, "workingset_refault_file").has_value();
  return {.need = user + kernel + size("sock") + size("hugetlb"),
          .shared = size("shmem"),
          .buffers = kernel + size("sock"),
          .cache = on_file_lists + size("slab_reclaimable"),
          .mapped = size("file_mapped"),
          .unwritten = size("file_dirty") + size("file_writeback"),
          .freed = freed,
          .faulted = counted_size(stat, "pgfault", plain_fault) +
                     counted_size(stat, "thp_fault_alloc", huge_page_size()),
          .evicted = pages("pgsteal"),
          .refaulted = pages(split_refaults ? "workingset_refault_file" : "workingset_refault"),
          .major_faults = counter(stat, "pgmajfault"),
          .fault_sizes_vary = plain_fault > page_size()};
}

std::unique_ptr<Cgroup> make_cgroup_v2(std::string name, Fd dir, const Hierarchy& hierarchy) {
  return std::make_unique<CgroupV2>(std::move(name), std::move(dir), hierarchy);
}

}  // namespace cgleash
