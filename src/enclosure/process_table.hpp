// The memory of a process tree, from /proc.
#pragma once

#include <map>

#include "model/observation.hpp"
#include "sys/proc.hpp"

namespace cgleash {

// Adding up resident sizes is cheap, but counts a shared page in each process, and pages that were freed
// lazily. The exact sum makes the kernel walk every page table, so it is taken only when the cheap one leaves
// something open.
class ProcessTable {
 public:
  struct Reader {
    std::function<std::optional<ProcessStat>(int)> stat = read_stat;
    std::function<std::optional<ProcessStatus>(int)> status = read_status;
    std::function<std::optional<ProcessShare>(int, const ProcessStatus&)> share = read_share;
  };
  explicit ProcessTable(Reader reader);

  Sample measure(const std::vector<int>& pids, std::optional<Bytes> limit);

 private:
  struct Row {
    ProcessStat stat;
    ProcessStatus status;
    bool borrows_memory = false;  // A vfork child, which shows its parent's pages as its own.
  };

  void refresh(const std::vector<int>& pids);
  [[nodiscard]] ProcessShare exact_sum() const;
  void take_exact(Bytes doubt_above);
  void count_faults(std::int64_t total);

  Reader read_;
  std::map<int, Row> rows_;
  ProcessShare exact_;
  Bytes growth_;  // The most that the need can have grown since exact_ was taken.
  Bytes highest_;
  Seconds next_exact_{};
  std::int64_t faults_ = 0;
  std::array<std::int64_t, 2> huge_faults_{};  // The last two readings.
  Bytes faulted_;
};

}  // namespace cgleash
