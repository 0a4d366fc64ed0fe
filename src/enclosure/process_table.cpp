#include "enclosure/process_table.hpp"

#include <linux/kcmp.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/text.hpp"
#include "judge/need.hpp"
#include "sys/files.hpp"
#include "sys/machine.hpp"

namespace cgleash {
namespace {

Bytes total(const ProcessShare& share) { return share.anonymous + share.shared; }

bool same_memory(int pid, const ProcessStat& stat, const ProcessStat& parent) {
  const long order = syscall(SYS_kcmp, pid, stat.parent, KCMP_VM, 0, 0);
  // Containers often forbid kcmp. A true fork starts without its parent's file pages, so its size differs.
  return order >= 0 ? order == 0
                    : stat.address_space == parent.address_space && stat.resident == parent.resident;
}

std::int64_t huge_faults() {
  return counter(read_file(AT_FDCWD, "/proc/vmstat").value_or(""), "thp_fault_alloc");
}

}  // namespace

ProcessTable::ProcessTable(Reader reader) : read_(std::move(reader)) { huge_faults_.fill(huge_faults()); }

void ProcessTable::refresh(const std::vector<int>& pids) {
  std::map<int, Row> rows;
  std::vector<int> forks;
  for (const int pid : pids) {
    auto stat = read_.stat(pid);
    if (!stat) continue;
    const auto known = rows_.find(pid);
    const bool is_new = known == rows_.end() || known->second.stat.start_tick != stat->start_tick;
    Row row = is_new ? Row{} : std::move(known->second);
    const bool first_thread_gone = stat->state == 'Z' && stat->threads > 1;
    if (is_new || first_thread_gone || stat->faults != row.stat.faults ||
        stat->resident != row.stat.resident) {
      const ProcessStatus status = read_.status(pid).value_or(ProcessStatus{});
      // Copying a shared page adds to the need but not to the resident size; a huge page is only one fault.
      growth_ += std::max(status.anonymous + status.shared - row.status.anonymous - row.status.shared,
                          page_size() * (stat->faults - row.stat.faults));
      row.status = status;
    }
    if (stat->never_execed && (is_new || row.borrows_memory)) forks.push_back(pid);
    row.borrows_memory = false;
    row.stat = std::move(*stat);
    rows.emplace(pid, std::move(row));
  }
  for (const int pid : forks) {
    Row& row = rows.at(pid);
    const auto parent = rows.find(row.stat.parent);
    row.borrows_memory = parent != rows.end() && same_memory(pid, row.stat, parent->second.stat);
    // If it has called exec since, what we read was still its parent's.
    const auto later = read_.stat(pid);
    if (!later || !later->never_execed) row = Row{.stat = {.start_tick = -1}};
  }
  rows_ = std::move(rows);
}

ProcessShare ProcessTable::exact_sum() const {
  ProcessShare sum;
  for (const auto& [pid, row] : rows_) {
    if (row.borrows_memory) continue;
    auto share = read_.share(pid, row.status);
    // A process that changed its user hides its shares, but not its resident size.
    const auto status = share ? std::nullopt : read_.status(pid);
    if (status) share = ProcessShare{status->anonymous, status->shared};
    if (!share) continue;
    sum.anonymous += share->anonymous;
    sum.shared += share->shared;
    sum.freed += share->freed;
  }
  if (sum.shared == Bytes{}) return sum;
  // A page that gained a user during the pass counts in the earlier ones with too large a share.
  Bytes newly_mapped;
  for (const auto& [pid, row] : rows_) {
    newly_mapped += std::max(read_.status(pid).value_or(ProcessStatus{}).shared - row.status.shared, Bytes{});
  }
  sum.shared = std::max(sum.shared - newly_mapped, Bytes{});
  return sum;
}

void ProcessTable::take_exact(Bytes doubt_above) {
  constexpr double share_of_core = 0.01;  // For passes that no limit hangs on.
  const Seconds started = own_cpu_time();
  exact_ = exact_sum();
  // A process that exits during the pass hands its share to one that is read later, and so counts twice.
  if (total(exact_) > doubt_above) {
    exact_ = std::min(exact_, exact_sum(), [](const auto& a, const auto& b) { return total(a) < total(b); });
  }
  // Freed pages can be taken back with no fault.
  growth_ = exact_.freed;
  next_exact_ = now() + (own_cpu_time() - started) / share_of_core;
}

Sample ProcessTable::measure(const std::vector<int>& pids, std::optional<Bytes> limit) {
  refresh(pids);
  rusage reaped{};
  getrusage(RUSAGE_CHILDREN, &reaped);
  std::int64_t faults = reaped.ru_minflt + reaped.ru_majflt;
  ProcessShare resident;
  Bytes largest;
  Bytes mapped;
  for (const auto& [pid, row] : rows_) {
    faults += row.stat.faults + row.stat.children_faults;
    if (row.borrows_memory) continue;
    resident.anonymous += row.status.anonymous;
    resident.shared += row.status.shared;
    mapped = std::max(mapped, row.status.file);
    largest = std::max(largest, row.status.anonymous + row.status.shared);
  }

  const Bytes most = std::min(total(resident), total(exact_) + growth_);
  constexpr Bytes small_helpers = kibibytes(256);  // Too little to share anything that matters.
  const bool alone = total(resident) - largest < small_helpers;
  const Bytes noise = share_of(highest_, noise_share);
  const bool may_be_over = limit && most > *limit;
  const bool may_differ = growth_ > std::max(mebibytes(1), noise) && now() >= next_exact_;
  if (may_be_over || may_differ) {
    take_exact(alone ? unlimited : std::min(highest_ + noise, limit.value_or(unlimited)));
  } else if (alone && exact_.freed == Bytes{}) {
    exact_ = resident;
  }
  const Bytes need = std::clamp(total(exact_), std::max(largest - exact_.freed, Bytes{}), total(resident));
  highest_ = std::max(highest_, need);
  count_faults(faults);
  return {.need = need,
          .shared = std::min(exact_.shared, resident.shared),
          .mapped = mapped,
          .freed = exact_.freed,
          .faulted = faulted_};
}

// A process's count does not tell huge pages from small ones. The machine's count bounds them.
void ProcessTable::count_faults(std::int64_t total) {
  const std::int64_t fresh = total - std::exchange(faults_, total);
  if (fresh <= 0) return;
  // Those counted last time may have come after the sizes were read, so they count once more.
  const std::int64_t earlier = std::exchange(huge_faults_[0], std::exchange(huge_faults_[1], huge_faults()));
  faulted_ += page_size() * fresh + huge_page_size() * std::min(fresh, huge_faults_[1] - earlier);
}

}  // namespace cgleash
