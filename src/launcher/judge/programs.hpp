// Which programs held the job's memory, and when. Each figure is a lower bound, so the highest one stands.
#pragma once

#include "launcher/judge/need.hpp"
#include "launcher/judge/program_name.hpp"

namespace cgleash {

struct Process {
  int pid = 0;
  ProcessStat stat;
  ProcessStatus status;
  Bytes bytes;      // Its part of the need, with shared pages counted in full.
  Bytes of_others;  // Under polling, the part of that which is counted for the forks that share it.
  Runtime runtime;
  std::string program;  // Empty until it is known.
};
using Processes = std::vector<Process>;

class Programs {
 public:
  explicit Programs(ProgramFigures& so_far) : figures_(so_far) {}

  // Each change of the need is followed by one more list, of the job at rest.
  [[nodiscard]] bool wants_list(Bytes need) const { return !is_at_rest_ || differ(need, need_at_list_); }

  // The processes come oldest first. Unless `is_whole`, some of the need is in others, which are exiting.
  void add(const Processes& processes, bool is_whole, const NeedEstimate& need, const Snapshot& now) {
    const Sample& sample = need.last();
    Bytes resident;
    for (const Process& process : processes) resident += process.status.anonymous;
    const Bytes repeated = is_whole ? resident - (sample.need - sample.shared - sample.buffers) : unlimited;
    const Bytes spike = need.need() > highest_need_ ? need.need() - sample.need : Bytes{};
    const bool rests = is_whole && !differ(sample.need, need_at_list_);
    const bool reads_shares = rests && !is_at_rest_ && std::max(repeated, sample.shared) > mebibytes(1) &&
                              resident + sample.shared < most_to_walk;
    std::tie(is_at_rest_, need_at_list_, highest_need_) = std::tuple(rests, sample.need, need.need());

    std::map<std::string, Sums> sums;
    explained_ = sample.need;
    std::map<int, Process> before = std::exchange(known_, {});
    for (Process process : processes) {
      const ProcessStatus& status = process.status;
      const Process& earlier = before[process.pid];
      process.program = identify(process, earlier, now);
      // A peak between two samples is that of the process whose high-water mark has risen.
      const Bytes most =
          std::clamp(status.high_water - status.file - status.shared, status.anonymous,
                     status.anonymous + (status.high_water > earlier.status.high_water ? spike : Bytes{}));
      process.bytes += most - status.anonymous;
      explained_ += most - status.anonymous;
      const Bytes own = process.stat.never_execed ? Bytes{} : not_negative(most - sample.freed);
      const auto share = reads_shares ? now.read.share(process.pid, status) : std::nullopt;
      Sums& sum = sums[process.program];
      sum.own += share ? share->anonymous : own;
      sum.resident += most;
      sum.shared = share ? sum.shared + share->shared : std::max(sum.shared, status.shared);
      sum.page_tables += status.page_tables;
      ++sum.processes;
      known_[process.pid] = process;
    }
    is_at_rest_ = sums.erase("") == 0 && rests;
    pass_time(now.at);
    steps_.clear();
    for (const auto& [name, sum] : sums) {
      // At worst, all the pages that the resident sizes count more than once are this program's.
      const Bytes anonymous = std::max(sum.own, sum.resident - not_negative(repeated));
      steps_[name] = {name, anonymous + std::min(sum.shared, sample.shared) + sum.page_tables, sum.processes};
    }
    rank(need.need(), now.at);
  }

  void add_death(const ChildEnded& child) {
    if (!child.name.empty()) killed_.push_back(child);
  }

  // At each look. `files` is the most that any process was seen to map.
  void publish(Bytes need, Bytes files, Seconds at) {
    pass_time(at);
    // A large process can live and be killed between two looks, or grow a long way.
    for (const ChildEnded& child : killed_) {
      Process& process = known_[child.pid];
      if (process.stat.name != child.name || process.program.empty()) {
        process = {.pid = child.pid, .stat = {child.name}, .program = program_name(child.name, "")};
        ++steps_[process.program].processes;
        ++entry(process.program, at).runs;
      }
      if (child.high_water <= process.status.high_water) continue;
      const Bytes grown = not_negative(std::min(child.high_water - files, need) - process.bytes);
      process.bytes += grown;
      explained_ += grown;
      steps_[process.program].bytes += grown;
    }
    if (!killed_.empty()) rank(need, at);
    killed_.clear();
    if (all_.empty()) return;  // The front keeps the supervisor's table.
    std::vector<Program>& table = figures_.table = {};
    for (const auto& [name, program] : all_) table.push_back(program);
    std::ranges::sort(table, {}, [](auto& one) { return std::pair(Bytes{} - one.peak, one.name); });
    for (std::size_t i = most_kept; i < table.size(); ++i) {
      if (!steps_.contains(table[i].name)) all_.erase(table[i].name);
    }
    table.resize(std::min(table.size(), most_reported));
    const bool saw_peak = need - most_explained_ <= std::max(need / 20, mebibytes(3));
    for (Program& program : table) program.at_jobs_peak = saw_peak ? program.at_jobs_peak : std::nullopt;
  }

