// What a request has to cover beyond the command's own processes. What cannot be measured makes the need a
// lower bound, which never lowers the request.
#pragma once

#include "launcher/judge/hard_limit.hpp"

namespace cgleash {

// These have a daemon, a scheduler or another machine start the processes that do the work.
inline void note_client(std::string_view program, bool sees_allocation, Decision& decision) {
  constexpr std::string_view within_allocation =
      "srun mpirun mpiexec orterun prterun mpirun_rsh aprun jsrun blaunch pbsdsh";
  constexpr std::string_view others =
      "qrsh flux ssh rsh tmux screen systemd-run docker podman nerdctl kubectl bazel sccache";
  const auto name = program.substr(0, program.find_first_of(".:"));  // As in "mpiexec.hydra".
  if (!has_word(others, name, " ") && (sees_allocation || !has_word(within_allocation, name, " "))) return;
  decision.note_unseen_work(fmt::format("it ran {}, whose work may be done by other processes", name));
}

// A scheduler may ask for a checkpoint with any signal but these.
constexpr bool may_cut_work_short(int signal) {
  return !stops_for_job_control(signal) && signal != SIGCONT && signal != SIGWINCH && signal != SIGURG &&
         signal != SIGCHLD;
}

// This is what any other client looks like.
inline bool only_waited(const Plan& plan, Bytes need, const WorkFigures& work, Seconds wall) {
  // A client in C holds less than the first, and most in Python less than the second.
  const Bytes next_to_nothing =
      std::clamp(plan.requested.value_or(unlimited) / 16, mebibytes(8), mebibytes(20));
  const Io io = work.io.value_or(Io{});
  // Starting a program from a cold disk reads a few dozen MiB.
  const bool waited_for_disk = io.read + io.written > mebibytes(64);
  return need < next_to_nothing && !waited_for_disk && work.cpu.total() < wall / 2;
}

// All that runs in the scheduler's allocation on this node: every step and rank, and Slurm's own processes.
class AllocationMeter {
 public:
  OuterLimit limit;

  AllocationMeter(const Plan& plan, AllocationFigures& so_far) : plan_(plan), figures_(so_far) {}

  [[nodiscard]] bool is_on() const { return measured_.has_value(); }
  [[nodiscard]] bool may_hide_peak() const { return measured_ && measured_->estimate().may_hide_peak(); }
  [[nodiscard]] Bytes need() const { return figures_.memory.need.value_or(Bytes{}); }

  // Before the job starts. A step with a smaller limit than its job's is an allocation of its own.
  void begin(const LimitFacts& limits, const Snapshot& now) {
    if (!asked_.is_measured) return;
    for (const auto& one : now.ancestors().all) {
      const bool is_its = one.limit.cgroup == asked_.cgroup || is_allocation(plan_, one.level, one.limit);
      const bool is_wider = one.limit.bytes.value_or(unlimited) > limit.bytes.value_or(unlimited);
      if (!is_its || is_wider || one.is_hidden || one.limit.is_of_a_run()) continue;
      level_ = one.level;
      limit = one.limit;
    }
    const auto first = limit.cgroup ? now.read.sample_above(level_) : std::nullopt;
    if (!first) return;
    figures_.memory.last_sample = *first;  // An earlier peak is not this run's.
    measured_.emplace(limits, figures_.memory);
    at_start_ = now.read.totals_above(level_);
    counts_ = now.counts().value_or(OomCounts{});
  }

  void look(const Snapshot& now, OuterNeeds& outer) {
    if (!measured_) return;
    if (const auto sample = outer.sample(level_, now)) measured_->add(*sample, now.at);
    const OomCounts before = std::exchange(counts_, now.counts().value_or(counts_));
    const Bytes size = limit.bytes.value_or(asked_.bytes);
    const bool ran_out = counts_.outer.at(level_) > before.outer.at(level_);
    if (!figures_.ran_out_at) measured_->note_growth(size, ran_out);
    if (ran_out) figures_.ran_out_at = now.at;
    if (ran_out) measured_->add_kill(size);
    Decision unused;  // The timeline is the command's.
    measured_->publish(unused);
    if (plan_.job.step) return;
    // Under --mem-per-cpu a step gets its CPUs' share. Steps with a --mem of their own must all have room.
    Bytes reserved;
    Bytes& least = figures_.memory.clues.for_steps;
    for (const auto& [part, its_need] : now.read.steps_above(level_)) {
      has_whole_step_ = has_whole_step_ || part >= size;
      if (part >= size) continue;
      has_shares_ = asked_.units > 1;
      const Bytes for_share = share_of(request_for_need(its_need), ratio(asked_.bytes, part));
      least = std::max(least, has_shares_ ? for_share : std::min(reserved += part, asked_.bytes));
    }
  }

  // A step that has all of the request may have asked for just that much.
  void see_srun(std::string_view line) {
    names_memory_ |= has_part(line, {"--mem=", "--mem-per"}) || has_word(line, "--mem", end_of_entry);
  }

  // Once the command has ended. Returns how many processes were killed in the allocation.
  int review(const Snapshot& now, Decision& decision) {
    if (!measured_) return 0;
    measured_->review(decision);
    if (has_whole_step_ && names_memory_) figures_.memory.clues.for_steps = asked_.bytes;
    const auto [counts, cpu] = now.read.totals_above(level_);
    if (cpu && at_start_.second) figures_.cpu = cpu->beyond(*at_start_.second).total();
    // A limit further in follows from the request if it is a step's share of it, or nearly all of it.
    const bool is_the_request = has_shares_ || need() > asked_.bytes * 7 / 8;
    if (counts.inner > at_start_.first.inner && is_the_request) figures_.ran_out_at = now.at;
    // Cgroup v1 forgets the kills of a step that has ended.
    return std::max(static_cast<int>(counts.kills - at_start_.first.kills), figures_.ran_out_at ? 1 : 0);
  }

 private:
  const Plan& plan_;
  const Allocation asked_ = plan_.allocation.value_or(Allocation{});
  AllocationFigures& figures_;
  std::size_t level_ = 0;
  std::optional<Measurements> measured_;
  std::pair<OomCounts, std::optional<CpuTime>> at_start_;
  OomCounts counts_;
  bool has_shares_ = false;
  bool has_whole_step_ = false;
  bool names_memory_ = false;
};

}  // namespace cgleash
