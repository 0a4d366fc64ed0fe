// The memory of a process tree, as a lower and an upper bound.
//
// Resident sizes are cheap, but count a shared page in each process, and pages that were freed lazily. The
// exact shares make the kernel walk every page table, so they are read only when the bounds are far apart.
#pragma once

#include "launcher/judge/surroundings.hpp"

namespace cgleash {

class PolledNeed {
 public:
  struct Row {
    ProcessStat stat;
    ProcessStatus status;
    int readings = 0;
    int memory_of = 0;    // After vfork or CLONE_VM, the process whose pages this one shows as its own.
    Bytes inherited;      // The most that it can have got from its parent.
    Bytes not_its_own;    // A process gains only pages of its own, so what it has beyond this is surely need.
    ProcessShare share;   // At the last exact pass.
    bool hidden = false;  // Its share cannot be read.
  };
  std::map<int, Row> rows;
  Surroundings surroundings;
  bool any_killed = false;  // Since the sample before, a process was sent SIGKILL.
  bool any_ended = false;   // Since then, one was reaped.

  void add_death(const ChildEnded& child) {
    reaped_faults_ += child.faults;
    reaped_major_faults_ += child.major_faults;
    largest_dead_ = std::max(largest_dead_, child.high_water);
  }

  Sample measure(const Members& members, Bytes limit, const Snapshot& now) {
    const Bytes growth_before = growth_;
    const bool changed = refresh(members, now);
    if (changed) add_up();
    if (growth_ > std::max(growth_before, noise()) && now.lazy_frees() != lazy_frees_) lazy_frees_.reset();
    const Bytes most = std::max(sample_.need, std::min(resident_, need_at_pass_ + growth_));
    const bool may_be_over = changed && most > limit;
    // Forks that copy the pages which they share grow with no change in any resident size.
    const bool may_hide_peak = most > std::max(highest_, sample_.need) + noise();
    // The resident sizes may hold pages that are shared, or were freed lazily.
    const bool may_count_too_much = resident_ - sample_.need > noise() || !lazy_frees_;
    const bool may_differ = (growth_ > noise() && may_count_too_much) ||
                            files_ > files_at_pass_ + files_at_pass_ / 8 + mebibytes(8);
    open_since_ = may_hide_peak ? std::min(open_since_, now.at) : for_ever;
    if (may_be_over || ((may_hide_peak || may_differ) && now.at >= passes_.due_at)) {
      count_exactly(limit, now);
    }
    // Freed pages can be taken back with no fault.
    if (changed) growth_ = std::max(growth_, sample_.freed);
    highest_ = std::max(highest_, sample_.need);
    if (changed || members.empty()) count_faults(now);

    Sample sample = sample_;
    if (std::ranges::any_of(members, [](const auto& member) { return !member.second.stat; })) {
      sample.unseen.of(Unseen::processes) = unlimited;
    }
    if (now.at - open_since_ > lasting_peak) {
      const Bytes at_most = std::min(most, need_at_pass_ + surroundings.read(now).need - around_at_pass_);
      sample.unseen.of(Unseen::between_looks) = not_negative(at_most - sample.need);
    }
    surroundings.add_to(sample, rows, changed, now);
    return sample;
  }

 private:
  [[nodiscard]] Bytes noise() const { return noise_at(highest_); }

  void reread(int pid, Row& row, const Readers& read) {
    const ProcessStatus before = std::exchange(row.status, read.status(pid).value_or(ProcessStatus{}));
    growth_ += not_negative(row.status.held() - before.held());
    any_killed = any_killed || (row.status.being_killed() && !before.being_killed());
  }

