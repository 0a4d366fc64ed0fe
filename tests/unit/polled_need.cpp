// Adding up a process tree's memory, from a table that stands in for /proc.
#include "launcher/judge/polled_need.hpp"

#include "checks.hpp"
#include "launcher/poll/proc.hpp"

using namespace cgleash;

namespace {

Sample look_once(PolledNeed& table, const Members& members, Bytes limit, Readers readers,
                 std::optional<std::int64_t> lazy_frees = {}) {
  readers.sample_around = [](std::size_t /*level*/) { return Sample{}; };
  readers.own_cpu_time = [] { return Seconds{}; };
  Snapshot now{readers};
  now.lazy_frees.read = [lazy_frees] { return lazy_frees; };
  return table.measure(members, limit, now);
}

struct Tree {
  struct Memory {
    Bytes resident;
    std::optional<Bytes> share;  // Nothing if the process hides it.
    int forked_from = 0;
    bool borrows = false;
  };
  std::map<int, Memory> processes;
  int exact_reads = 0;
  std::optional<std::int64_t> lazy_frees;
  PolledNeed table;
  Readers readers{.status =
                      [this](int pid) {
                        const Bytes size = processes.at(pid).resident;
                        return std::optional(ProcessStatus{.anonymous = size, .high_water = size});
                      },
                  .share = [this](int pid, const ProcessStatus& /*status*/) -> std::optional<ProcessShare> {
                    ++exact_reads;
                    const Memory& memory = processes.at(pid);
                    if (!memory.share) return std::nullopt;
                    return ProcessShare{.anonymous = *memory.share, .whole_anonymous = memory.resident};
                  },
                  .have_same_memory = [this](int pid, int /*other*/) { return processes.at(pid).borrows; }};

  Sample measure() {
    Members members;
    for (const auto& [pid, memory] : processes) {
      const ProcessStat stat{
          .parent = memory.forked_from, .never_execed = memory.forked_from != 0, .resident = memory.resident};
      members[pid] = {.stat = stat, .readings = static_cast<int>(whole_mebibytes(memory.resident))};
    }
    return look_once(table, members, 100_MiB, readers, lazy_frees);
  }
  Bytes need() { return measure().need; }
};

}  // namespace

TEST_CASE_METHOD(Tree, "pages that three processes share count once") {
  processes = {{1, {60_MiB, 20_MiB}}, {2, {60_MiB, 20_MiB, 1}}, {3, {60_MiB, 20_MiB, 1}}};
  CHECK(need() == 60_MiB);
}

TEST_CASE_METHOD(Tree, "a tree that has not changed is not walked page by page again") {
  processes = {{1, {60_MiB, 30_MiB}}, {2, {60_MiB, 30_MiB, 1}}};
  need();
  exact_reads = 0;
  CHECK(need() == 60_MiB);
  CHECK(exact_reads == 0);
}

TEST_CASE_METHOD(Tree,
                 "a process that grows alone is walked again only if pages may have been freed lazily") {
  const auto [count, is_walked] = GENERATE(Catch::Generators::table<std::optional<std::int64_t>, bool>(
      {{7, false}, {8, true}, {std::nullopt, true}}));
  lazy_frees = 7;
  processes = {{1, {20_MiB, 20_MiB}}};
  need();
  REQUIRE(std::exchange(exact_reads, 0) > 0);
  lazy_frees = count;
  processes[1] = {50_MiB, 50_MiB};
  CHECK(need() == 50_MiB);
  CHECK((exact_reads > 0) == is_walked);
}

TEST_CASE_METHOD(Tree, "the lazy frees of other processes cost an idle job nothing") {
  lazy_frees = 7;
  processes = {{1, {20_MiB, 20_MiB}}};
  need();
  processes[1] = {50_MiB, 50_MiB};
  need();
  exact_reads = 0;
  lazy_frees = 8;
  CHECK(need() == 50_MiB);
  CHECK(exact_reads == 0);
}

TEST_CASE_METHOD(Tree, "growth that may pass the limit is measured exactly at once") {
  processes = {{1, {60_MiB, 30_MiB}}, {2, {60_MiB, 30_MiB, 1}}};
  need();
  processes[2] = {110_MiB, 80_MiB, 1};
  CHECK(need() == 110_MiB);
}

