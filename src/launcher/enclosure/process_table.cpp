#include "launcher/enclosure/process_table.hpp"

#include <linux/kcmp.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "cgleash/files.hpp"
#include "cgleash/text.hpp"
#include "launcher/judge/need.hpp"
#include "launcher/sys/machine.hpp"

namespace cgleash {
namespace {

constexpr Bytes too_small_to_matter = mebibytes(1);

Bytes not_negative(Bytes size) { return std::max(size, Bytes{}); }

std::int64_t huge_faults() {
  return counter(read_file(AT_FDCWD, "/proc/vmstat").value_or(""), "thp_fault_alloc");
}

}  // namespace

ProcessTable::ProcessTable(Reader reader) : read_(std::move(reader)) { huge_faults_.fill(huge_faults()); }

bool ProcessTable::have_same_memory(int pid, int other) {
  if (const long order = syscall(SYS_kcmp, pid, other, KCMP_VM, 0, 0); order >= 0) return order == 0;
  // Containers often forbid kcmp. A true fork starts without its parent's file pages, so its sizes differ.
  const auto before = read_status(other);
  const auto own = read_status(pid);
  const auto after = read_status(other);
  const auto between = [&](Bytes ProcessStatus::*size) {
    return (*own).*size >= std::min((*before).*size, (*after).*size) &&
           (*own).*size <= std::max((*before).*size, (*after).*size);
  };
  return before && own && after && between(&ProcessStatus::file) && between(&ProcessStatus::anonymous);
}

void ProcessTable::reread(int pid, Row& row) {
  const ProcessStatus before = std::exchange(row.status, read_.status(pid).value_or(ProcessStatus{}));
  growth_ += not_negative(row.status.held() - before.held());
  any_killed_ = any_killed_ || (row.status.being_killed() && !before.being_killed());
}

// False if no process has run.
bool ProcessTable::refresh(const Members& members) {
  bool changed = std::erase_if(rows_, [&](const auto& row) { return !members.contains(row.first); }) > 0;
  any_ended_ = changed;
  std::vector<int> forks;
  for (const auto& [pid, member] : members) {
    if (!member.stat || (pid == launched && member.stat->never_execed)) continue;
    const ProcessStat& stat = *member.stat;
    Row& row = rows_[pid];
    if (row.readings == member.readings) continue;
    changed = true;
    const bool is_new = row.readings == 0 || row.stat.start_tick != stat.start_tick ||
                        row.stat.never_execed != stat.never_execed;
    any_ended_ = any_ended_ || stat.children_faults != row.stat.children_faults;
    if (is_new) row = {};
    const Bytes known_growth = growth_;
    if (is_new || stat.state == 'Z' || stat.faults != row.stat.faults || stat.resident != row.stat.resident) {
      reread(pid, row);
    }
    // Copying a shared page adds to the need but not to the resident size; a huge page is only one fault.
    growth_ = std::max(growth_, known_growth + page_size() * (stat.faults - row.stat.faults));
    row.stat = stat;
    row.status.name = stat.name;
    row.status.threads = stat.threads;
    row.readings = member.readings;
    if (is_new && stat.never_execed) {
      row.inherited = row.not_its_own = row.status.anonymous;
      forks.push_back(pid);
    }
  }
  if (changed) place_forks(forks);
  return changed;
}

// Finds what each new fork has from its parent, and whether those that borrow memory still do.
void ProcessTable::place_forks(const std::vector<int>& forks) {
  std::map<int, int> last_child;
  for (auto& [pid, row] : rows_) {
    if (!row.stat.never_execed) continue;
    const int sibling = std::exchange(last_child[row.stat.parent], pid);
    const bool is_new = std::ranges::binary_search(forks, pid);
    if (!is_new && row.lender == 0) continue;
    row.lender = 0;
    for (const int other : {row.stat.parent, sibling}) {
      const auto found = rows_.find(other);
      if (row.lender != 0 || found == rows_.end() || found->second.lender == pid ||
          !read_.same_memory(pid, other)) {
        continue;
      }
      row.lender = found->second.lender != 0 ? found->second.lender : other;
      // The lender grows without running.
      if (rows_.contains(row.lender)) reread(row.lender, rows_.at(row.lender));
    }
    // Under another name, the parent has called exec since, and its sizes are new.
    const auto parent = rows_.find(row.stat.parent);
    if (is_new && parent != rows_.end() && parent->second.stat.name == row.stat.name) {
      const auto fresh = read_.status(parent->first);
      if (fresh && fresh->high_water > Bytes{}) {
        row.inherited = row.not_its_own = std::min(row.inherited, fresh->high_water);
      }
    }
  }
}

// A hidden process counts in full, so the pages that its forks have from it must not count again.
bool ProcessTable::has_hidden_forebear(const Row& row) const {
  const Row* fork = &row;
  for (std::size_t left = rows_.size(); left > 0 && fork->stat.never_execed; --left) {
    const auto parent = rows_.find(fork->stat.parent);
    if (parent == rows_.end()) break;
    fork = &parent->second;
    if (fork->hidden) return true;
  }
  return false;
}

void ProcessTable::read_shares(bool may_be_over, bool keep_lower) {
  for (auto& [pid, row] : rows_) {
    if (row.lender != 0) continue;
    auto share = read_.share(pid, row.status);
    // A process that changed its user or is not dumpable hides its shares, but not its resident size.
    if (!share) reread(pid, row);
    row.hidden = !share && row.status.high_water > Bytes{};
    if (!share) continue;
    if (share->shared > too_small_to_matter) {
      // The two readings are a moment apart, in which a process can unmap older pages or come to share them.
      // So what is left after taking them off counts only as far as newer pages were seen.
      const auto [older, newer] = read_.shared_by_age(pid, may_be_over);
      share->file += std::min(older, share->shared);
      share->shared = std::min(not_negative(share->shared - older), newer);
    }
    if (keep_lower) {
      share->anonymous = std::min(share->anonymous, not_negative(share->whole_anonymous - row.not_its_own));
      share->shared = std::min(share->shared, row.share.shared);
      // A page that it has mapped meanwhile may also be in the shares of those that were read before.
      const auto status = share->shared > Bytes{} ? read_.status(pid) : std::nullopt;
      if (status) {
        share->shared = not_negative(share->shared - not_negative(status->shared - row.status.shared));
      }
    }
    row.share = *share;
    row.status.anonymous = share->whole_anonymous;
    row.not_its_own = share->whole_anonymous - share->anonymous;
  }
  for (auto& [pid, row] : rows_) {
    if (!row.hidden && !has_hidden_forebear(row)) continue;
    row.not_its_own = row.inherited + (row.hidden ? Bytes{} : row.share.freed);
    if (row.hidden) row.share = {};
  }
}

void ProcessTable::add_up(const Members& members) {
  Sample& sum = sample_ = {
      .faulted = sample_.faulted, .major_faults = sample_.major_faults, .processes_polled = members.size()};
  Bytes largest;
  Bytes shares_of_files;
  Bytes page_tables;
  resident_ = files_ = {};
  for (const auto& [pid, row] : rows_) {
    if (row.lender != 0) continue;
    const ProcessStatus& status = row.status;
    const Bytes own = not_negative(status.anonymous - row.not_its_own);
    sum.need += own;
    sum.shared += std::min(row.share.shared, status.shared);
    sum.freed = std::max(sum.freed, row.share.freed);
    // A new fork may have pages that its parent had freed.
    if (row.hidden || row.share.whole_anonymous > Bytes{}) {
      largest = std::max(largest, status.anonymous - row.share.freed);
    }
    page_tables += status.page_tables;
    resident_ += status.held();
    files_ += status.file;
    shares_of_files += row.share.file;
    sum.mapped = std::max({sum.mapped, status.file, shares_of_files});
    if (row.hidden) sum.unseen.of(Unseen::processes) += status.anonymous + status.shared - own;
    Bytes& locked = sum.unseen.of(Unseen::locked);
    locked = std::max(locked, std::min(status.locked, status.file));
    Bytes& huge = sum.unseen.of(Unseen::huge_pages);
    huge = std::max(huge, status.huge_pages);
  }
  sum.need = std::max(sum.need, largest) + sum.shared + page_tables;
  if (std::ranges::any_of(members, [](const auto& member) { return !member.second.stat; })) {
    sum.unseen.of(Unseen::processes) = unlimited;
  }
}

Bytes ProcessTable::noise() const { return std::max(share_of(highest_, noise_share), too_small_to_matter); }

void ProcessTable::count_exactly(const Members& members, std::optional<Bytes> limit, bool may_be_over) {
  constexpr int longest_rest = 256;  // Passes that find nothing then take 0.4% of a core.
  const Seconds cpu_before = own_cpu_time();
  const Bytes known = std::max(highest_, sample_.need);
  around_at_pass_ = read_.need_around();
  read_shares(may_be_over, false);
  add_up(members);
  // A process that exits or maps a page during the pass moves shares between those read before and after.
  if (rows_.size() > 1 && sample_.need > std::min(highest_ + noise(), limit.value_or(unlimited))) {
    read_shares(may_be_over, true);
    add_up(members);
  }
  need_at_pass_ = sample_.need;
  files_at_pass_ = files_;
  growth_ = {};
  open_since_.reset();
  rest_per_cost_ = sample_.need > known + noise() ? 2 : std::min(rest_per_cost_ * 2, longest_rest);
  rest_until_ = now() + (own_cpu_time() - cpu_before) * rest_per_cost_;
  passes_.charge(cpu_before);
}

Sample ProcessTable::measure(const Members& members, std::optional<Bytes> limit) {
  const bool changed = refresh(members);
  if (changed || members.size() != sample_.processes_polled) add_up(members);

  const Bytes most = std::max(sample_.need, std::min(resident_, need_at_pass_ + growth_));
  const bool may_be_over = changed && most > limit.value_or(unlimited);
  // Forks that copy the pages which they share grow with no change in any resident size.
  const bool may_hide_peak = most > std::max(highest_, sample_.need) + noise();
  const bool may_differ = growth_ > noise() || files_ > files_at_pass_ + files_at_pass_ / 8 + mebibytes(8);
  if (!may_hide_peak) open_since_.reset();
  if (may_hide_peak && !open_since_) open_since_ = now();
  if (may_be_over || (may_hide_peak && now() >= rest_until_) || (may_differ && passes_.allows_reading())) {
    count_exactly(members, limit, may_be_over);
  }
  // Freed pages can be taken back with no fault.
  if (changed) growth_ = std::max(growth_, sample_.freed);
  highest_ = std::max(highest_, sample_.need);
  if (changed || members.empty()) count_faults();

  Sample sample = sample_;
  sample.any_ended = any_ended_;
  sample.any_killed = std::exchange(any_killed_, false);
  if (open_since_ && now() - *open_since_ > lasting_peak) {
    const Bytes at_most = std::min(most, need_at_pass_ + read_.need_around() - around_at_pass_);
    sample.unseen.of(Unseen::between_looks) = not_negative(at_most - sample.need);
  }
  return sample;
}

// A process's count does not tell huge pages from small ones. The machine's count bounds them.
void ProcessTable::count_faults() {
  rusage reaped{};
  getrusage(RUSAGE_CHILDREN, &reaped);
  std::int64_t total = reaped.ru_minflt + reaped.ru_majflt;
  std::int64_t major = reaped.ru_majflt;
  for (const auto& [pid, row] : rows_) {
    total += row.stat.faults + row.stat.children_faults;
    major += row.stat.major_faults;
  }
  sample_.major_faults = std::max(sample_.major_faults, major);
  const std::int64_t fresh = total - std::exchange(faults_, total);
  if (fresh <= 0) return;
  // Those counted last time may have come after the sizes were read, so they count once more.
  const std::int64_t earlier = std::exchange(huge_faults_[0], std::exchange(huge_faults_[1], huge_faults()));
  sample_.faulted +=
      largest_plain_fault() * fresh + huge_page_size() * std::min(fresh, huge_faults_[1] - earlier);
}

}  // namespace cgleash
