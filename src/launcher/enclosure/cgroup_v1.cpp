#include <sys/eventfd.h>

#include "launcher/enclosure/cgroup.hpp"

namespace cgleash {
namespace {

std::int64_t drain(const Fd& event) {
  eventfd_t count = 0;
  return event && eventfd_read(event.get(), &count) == 0 ? static_cast<std::int64_t>(count) : 0;
}

class CgroupV1 final : public Cgroup {
 public:
  CgroupV1(std::string name, Fd dir, bool read_only)
      : Cgroup(std::move(name), std::move(dir)), read_only_(read_only) {}

  std::optional<Bytes> limit() override {
    // The root has a limit file too, but no limit can be set in it.
    return exists(dir(), "release_agent") ? std::nullopt : read_size("memory.limit_in_bytes");
  }

  std::optional<Bytes> inherited_limit() override {
    const Bytes tightest{counter(read("memory.stat").value_or(""), "hierarchical_memory_limit")};
    return tightest > Bytes{} && tightest < limit() ? std::optional(tightest) : std::nullopt;
  }

  bool may_have_reached(Bytes limit) override {
    const auto peak =
        std::max(read_size("memory.max_usage_in_bytes"), read_size("memory.memsw.max_usage_in_bytes"));
    return peak.value_or(unlimited) >= limit - charge_batch();
  }

  Bytes swapped() override { return swapped_; }

  [[nodiscard]] bool hears_ancestors() const override { return true; }

  bool counts_ooms() override {
    if (!std::exchange(listening_, true)) oom_event_ = listen("memory.oom_control", "");
    return static_cast<bool>(oom_event_);
  }

  std::optional<LocalCounts> local_counts() override {
    if (counts_ooms()) ooms_ += drain(oom_event_);
    const auto control = read("memory.oom_control");
    // Kills are not counted before Linux 4.13, and 0 would deny them.
    if (!control || !keyed_text(*control, "oom_kill")) return std::nullopt;
    return LocalCounts{ooms_, counter(*control, "oom_kill"), 0};
  }

  // No count includes the cgroups below. A kill in one is put down to its own limit if it ever reached that.
  std::optional<OomCounts> job_counts() override {
    const auto local = local_counts();
    if (!local) return std::nullopt;
    OomCounts counts{.kills = local->kills, .by_notification = true, .kills_can_vanish = true};
    for (const auto& path : below()) {
      const auto kills = counter(read_record(dir(), path + "/memory.oom_control").value_or(""), "oom_kill");
      counts.kills += kills;
      if (kills > 0 && reached_a_limit(path)) counts.inner += kills;
    }
    counts.own = ooms_ += drain(oom_event_);
    return counts;
  }

  std::optional<Sample> sample() override {
    const auto peak = read_size("memory.max_usage_in_bytes");
    const auto stat = read("memory.stat");
    if (!stat) return std::nullopt;
    Sample sample = parse_sample_v1(*stat);
    sample.peak = peak;
    swapped_ = counted_size(*stat, "total_swap");
    // Kernel memory is one figure. Pipes are in it, and so are the records of files, which can be reclaimed.
    constexpr std::int64_t cache_per_record = 32;  // Ext4 keeps 104 bytes for each page.
    const Bytes kernel = read_size("memory.kmem.usage_in_bytes").value_or(Bytes{});
    const Bytes cache = sample.cache.value_or(Bytes{});
    sample.unseen.of(Unseen::buffers) = std::max(kernel - cache / cache_per_record, Bytes{});
    sample.cache = cache + kernel;
    for (const char* file : {"memory.failcnt", "memory.memsw.failcnt"}) {
      sample.hard_hits += read_size(file).value_or(Bytes{}).count;
    }
    // Some kernels count no failures at the limit on memory and swap together, which is met first.
    const Bytes limit = read_size("memory.limit_in_bytes").value_or(unlimited);
    if (read_size("memory.usage_in_bytes") > limit - charge_batch()) ++times_full_;
    // Once it has been, it stays so: the job may have lowered the limit for a time.
    sample.was_full = was_full_ = was_full_ || may_have_reached(limit);
    sample.hard_hits += times_full_;
    // pgpgout counts freed pages too, so it stands for evictions only while the limit is being hit. It
    // counts a large folio as one, so it can fall short.
    const Bytes released = sample.evicted - std::exchange(released_, sample.evicted);
    if (sample.hard_hits > std::exchange(hard_hits_, sample.hard_hits)) evicted_ += released;
    sample.evicted = evicted_;
    soft_hits_ += drain(soft_event_);
    sample.soft_hits = soft_hits_;
    return sample;
  }