TEST_CASE_METHOD(Tree, "a program that hides its share counts with its resident size") {
  processes = {{1, {10_MiB, 10_MiB}}, {2, {40_MiB, std::nullopt}}};
  CHECK(need() == 50_MiB);
}

TEST_CASE_METHOD(Tree, "forks that hide their shares count only with what they cannot have inherited") {
  processes = {{1, {60_MiB, std::nullopt}}, {2, {60_MiB, std::nullopt, 1}}, {3, {70_MiB, std::nullopt, 1}}};
  Sample sample = measure();
  CHECK(sample.need == 70_MiB);
  CHECK(sample.unseen.of(Unseen::processes) == 120_MiB);
  processes[2].resident = 100_MiB;
  CHECK(need() == 110_MiB);
}

// The same happens to every process on a kernel that has no smaps_rollup.
TEST_CASE_METHOD(Tree, "eight idle forks whose shares cannot be read stay under the limit") {
  processes = {{1, {90_MiB, std::nullopt}}};
  for (int pid = 2; pid < 10; ++pid) processes[pid] = {90_MiB, std::nullopt, 1};
  CHECK(need() == 90_MiB);
}

TEST_CASE_METHOD(Tree, "a visible fork of a hidden process does not add its parent's pages again") {
  processes = {{1, {80_MiB, std::nullopt}}, {2, {80_MiB, 40_MiB, 1}}};
  CHECK(need() == 80_MiB);
}

TEST_CASE_METHOD(Tree, "processes with one address space count once") {
  processes = {{1, {60_MiB, 60_MiB}}, {2, {60_MiB, 60_MiB, 1, true}}, {3, {60_MiB, 60_MiB, 1, true}}};
  CHECK(need() == 60_MiB);
}

TEST_CASE("freed pages that forks share are not taken off what each has of its own") {
  const auto share = parse_share(
      "Pss: 119467 kB\nPss_Anon: 119467 kB\nShared_Dirty: 0 kB\nAnonymous: 256000 kB\nLazyFree: 153600 kB\n",
      {});
  CHECK(share.anonymous == 100_MiB);
}

TEST_CASE("shared pages that a process maps during a pass do not count twice") {
  // Of 90 MiB, the second maps a third when the first is read, and all when it is read itself.
  constexpr int first = 1 << 23;  // No real process has such a PID.
  Bytes of_second;
  PolledNeed table;
  const Readers readers{
      .status =
          [&](int pid) {
            return std::optional(ProcessStatus{.shared = pid == first ? 90_MiB : 30_MiB + of_second});
          },
      .share =
          [&](int pid, const ProcessStatus& /*status*/) {
            if (pid != first) of_second = 60_MiB;
            return std::optional(ProcessShare{.shared = pid == first ? 75_MiB : 45_MiB});
          },
      .shared_by_age = [](int /*pid*/) { return SharedByAge{.newer = 90_MiB}; }};
  const Members members{{first, {.stat = ProcessStat{}, .readings = 1}},
                        {first + 1, {.stat = ProcessStat{}, .readings = 1}}};
  CHECK(look_once(table, members, 100_MiB, readers).need <= 90_MiB);
}

TEST_CASE("older shared memory is no need, however it changes between two readings") {
  const auto [later, need] = GENERATE(table<SharedByAge, Bytes>({
      {{.older = 190_MiB, .newer = 10_MiB}, 10_MiB},
      {{.older = 100_MiB, .newer = 10_MiB}, 10_MiB},   // A fork has mapped it too.
      {{.older = 0_MiB, .newer = 10_MiB}, 10_MiB},     // It was unmapped.
      {{.older = 0_MiB, .newer = 0_MiB}, 0_MiB},       // The process is gone.
      {{.older = 190_MiB, .newer = 500_MiB}, 10_MiB},  // A file is mapped over a network as well.
  }));
  PolledNeed need_of_tree;
  const Readers readers{
      .status = [](int /*pid*/) { return std::optional(ProcessStatus{.shared = 200_MiB}); },
      .share = [](int /*pid*/,
                  const ProcessStatus& /*status*/) { return std::optional(ProcessShare{.shared = 200_MiB}); },
      .shared_by_age = [found = later](int /*pid*/) { return found; }};
  CHECK(look_once(need_of_tree, {{1, {.stat = ProcessStat{}, .readings = 1}}}, 64_MiB, readers).need == need);
}
