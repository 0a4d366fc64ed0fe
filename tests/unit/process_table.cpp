// Adding up a process tree's memory, from a table that stands in for /proc.
#include "enclosure/process_table.hpp"

#include "checks.hpp"

using namespace cgleash;

namespace {

struct Tree {
  struct Memory {
    Bytes resident;
    std::optional<Bytes> share;  // Nothing if the process hides it.
  };
  std::map<int, Memory> processes;
  int exact_reads = 0;
  ProcessTable table{
      {[this](int pid) { return std::optional(ProcessStat{.resident = processes.at(pid).resident}); },
       [this](int pid) { return std::optional(ProcessStatus{.anonymous = processes.at(pid).resident}); },
       [this](int pid, const ProcessStatus& /*status*/) {
         ++exact_reads;
         const auto share = processes.at(pid).share;
         return share ? std::optional(ProcessShare{*share}) : std::nullopt;
       }}};

  Bytes need() {
    std::vector<int> pids;
    pids.reserve(processes.size());
    for (const auto& [pid, memory] : processes) pids.push_back(pid);
    return table.measure(pids, 100_MiB).need;
  }
};

}  // namespace

TEST_CASE_METHOD(Tree, "pages that three processes share count once") {
  processes = {{1, {60_MiB, 20_MiB}}, {2, {60_MiB, 20_MiB}}, {3, {60_MiB, 20_MiB}}};
  CHECK(need() == 60_MiB);
}

TEST_CASE_METHOD(Tree, "a tree that has not changed is not walked page by page again") {
  processes = {{1, {60_MiB, 30_MiB}}, {2, {60_MiB, 30_MiB}}};
  need();
  exact_reads = 0;
  CHECK(need() == 60_MiB);
  CHECK(exact_reads == 0);
}

TEST_CASE_METHOD(Tree, "growth that may pass the limit is measured exactly at once") {
  processes = {{1, {60_MiB, 30_MiB}}, {2, {60_MiB, 30_MiB}}};
  need();
  processes[2] = {110_MiB, 80_MiB};
  CHECK(need() == 110_MiB);
}

TEST_CASE_METHOD(Tree, "a process that hides its share counts with its resident size") {
  processes = {{1, {10_MiB, 10_MiB}}, {2, {40_MiB, std::nullopt}}};
  CHECK(need() == 50_MiB);
}
