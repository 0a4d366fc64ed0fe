// What the counters of the enclosing cgroup, or else of the machine, tell of a polled job. They show memory
// that no process maps. Others move them too, so they give only upper bounds, and only as far as the job can
// have had a hand in it.
#pragma once

#include "launcher/judge/hard_limit.hpp"
#include "launcher/judge/pace.hpp"

namespace cgleash {

class Surroundings {
 public:
  std::array<std::int64_t, 2> huge_faults{};  // The last two readings.

  // Before the job starts.
  void begin(const Plan& plan, const Snapshot& now) {
    for (const Ancestor& one : now.ancestors().all) {
      if (!jobs_level_ && is_allocation(plan, one.level, one.limit)) jobs_level_ = one.level;
    }
    at_start_ = latest_ = read(now);
    huge_faults.fill(now.huge_faults());
  }

  [[nodiscard]] Sample read(const Snapshot& now) const {
    return now.read.sample_around(jobs_level_.value_or(0));
  }

  // `rows` has each process's `stat` and `status`, by its PID.
  void add_to(Sample& sample, const auto& rows, bool any_has_run, const Snapshot& now) {
    if (!at_start_) return;
    highest_need_ = std::max(highest_need_, sample.need - sample.shared);
    is_stale_ = is_stale_ || any_has_run;
    // The last look, with no process left, still finds the files that they made.
    if (rows.empty() || (is_stale_ && now.at >= budget_.due_at)) {
      const Seconds cpu_before = now.read.own_cpu_time();
      latest_ = read(now);
      Bytes shared = not_negative(latest_.shared - at_start_->shared - sample.shared);
      if (shared > worth_a_closer_look && !jobs_level_) {
        // Each page was either written, or brought in by a fault that the need does not explain.
        shared = std::min(shared, written(rows, now.read) + not_negative(sample.faulted - highest_need_));
      }
      sample.unseen.of(Unseen::shared) = shared;
      sample.unseen.of(Unseen::buffers) = in_buffers(rows, latest_.buffers - at_start_->buffers, now.read);
      is_stale_ = false;
      // However costly that was, look again by the time that the job is twice as old.
      budget_.charge(now.read.own_cpu_time() - cpu_before, now.at, now.at);
    }
    sample.evicted = latest_.evicted - at_start_->evicted;
    if (latest_.refaulted) sample.refaulted = *latest_.refaulted - at_start_->refaulted.value_or(Bytes{});
  }

 private:
  static constexpr Bytes worth_a_closer_look = mebibytes(8);

  // What the job has written to anything but a disk. Our own count includes those that we reaped.
  static Bytes written(const auto& rows, const Readers& read) {
    const auto by = [&](int pid) {
      return read.io(pid).value_or(Io{{}, {}, mebibytes(1 << 20)}).written_elsewhere;
    };
    Bytes total = by(0);
    for (const auto& [pid, row] : rows) total += row.stat.state == 'Z' ? Bytes{} : by(pid);
    return not_negative(total);
  }

  // The most that the job's sockets and pipes can hold, given how much the kernel's buffers have grown.
  static Bytes in_buffers(const auto& rows, Bytes growth, const Readers& read) {
    constexpr std::int64_t usual_slots = 64;
    std::set<std::string> open;
    for (const auto& [pid, row] : rows) {
      if (growth < worth_a_closer_look && row.status.descriptor_slots <= usual_slots) continue;
      for (const auto& [file, paths] : read.open_files(pid)) open.insert(file);
    }
    const auto pipes = std::ranges::count_if(open, [](auto& file) { return file.starts_with("pipe:"); });
    const auto sockets = std::ranges::count_if(open, [](auto& file) { return file.starts_with("socket:"); });
    // The kernel's defaults, and what a program can raise them to. Not every counter shows these buffers.
    const Bytes usual = page_size() * 16 * pipes + kibibytes(208) * sockets;
    return std::max(usual, std::min(growth, mebibytes(1) * pipes + mebibytes(10) * sockets));
  }

  std::optional<std::size_t> jobs_level_;  // A scheduler's cgroup, which holds only this job.
  std::optional<Sample> at_start_;
  Sample latest_;
  Bytes highest_need_;
  bool is_stale_ = true;
  Budget budget_;
};

}  // namespace cgleash
