// The memory controller of cgroup v2.
#pragma once

#include "launcher/cgroup/cgroup.hpp"

namespace cgleash {

class CgroupV2 final : public Cgroup {
 public:
  CgroupV2(std::string name, Fd dir, const Hierarchy& hierarchy)
      : Cgroup(std::move(name), std::move(dir)),
        local_events_(hierarchy.local_events),
        counts_huge_pages_(hierarchy.counts_huge_pages) {}

  std::optional<Bytes> limit() override { return read_size("memory.max"); }

  std::optional<LocalCounts> local_counts() override {
    // The kernels that lack that file count only local events in memory.events.
    if (!local_events_ && descriptor("memory.events.local") < 0 && errno == ENOENT) local_events_ = true;
    const auto text = read(local_file());
    if (!text) return std::nullopt;
    hard_hits_ = counter(*text, "max");
    soft_hits_ = counter(*text, "high");
    return LocalCounts{counter(*text, "oom"), counter(*text, "oom_kill"), soft_hits_};
  }

  std::optional<OomCounts> job_counts() override {
    const auto events = read("memory.events");
    if (!events) return std::nullopt;
    OomCounts counts{.kills = counter(*events, "oom_kill"), .inner = counter(*events, "oom")};
    for (const auto& path : local_events_ ? below() : std::vector<std::string>{}) {
      const std::string more = read_record(dir(), path + "/memory.events").value_or("");
      counts.kills += counter(more, "oom_kill");
      counts.inner += counter(more, "oom");
    }
    const auto local = local_counts();
    if (!local) return std::nullopt;
    counts.own = local->ooms.value_or(0);
    counts.inner -= counts.own;
    counts.only_below = local->kills == 0;
    return counts;
  }

  std::optional<Sample> sample(bool with_swap) override {
    // The peak comes first, so that all the faults that made it are in the statistics.
    const auto peak = read_size("memory.peak");
    const bool tiny = peak.value_or(unlimited) <= tiny_job;
    if (counts_huge_pages_ && !tiny) huge_pool_ = std::max(huge_pool_, machine_size("Hugetlb"));
    const bool lists_all = counts_kernel_memory_ && huge_pool_ == Bytes{};
    const Bytes total = lists_all ? unlimited : read_size("memory.current").value_or(unlimited);
    const auto stat = read("memory.stat");
    if (!stat) return std::nullopt;
    // A fault in hugetlbfs is counted as a plain one, and its page can be as large as the pool.
    Sample sample = parse_sample_v2(*stat, tiny ? page_size() : std::max(largest_plain_fault(), huge_pool_));
    // What only the total holds. That is read twice, as the job may be changing.
    const auto unlisted = [&] {
      const auto steady = std::min(total, read_size("memory.current").value_or(Bytes{}));
      return not_negative(steady - sample.need - sample.cache.value_or(Bytes{}));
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
    if (counts_kernel_memory_) sample.totals = {Bytes{}, unlimited};
    const Bytes in_swap = with_swap ? read_size("memory.swap.current").value_or(Bytes{}) : Bytes{};
    sample.swapped = not_negative(in_swap - counted_size(*stat, "swapcached"));
    sample.need += sample.swapped;
    sample.hard_hits = hard_hits_;
    sample.soft_hits = soft_hits_;
    return sample;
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

  std::vector<pollfd> alarms(bool is_jobs, std::optional<Bytes> /*soft*/) override {
    return {{descriptor(is_jobs ? "memory.events" : local_file()), POLLPRI, 0}};
  }

 private:
  [[nodiscard]] const char* local_file() const {
    return local_events_ ? "memory.events" : "memory.events.local";
  }
  static std::string spell(Bytes size) { return size >= unlimited ? "max" : std::to_string(size.count); }

  bool local_events_;
  bool counts_huge_pages_;
  Bytes huge_pool_;                   // The largest so far.
  bool counts_kernel_memory_ = true;  // In memory.stat. The first reading tells.
  std::int64_t hard_hits_ = 0;
  std::int64_t soft_hits_ = 0;
};

}  // namespace cgleash
