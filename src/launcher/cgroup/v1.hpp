// The memory controller of cgroup v1.
#pragma once

#include <sys/eventfd.h>

#include "launcher/cgroup/cgroup.hpp"

namespace cgleash {

class CgroupV1 final : public Cgroup {
 public:
  CgroupV1(std::string name, Fd dir, bool read_only)
      : Cgroup(std::move(name), std::move(dir)), read_only_(read_only) {}

  std::optional<Bytes> limit() override {
    // The root has a limit file too, but no limit can be set in it.
    return exists(dir(), "release_agent") ? std::nullopt : read_size("memory.limit_in_bytes");
  }

  std::optional<LocalCounts> local_counts() override {
    if (!has_listened_) oom_event_ = listen("memory.oom_control", "");
    has_listened_ = true;
    ooms_ += drain(oom_event_);
    const auto control = read("memory.oom_control");
    // Kills are not counted before Linux 4.13, and 0 would deny them.
    if (!control || !keyed_text(*control, "oom_kill")) return std::nullopt;
    return LocalCounts{oom_event_ ? std::optional(ooms_) : std::nullopt, counter(*control, "oom_kill")};
  }

  // No count includes the cgroups below. A kill in one is put down to its own limit if it ever reached that.
  std::optional<OomCounts> job_counts() override {
    const auto local = local_counts();
    if (!local) return std::nullopt;
    OomCounts counts{.kills = local->kills};
    for (const auto& path : below()) {
      const auto kills = counter(read_record(dir(), path + "/memory.oom_control").value_or(""), "oom_kill");
      counts.kills += kills;
      if (kills > 0 && reached_a_limit(path)) counts.inner += kills;
    }
    counts.own = ooms_ += drain(oom_event_);
    return counts;
  }

  std::optional<Sample> sample(bool with_swap) override {
    const auto peak = read_size("memory.max_usage_in_bytes");
    const auto stat = read("memory.stat");
    if (!stat) return std::nullopt;
    Sample sample = parse_sample_v1(*stat);
    sample.peak = peak;
    if (with_swap) sample.swapped = counted_size(*stat, "total_swap");
    sample.need += sample.swapped;
    // Kernel memory is one figure. Pipes are in it, and so are the records of files, which can be reclaimed.
    constexpr std::int64_t cache_per_record = 32;  // Ext4 keeps 104 bytes for each page.
    const Bytes kernel = read_size("memory.kmem.usage_in_bytes").value_or(Bytes{});
    const Bytes cache = sample.cache.value_or(Bytes{});
    sample.unseen.of(Unseen::buffers) = not_negative(kernel - cache / cache_per_record);
    sample.cache = cache + kernel;
    for (const char* file : {"memory.failcnt", "memory.memsw.failcnt"}) {
      sample.hard_hits += read_size(file).value_or(Bytes{}).count;
    }
    // Some kernels count no failures at the limit on memory and swap together, which is met first.
    const Bytes limit = read_size("memory.limit_in_bytes").value_or(unlimited);
    if (read_size("memory.usage_in_bytes") > limit - charge_batch()) ++times_full_;
    // Once it has been, it stays so: the job may have lowered the limit for a time.
    sample.was_full = was_full_ = was_full_ || was_full(limit);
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
      files.push_back(
          {"memory.memsw.limit_in_bytes", spell(*limits.hard + *limits.swap), &JobLimits::swap, false});
    }
    if (limits.swap == Bytes{}) files.push_back({"memory.swappiness", "0"});
    // A parent that disabled the OOM killer passes that on, and the job would hang at its limit.
    if (limits.hard) files.push_back({"memory.oom_control", "0"});
    return files;
  }

  std::vector<pollfd> alarms(bool /*is_jobs*/, std::optional<Bytes> soft) override {
    // memory.soft_limit_in_bytes does nothing on new kernels, so a threshold wakes us instead.
    if (soft && !soft_event_) soft_event_ = listen("memory.usage_in_bytes", spell(*soft));
    return {{oom_event_.get(), POLLIN, 0}, {soft_event_.get(), POLLIN, 0}};
  }

 private:
  static std::string spell(Bytes size) { return size >= unlimited ? "-1" : std::to_string(size.count); }

  static std::int64_t drain(const Fd& event) {
    eventfd_t count = 0;
    return event && eventfd_read(event.get(), &count) == 0 ? static_cast<std::int64_t>(count) : 0;
  }

  Fd listen(const std::string& file, std::string_view argument) {
    if (read_only_) return {};
    Fd event(eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK));
    const auto line = fmt::format("{} {} {}", event.get(), descriptor(file), argument);
    return event && write_file(dir(), "cgroup.event_control", trim(line)) ? std::move(event) : Fd();
  }

  bool reached_a_limit(std::string path) {
    const auto size = [&](const char* file) { return Bytes{read_integer(dir(), path + file).value_or(0)}; };
    for (; path != "."; path.erase(path.rfind('/'))) {
      if (size("/memory.max_usage_in_bytes") >= size("/memory.limit_in_bytes") - charge_batch()) return true;
    }
    return false;
  }

  bool read_only_;
  bool has_listened_ = false;
  bool was_full_ = false;
  Fd oom_event_;
  Fd soft_event_;
  std::int64_t ooms_ = 0;
  std::int64_t soft_hits_ = 0;
  std::int64_t hard_hits_ = 0;
  std::int64_t times_full_ = 0;
  Bytes released_;
  Bytes evicted_;
};

}  // namespace cgleash