 private:
  static constexpr Bytes most_to_walk = mebibytes(2048);  // The kernel counts shares at some 10 ms a GiB.
  static constexpr std::size_t most_kept = 100;
  static constexpr std::size_t most_reported = 20;
  static constexpr std::size_t most_processes_reported = 5;

  struct Sums {
    Bytes own;  // A fork may have no page of its own.
    Bytes resident;
    Bytes shared;
    Bytes page_tables;
    int processes = 0;
  };

  static bool differ(Bytes one, Bytes other) {
    const auto [low, high] = std::minmax(one, other);
    return high - low > noise_at(high);
  }

  Program& entry(const std::string& name, Seconds at) {
    return all_.try_emplace(name, Program{name, {}, at, at}).first->second;
  }

  // A program is taken to run until a list shows that it has ended.
  void pass_time(Seconds at) {
    for (const auto& [name, step] : steps_) {
      Program& program = entry(name, at);
      program.running += at - std::exchange(program.end, at);
    }
  }

  std::string identify(const Process& process, const Process& earlier, const Snapshot& now) {
    const ProcessStat& stat = process.stat;
    const auto image = [](const ProcessStat& of) {
      return std::tie(of.start_tick, of.arguments_at, of.name);
    };
    std::string known = image(stat) == image(earlier.stat) ? earlier.program : "";
    // One that hangs on a file system may hold the lock on its arguments, or have a thread that does.
    const bool has_run = earlier.pid != 0 && stat.faults != earlier.stat.faults;
    // Without random addresses, only the arguments show that an interpreter has gone on to another script.
    const bool is_read_again = has_run && stat.state != 'D' && stat.threads == 1 && !stat.never_execed;
    if (!known.empty() && !is_read_again) return known;
    const Process parent = known_.contains(stat.parent) ? known_.at(stat.parent) : Process{};
    if (stat.never_execed && stat.arguments_at == parent.stat.arguments_at) return parent.program;
    if (stat.state == 'D' && !has_run) return "";
    const std::string arguments = now.read.text(process.pid, "cmdline");
    const bool is_worker = has_part(arguments, {"--multiprocessing-fork", "forkserver import main",
                                                "resource_tracker import main", "joblib.externals.loky"});
    if (is_worker && parent.pid != 0) return parent.program;
    std::string name = arguments.empty() ? "" : program_name(stat.name, arguments);
    if (!known.empty() && name.find(' ') == name.npos) return known;  // It may have written over them.
    if (!name.empty() && name != earlier.program) ++entry(name, now.at).runs;
    return name;
  }

  void rank(Bytes need, Seconds at) {
    Step& first = figures_.step = {};
    Step& second = figures_.next = {};
    Bytes named;
    for (auto& [name, step] : steps_) {
      step = {name, std::min(step.bytes, need), step.processes};
      named += step.bytes;
      Program& program = entry(name, at);
      std::tie(program.peak, program.end) = std::pair(std::max(program.peak, step.bytes), at);
      if (step.bytes >= second.bytes) second = step;
      if (second.bytes >= first.bytes) std::swap(first, second);
    }
    // Of two lists at much the same need, the one that puts more of it down to programs stands for the peak.
    const Bytes explained = std::min(explained_, need);
    if (differ(explained, most_explained_) ? explained < most_explained_ : named < named_at_peak_) return;
    std::tie(most_explained_, named_at_peak_) = std::pair(std::max(most_explained_, explained), named);
    for (auto& [name, program] : all_) {
      // Beside a victim that filled the limit, the others had ended since the last list.
      const Bytes room = name == first.name ? need : need - first.bytes;
      program.at_jobs_peak = steps_.contains(name) ? std::min(steps_.at(name).bytes, room) : Bytes{};
    }
    std::vector<ProcessSize>& largest = figures_.largest = {};
    for (const auto& [pid, process] : known_) largest.push_back({pid, process.stat.name, process.bytes});
    std::ranges::sort(largest, std::greater(), [](auto& one) { return std::pair(one.bytes, one.pid); });
    largest.resize(std::min(largest.size(), most_processes_reported));
  }

  ProgramFigures& figures_;
  std::map<std::string, Program> all_;
  std::map<std::string, Step> steps_;  // These two are from the last list.
  std::map<int, Process> known_;
  std::vector<ChildEnded> killed_;
  Bytes need_at_list_;
  Bytes highest_need_;
  Bytes explained_;  // The job's need at that list, and what its processes are known to have had above that.
  Bytes most_explained_;
  Bytes named_at_peak_;
  bool is_at_rest_ = false;
};

}  // namespace cgleash