  [[nodiscard]] std::vector<LimitFile> files_for(const JobLimits& limits,
                                                 bool /*kill_as_group*/) const override {
    std::vector<LimitFile> files;
    if (limits.hard) files.push_back({"memory.limit_in_bytes", spell(*limits.hard), &JobLimits::hard});
    if (limits.hard && limits.swap) {
      files.push_back({.name = "memory.memsw.limit_in_bytes",
                       .value = spell(*limits.hard + *limits.swap),
                       .limit = &JobLimits::swap,
                       .required = false,
                       .includes_hard = true});
    }
    if (limits.swap == Bytes{}) files.push_back({"memory.swappiness", "0"});
    // A parent that disabled the OOM killer passes that on, and the job would hang at its limit.
    if (limits.hard) files.push_back({"memory.oom_control", "0"});
    return files;
  }

  std::vector<pollfd> alarms(std::optional<Bytes> soft) override {
    // memory.soft_limit_in_bytes does nothing on new kernels, so a threshold wakes us instead.
    if (soft && !soft_event_) soft_event_ = listen("memory.usage_in_bytes", spell(*soft));
    counts_ooms();
    return {{oom_event_.get(), POLLIN, 0}, {soft_event_.get(), POLLIN, 0}};
  }

  pollfd kill_alarm() override { return {oom_event_.get(), POLLIN, 0}; }

 private:
  static std::string spell(Bytes size) { return size >= unlimited ? "-1" : std::to_string(size.count); }

  Fd listen(const std::string& file, std::string_view argument) {
    if (read_only_) return {};
    Fd event(eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK));
    const auto line = fmt::format("{} {} {}", event.get(), descriptor(file), argument);
    return event && write_file(dir(), "cgroup.event_control", trim(line)) ? std::move(event) : Fd();
  }

  bool reached_a_limit(std::string path) {
    const auto number = [&](const char* file) {
      return to_integer(read_record(dir(), path + file).value_or("")).value_or(0);
    };
    for (; path != "."; path.erase(path.rfind('/'))) {
      if (number("/memory.max_usage_in_bytes") >= number("/memory.limit_in_bytes") - charge_batch().count) {
        return true;
      }
    }
    return false;
  }

  bool read_only_;
  bool listening_ = false;
  bool was_full_ = false;
  Fd oom_event_;
  Fd soft_event_;
  std::int64_t ooms_ = 0;
  std::int64_t soft_hits_ = 0;
  std::int64_t hard_hits_ = 0;
  std::int64_t times_full_ = 0;
  Bytes swapped_;
  Bytes released_;
  Bytes evicted_;
};

}  // namespace

Sample parse_sample_v1(std::string_view stat) {
  const auto size = [stat](std::string_view key) { return counted_size(stat, key); };
  const auto pages = [stat](std::string_view key) { return counted_size(stat, key, page_size()); };
  const Bytes listed = size("total_active_anon") + size("total_inactive_anon") + size("total_unevictable");
  const Bytes on_file_lists = size("total_active_file") + size("total_inactive_file");
  const Bytes freed =
      lazily_freed(size("total_rss"), on_file_lists, size("total_cache") - size("total_shmem"));
  constexpr std::string_view refaults = "total_workingset_refault_file";
  return {.need = held_by_job(size("total_rss"), size("total_shmem"), listed, freed),
          .shared = size("total_shmem"),
          .cache = on_file_lists,
          .mapped = size("total_mapped_file"),
          .unwritten = size("total_dirty") + size("total_writeback"),
          .freed = freed,
          // Huge-page faults are not counted apart, so any fault may be one.
          .faulted = counted_size(stat, "total_pgfault", huge_page_size()),
          .evicted = pages("total_pgpgout"),
          .refaulted = keyed_text(stat, refaults) ? std::optional(pages(refaults)) : std::nullopt,
          .major_faults = counter(stat, "total_pgmajfault"),
          .fault_sizes_vary = true};
}

std::unique_ptr<Cgroup> make_cgroup_v1(std::string name, Fd dir, bool read_only) {
  return std::make_unique<CgroupV1>(std::move(name), std::move(dir), read_only);
}

}  // namespace cgleash
