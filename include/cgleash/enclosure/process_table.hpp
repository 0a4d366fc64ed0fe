// The memory of a process tree, from /proc.
#pragma once

#include <array>
#include <map>
#include <optional>
#include <vector>

#include "cgleash/enclosure/readings.hpp"
#include "cgleash/sys/proc.hpp"

namespace cgleash {

// Adding up resident sizes is cheap, but counts a shared page in each process, and pages that were freed
// lazily. The exact sum makes the kernel walk every page table, so it is taken only when the cheap one leaves
// something open.
class ProcessTable {
 public:
  ProcessTable();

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
