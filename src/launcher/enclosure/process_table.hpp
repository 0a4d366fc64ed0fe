// The memory of a process tree, as a lower and an upper bound.
//
// Resident sizes are cheap, but count a shared page in each process, and pages that were freed lazily. The
// exact shares make the kernel walk every page table, so they are read only when the bounds are far apart.
#pragma once

#include "launcher/enclosure/cpu_budget.hpp"
#include "launcher/enclosure/process_tree.hpp"
#include "launcher/model/observation.hpp"
#include "launcher/sys/shared_memory.hpp"

namespace cgleash {

class ProcessTable {
 public:
  struct Reader {
    std::function<std::optional<ProcessStatus>(int)> status = read_status;
    std::function<std::optional<ProcessShare>(int, const ProcessStatus&)> share = read_share;
    std::function<bool(int, int)> same_memory = have_same_memory;
    std::function<SharedByAge(int, bool)> shared_by_age = SharedMemoryReader();
    std::function<Bytes()> need_around = [] { return Bytes{}; };  // Of the enclosing cgroup, or the machine.
  };
  struct Row {
    ProcessStat stat;
    ProcessStatus status;
    int readings = 0;
    int lender = 0;   // After vfork or CLONE_VM, the process whose pages this one shows as its own.
    Bytes inherited;  // The most that it can have got from its parent.
    // A process gains only pages of its own, so what it has beyond this is surely need.
    Bytes not_its_own;
    ProcessShare share;   // At the last exact pass.
    bool hidden = false;  // Its share cannot be read.
  };

  int launched = 0;  // This process is a copy of ours until it calls exec.

  explicit ProcessTable(Reader reader);
  Sample measure(const Members& members, std::optional<Bytes> limit);
  [[nodiscard]] const std::map<int, Row>& rows() const { return rows_; }

 private:
  static bool have_same_memory(int pid, int other);
  bool refresh(const Members& members);
  void reread(int pid, Row& row);
  void place_forks(const std::vector<int>& forks);
  void read_shares(bool may_be_over, bool keep_lower);
  [[nodiscard]] bool has_hidden_forebear(const Row& row) const;
  void add_up(const Members& members);
  void count_exactly(const Members& members, std::optional<Bytes> limit, bool may_be_over);
  [[nodiscard]] Bytes noise() const;
  void count_faults();

  Reader read_;
  std::map<int, Row> rows_;
  Sample sample_;
  Bytes resident_;
  Bytes files_;
  Bytes files_at_pass_;
  Bytes need_at_pass_;
  Bytes growth_;  // The most that the need can have grown since the last exact pass.
  Bytes highest_;
  CpuBudget passes_{0.005, Seconds(0.1)};  // For the exact passes that no limit hangs on.
  // Passes for a peak that the bounds leave open. Each one that finds none doubles the rest before the next.
  int rest_per_cost_ = 2;
  Seconds rest_until_{};
  std::optional<Seconds> open_since_;
  Bytes around_at_pass_;
  bool any_ended_ = false;
  bool any_killed_ = false;
  std::int64_t faults_ = 0;
  std::array<std::int64_t, 2> huge_faults_{};  // The last two readings.
};

}  // namespace cgleash
