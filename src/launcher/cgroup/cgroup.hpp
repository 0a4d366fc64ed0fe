// One cgroup's memory controller. This folder writes cgroups.
#pragma once

#include "launcher/judge/evidence.hpp"
#include "launcher/run/processes.hpp"
#include "launcher/system/statistics.hpp"

namespace cgleash {

struct LimitFile {
  std::string name;
  std::string value;
  std::optional<Bytes> JobLimits::*limit = nullptr;  // The one that it holds, if any.
  bool required = true;                              // Otherwise the kernel may lack it.
};

// Events at one cgroup itself.
struct LocalCounts {
  std::optional<std::int64_t> ooms;  // Nothing where we may not listen.
  std::int64_t kills = 0;
  std::int64_t throttles = 0;
};

// The two versions differ in the virtual functions.
class Cgroup {
 public:
  Cgroup(std::string name, Fd dir) : name_(std::move(name)), dir_(std::move(dir)) {}
  virtual ~Cgroup() = default;

  virtual std::optional<Bytes> limit() = 0;  // Nothing for the root, and where there is no controller.
  virtual std::optional<LocalCounts> local_counts() = 0;
  // The kills, `own` and `inner`. The kernel counts running out before the kill, so the kills are read first.
  virtual std::optional<OomCounts> job_counts() = 0;
  virtual std::optional<Sample> sample(bool with_swap) = 0;
  // The first wakes us at a kill in this very cgroup or, for a job's, below it too. Counting resets them.
  virtual std::vector<pollfd> alarms(bool is_jobs, std::optional<Bytes> soft) = 0;
  // What to write, the hard limit first.
  [[nodiscard]] virtual std::vector<LimitFile> files_for(const JobLimits& limits,
                                                         bool kill_as_group) const = 0;

  [[nodiscard]] const std::string& name() const { return name_; }
  [[nodiscard]] int dir() const { return dir_.get(); }

  // Each file stays open: by the job's end, an enclosing limit may have no room to open it.
  int descriptor(const std::string& file) {
    Fd& fd = files_[file];
    if (!fd) fd = open_at(dir(), file, O_RDONLY);
    return fd.get();
  }

  std::optional<std::string> read(const std::string& file) {
    const int fd = descriptor(file);
    return fd < 0 ? std::nullopt : read_record(fd);
  }
  std::optional<Bytes> read_size(const std::string& file) {
    return parse_limit_file(read(file).value_or(""));
  }

  bool write(const std::string& file, std::string_view value) {
    Fd fd = open_at(dir(), file, O_RDWR);
    if (!fd || !write_all(fd.get(), value)) return false;
    files_[file] = std::move(fd);
    return true;
  }

  // False only on cgroup v1, which keeps a peak that can be relied on.
  bool was_full(Bytes limit) {
    const auto peak = read_size("memory.max_usage_in_bytes");
    const Bytes with_swap = read_size("memory.memsw.max_usage_in_bytes").value_or(Bytes{});
    return std::max(peak.value_or(unlimited), with_swap) >= limit - charge_batch();
  }

  // Of all that has ever run in it. Only cgroup v2 counts that.
  std::optional<CpuTime> cpu_time() {
    using std::chrono::microseconds;
    const std::string stat = read("cpu.stat").value_or("");
    if (!keyed_text(stat, "user_usec")) return std::nullopt;
    return CpuTime{microseconds(counter(stat, "user_usec")), microseconds(counter(stat, "system_usec"))};
  }

  [[nodiscard]] std::optional<int> children() const { return count_folders(dir(), "."); }

  // Relative paths, children before their parents.
  [[nodiscard]] std::vector<std::string> below() const {
    if (children() == 0) return {};
    std::vector<std::string> paths{"."};
    for (std::size_t i = 0; i < paths.size(); ++i) {
      for (const auto& child : list_directory(dir(), paths[i], Entries::directories)) {
        paths.push_back(paths[i] + "/" + child);
      }
    }
    return {paths.rbegin(), paths.rend() - 1};
  }

  // The need and the shared memory of the lowest cgroups of version 2 below it. Nothing if there are none.
  [[nodiscard]] std::optional<Sample> sum_of_leaves() const {
    std::optional<Sample> sum;
    for (const std::string& path : below()) {
      if (count_folders(dir(), path) != 0) continue;
      const Sample part = parse_sample_v2(read_record(dir(), path + "/memory.stat").value_or(""));
      sum = sum ? Sample{.need = sum->need + part.need, .shared = sum->shared + part.shared} : part;
    }
    return sum;
  }

  // Of the whole subtree.
  [[nodiscard]] std::vector<int> processes() const {
    std::string text = read_file(dir(), "cgroup.procs").value_or("");
    for (const auto& path : below()) text += read_file(dir(), path + "/cgroup.procs").value_or("");
    return parse_pids(text);
  }

  // These files are cgroup v2's. Without cgroup.kill, the processes are killed one by one.
  void kill_all(KillJob how) {
    if (how.by_oom_killer) {
      if (how.in_haste) write_file(dir(), "cgroup.kill", "1");
      write("memory.swap.max", "0");
      write("memory.max", "0");
    }
    if (!write_file(dir(), "cgroup.kill", "1")) kill_processes([&](auto& /*stop*/) { return processes(); });
  }

 private:
  std::string name_;
  Fd dir_;
  std::map<std::string, Fd> files_;
};

}  // namespace cgleash