  // False if no process has run.
  bool refresh(const Members& members, const Snapshot& now) {
    bool changed = std::erase_if(rows, [&](const auto& row) { return !members.contains(row.first); }) > 0;
    any_ended = changed;
    any_killed = false;
    std::vector<int> forks;
    for (const auto& [pid, member] : members) {
      // Until its exec, the main process is a copy of ours.
      if (!member.stat || (pid == now.main && member.stat->never_execed)) continue;
      const ProcessStat& stat = *member.stat;
      Row& row = rows[pid];
      if (row.readings == member.readings) continue;
      changed = true;
      const bool is_new = row.readings == 0 || row.stat.start_tick != stat.start_tick ||
                          row.stat.never_execed != stat.never_execed;
      any_ended = any_ended || stat.children_faults != row.stat.children_faults;
      if (is_new) row = {};
      const Bytes known_growth = growth_;
      if (is_new || stat.state == 'Z' || stat.faults != row.stat.faults ||
          stat.resident != row.stat.resident) {
        reread(pid, row, now.read);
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
    if (changed) place_forks(forks, now.read);
    return changed;
  }

  // Finds what each new fork has from its parent, and whether those that use another's memory still do.
  void place_forks(const std::vector<int>& forks, const Readers& read) {
    std::map<int, int> last_child;
    for (auto& [pid, row] : rows) {
      if (!row.stat.never_execed) continue;
      const int sibling = std::exchange(last_child[row.stat.parent], pid);
      const bool is_new = std::ranges::binary_search(forks, pid);
      if (!is_new && row.memory_of == 0) continue;
      row.memory_of = 0;
      for (const int other : {row.stat.parent, sibling}) {
        const auto found = rows.find(other);
        if (found == rows.end() || found->second.memory_of == pid) continue;
        if (!read.have_same_memory(pid, other)) continue;
        row.memory_of = found->second.memory_of != 0 ? found->second.memory_of : other;
        // That process grows without running.
        if (rows.contains(row.memory_of)) reread(row.memory_of, rows.at(row.memory_of), read);
        break;
      }
      // Under another name, the parent has called exec since, and its sizes are new.
      const auto parent = rows.find(row.stat.parent);
      if (!is_new || parent == rows.end() || parent->second.stat.name != row.stat.name) continue;
      const Bytes most = read.status(parent->first).value_or(ProcessStatus{}).high_water;
      if (most > Bytes{}) row.inherited = row.not_its_own = std::min(row.inherited, most);
    }
  }

  // A hidden process counts in full, so the pages that its forks have from it must not count again.
  [[nodiscard]] bool is_or_came_from_hidden(const Row* row) const {
    for (auto left = rows.size(); left > 0 && !row->hidden; --left) {
      if (!row->stat.never_execed || !rows.contains(row->stat.parent)) break;
      row = &rows.at(row->stat.parent);
    }
    return row->hidden;
  }

  void read_shares(bool keep_lower, const Readers& read) {
    for (auto& [pid, row] : rows) {
      if (row.memory_of != 0) continue;
      auto share = read.share(pid, row.status);
      // A process that changed its user or is not dumpable hides its shares, but not its resident size.
      if (!share) reread(pid, row, read);
      row.hidden = !share && row.status.high_water > Bytes{};
      if (!share) continue;
      if (share->shared > mebibytes(1)) {
        // The two readings are a moment apart, in which a process can unmap older pages or come to share
        // them. So what is left after taking them off counts only as far as newer pages were seen.
        const auto [older, newer] = read.shared_by_age(pid);
        share->file += std::min(older, share->shared);
        share->shared = std::min(not_negative(share->shared - older), newer);
      }
      if (keep_lower) {
        share->anonymous = std::min(share->anonymous, not_negative(share->whole_anonymous - row.not_its_own));
        share->shared = std::min(share->shared, row.share.shared);
        // A page that it has mapped meanwhile may also be in the shares of those that were read before.
        const auto status = share->shared > Bytes{} ? read.status(pid) : std::nullopt;
        const Bytes grown = status ? not_negative(status->shared - row.status.shared) : Bytes{};
        share->shared = not_negative(share->shared - grown);
      }
      row.share = *share;
      row.status.anonymous = share->whole_anonymous;
      row.not_its_own = share->whole_anonymous - share->anonymous;
    }
    for (auto& [pid, row] : rows) {
      if (row.hidden) row.share = {};
      if (is_or_came_from_hidden(&row)) row.not_its_own = row.inherited + row.share.freed;
    }
    add_up();
  }

  void add_up() {
    Sample& sum = sample_ = {.faulted = sample_.faulted, .major_faults = sample_.major_faults};
    Bytes largest;
    Bytes shares_of_files;
    resident_ = files_ = {};
    for (const auto& [pid, row] : rows) {
      if (row.memory_of != 0) continue;
      const ProcessStatus& status = row.status;
      const Bytes own = not_negative(status.anonymous - row.not_its_own);
      sum.need += own;
      sum.shared += std::min(row.share.shared, status.shared);
      sum.freed = std::max(sum.freed, row.share.freed);
      // A new fork may have pages that its parent had freed.
      const bool was_read = row.hidden || row.share.whole_anonymous > Bytes{};
      if (was_read) largest = std::max(largest, status.anonymous - row.share.freed);
      sum.buffers += status.page_tables;
      resident_ += status.held();
      files_ += status.file;
      shares_of_files += row.share.file;
      sum.mapped = std::max({sum.mapped, status.file, shares_of_files});
      if (row.hidden) sum.unseen.of(Unseen::processes) += status.anonymous + status.shared - own;
      Bytes& locked = sum.unseen.of(Unseen::locked);
      locked = std::max(locked, std::min(status.locked, status.file));
      sum.unseen.of(Unseen::huge_pages) = std::max(sum.unseen.of(Unseen::huge_pages), status.huge_pages);
    }
    sum.need = std::max(sum.need, largest) + sum.shared + sum.buffers;
  }

  void count_exactly(Bytes limit, const Snapshot& now) {
    const Seconds cpu_before = now.read.own_cpu_time();
    const Bytes known = std::max(highest_, sample_.need);
    around_at_pass_ = surroundings.read(now).need;
    lazy_frees_ = now.lazy_frees();
    read_shares(false, now.read);
    // A process that exits or maps a page during the pass moves shares between those read before and after.
    if (rows.size() > 1 && sample_.need > std::min(highest_ + noise(), limit)) {
      read_shares(true, now.read);
    }
    need_at_pass_ = sample_.need;
    files_at_pass_ = files_;
    growth_ = {};
    open_since_ = for_ever;
    // While the need rises, the passes follow each other closely. After that, each rest is twice the last.
    if (sample_.need > known + noise()) found_at_ = now.at;
    const Seconds cost = now.read.own_cpu_time() - cpu_before;
    passes_.charge(cost, now.at, std::max(cost * 3, now.at - found_at_));
  }

  // A process's count does not tell huge pages from small ones. The machine's count bounds them.
  void count_faults(const Snapshot& now) {
    std::int64_t total = reaped_faults_;
    std::int64_t major = reaped_major_faults_;
    for (const auto& [pid, row] : rows) {
      total += row.stat.faults + row.stat.children_faults;
      major += row.stat.major_faults;
    }
    sample_.major_faults = std::max(sample_.major_faults, major);
    const std::int64_t fresh = total - std::exchange(faults_, total);
    if (fresh <= 0) return;
    // Those counted last time may have come after the sizes were read, so they count once more.
    auto& [older, newer] = surroundings.huge_faults;
    const std::int64_t huge = now.huge_faults() - std::exchange(older, newer);
    newer = now.huge_faults();
    const bool was_tiny = rows.empty() && highest_ == Bytes{} && largest_dead_ <= tiny_job;
    const Bytes plain = was_tiny ? page_size() : now.largest_plain_fault();
    sample_.faulted += plain * fresh + huge_page_size() * std::min(fresh, huge);
  }

  Sample sample_;
  Bytes resident_;
  Bytes files_;
  Bytes files_at_pass_;
  Bytes need_at_pass_;
  Bytes around_at_pass_;
  Bytes growth_;  // The most that the need can have grown since the last exact pass.
  Bytes highest_;
  Bytes largest_dead_;
  Budget passes_;                           // For the exact passes that no limit hangs on.
  Seconds found_at_{};                      // When one last showed more than was known.
  Seconds open_since_ = for_ever;           // Since when the bounds have left room for a new peak.
  std::optional<std::int64_t> lazy_frees_;  // The machine's count, if unchanged since the last exact pass.
  std::int64_t faults_ = 0;
  std::int64_t reaped_faults_ = 0;
  std::int64_t reaped_major_faults_ = 0;
};

}  // namespace cgleash
