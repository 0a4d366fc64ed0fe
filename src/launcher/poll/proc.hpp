// What /proc says of a process. This folder only reads.
#pragma once

#include <linux/kcmp.h>
#include <sys/syscall.h>

#include <charconv>
#include <climits>

#include "launcher/system/machine.hpp"

namespace cgleash {

// False when /proc is missing, or shows another PID namespace, whose numbers we must not signal.
inline bool proc_is_ours() {
  static bool ours = false;
  std::array<char, 32> target{};
  const bool was_read = !ours && readlink("/proc/self", target.data(), target.size() - 1) > 0;
  if (was_read) ours = to_integer(target.data()) == getpid();
  return ours;
}

// What holds a job that has no cgroup, and a warning for each thing that it then cannot have.
inline Enforcement polling_enforces(const Plan& plan) {
  return plan.enforce != Enforce::off && proc_is_ours() ? Enforcement::poll : Enforcement::none;
}

inline void warn_of_polling(const Plan& plan, std::vector<Warning>& warnings) {
  if (!proc_is_ours()) {
    warnings.push_back(
        {fmt::format("No limit{} is applied and nothing is measured: /proc is missing, or belongs to another "
                     "PID namespace. Mount it, as \"unshare --mount-proc\" does.",
                     plan.time ? " but --time" : "")});
  }
  if (polling_enforces(plan) == Enforcement::none) return;
  if (plan.protect) warnings.push_back({"--protect is not applied: it needs cgroup v2."});
  if (plan.stall_timeout) warnings.push_back({"--stall-timeout is not applied: it needs a cgroup."});
  if (!plan.hard || !plan.swap || (*plan.swap == Bytes{} && machine_swap() == Bytes{})) return;
  warnings.push_back({"Swap is not limited without a cgroup: swapped pages count toward the memory limit.",
                      *plan.swap > Bytes{}});
}

// One of another PID namespace shows as 0, and is left out.
inline std::vector<int> parse_pids(std::string_view text) {
  std::vector<int> pids;
  for (const auto word : split(text)) {
    const auto pid = to_integer(word).value_or(0);
    if (pid > 0 && pid <= INT32_MAX) pids.push_back(static_cast<int>(pid));
  }
  return pids;
}

inline std::optional<ProcessStat> parse_stat(std::string_view text) {
  // The name may hold spaces and parentheses.
  const auto open = text.find('(');
  const auto close = text.rfind(')');
  if (open == std::string_view::npos || close == std::string_view::npos || close < open) return std::nullopt;
  const auto fields = split(trim(text.substr(close + 1)), " ");
  if (fields.size() < 22) return std::nullopt;
  // Numbered as in proc(5).
  const auto field = [&](std::size_t n) {
    const auto number = n - 3 < fields.size() ? to_integer(fields[n - 3]) : std::nullopt;
    return std::clamp<std::int64_t>(number.value_or(0), 0, unlimited.count);
  };
  const auto ticks = [&](std::size_t n) {
    return std::chrono::microseconds(1'000'000 / sysconf(_SC_CLK_TCK)) *
           std::min(field(n), std::int64_t{1} << 40);
  };
  constexpr std::int64_t forked_without_exec = 0x40;
  constexpr std::int64_t terminal_stops = (1 << (SIGTTIN - 1)) | (1 << (SIGTTOU - 1));
  return ProcessStat{.name = std::string(text.substr(open + 1, close - open - 1)),
                     .state = fields[0][0],
                     .parent = static_cast<int>(std::min<std::int64_t>(field(4), INT32_MAX)),
                     .never_execed = (field(9) & forked_without_exec) != 0,
                     .ignores_children = (field(33) & (1 << (SIGCHLD - 1))) != 0,
                     .resists_terminal = ((field(32) | field(33) | field(34)) & terminal_stops) != 0,
                     .faults = field(10) + field(12),
                     .children_faults = field(11) + field(13),
                     .major_faults = field(12) + field(13),
                     .cpu = {ticks(14), ticks(15)},
                     .children_cpu = {ticks(16), ticks(17)},
                     .threads = field(20),
                     .start_tick = field(22),
                     .arguments_at = field(48),
                     .resident = page_size() * std::min(field(24), unlimited.count / page_size().count)};
}

inline ProcessStatus parse_status(std::string_view text) {
  const auto signals = [text](std::string_view key) {
    std::uint64_t set = 0;
    const auto digits = keyed_text(text, key).value_or("");
    std::from_chars(digits.data(), digits.data() + digits.size(), set, 16);
    return set;
  };
  return {.name = std::string(keyed_text(text, "Name").value_or("")),
          .anonymous = kib_field(text, "RssAnon") + kib_field(text, "VmSwap"),
          .shared = kib_field(text, "RssShmem"),
          .file = kib_field(text, "RssFile"),
          .page_tables = kib_field(text, "VmPTE"),
          .high_water = kib_field(text, "VmHWM"),
          .locked = kib_field(text, "VmLck"),
          .huge_pages = kib_field(text, "HugetlbPages"),
          .threads = counter(text, "Threads"),
          .descriptor_slots = counter(text, "FDSize"),
          .caught = signals("SigCgt"),
          .ignored = signals("SigIgn"),
          // SigPnd is no guide: the kernel puts SIGKILL there for each thread of any process that exits.
          .pending = signals("ShdPnd")};
}

inline ProcessShare parse_share(std::string_view smaps, const ProcessStatus& status) {
  const Bytes swapped = kib_field(smaps, "SwapPss");
  Bytes anonymous = kib_field(smaps, "Pss_Anon");
  Bytes shared = kib_field(smaps, "Pss_Shmem");
  if (!keyed_text(smaps, "Pss_Anon")) {
    // Older kernels give only the total. Taking all file pages off it never overstates the rest.
    const Bytes rest = not_negative(kib_field(smaps, "Pss") - status.file);
    shared = std::min(rest, status.shared);
    anonymous = rest - shared;
  }
  const Bytes file = not_negative(kib_field(smaps, "Pss") - anonymous - shared);
  const Bytes whole = kib_field(smaps, "Anonymous");
  // Forks each show in full the freed pages that they share, so taking those off can leave too little.
  // Freed pages are clean, so the dirty ones give two more lower bounds.
  const Bytes freed = kib_field(smaps, "LazyFree");
  const Bytes in_use = std::max({anonymous - freed, whole - freed - kib_field(smaps, "Shared_Dirty"),
                                 kib_field(smaps, "Pss_Dirty") - file - shared, Bytes{}});
  return {std::min(in_use, anonymous) + swapped, shared, file, whole + kib_field(smaps, "Swap"), freed};
}

// 0 is this process.
inline std::string proc_path(int pid, std::string_view file) {
  return pid == 0 ? fmt::format("/proc/self/{}", file) : fmt::format("/proc/{}/{}", pid, file);
}

inline std::optional<std::string> read_small(int pid, std::string_view file) {
  return proc_is_ours() ? read_record(AT_FDCWD, proc_path(pid, file)) : std::nullopt;
}

inline std::string read_of_process(int pid, std::string_view file) {
  return read_file(AT_FDCWD, proc_path(pid, file)).value_or("");
}

inline std::vector<std::string> threads_of(int pid) {
  return list_directory(AT_FDCWD, proc_path(pid, "task"));
}

// Once the first thread has exited, only the others show the process's memory.
inline std::optional<std::string> read_of_live_thread(int pid, std::string_view file,
                                                      std::string_view wanted) {
  auto text = read_small(pid, file);
  if (text && keyed_text(*text, wanted)) return text;
  for (const auto& thread : threads_of(pid)) {
    auto other = read_small(pid, fmt::format("task/{}/{}", thread, file));
    if (other && keyed_text(*other, wanted)) return other;
  }
  return text;
}

inline std::optional<ProcessStat> read_stat(int pid) {
  return parse_stat(read_small(pid, "stat").value_or(""));
}

inline std::optional<ProcessStatus> read_status(int pid) {
  const auto text = read_of_live_thread(pid, "status", "RssAnon");
  return text ? std::optional(parse_status(*text)) : std::nullopt;
}

inline std::optional<ProcessShare> read_share(int pid, const ProcessStatus& status) {
  const auto text = read_of_live_thread(pid, "smaps_rollup", "Pss");
  return text ? std::optional(parse_share(*text, status)) : std::nullopt;
}

// Its reaped children's included.
inline std::optional<Io> read_io(int pid) {
  const auto text = read_small(pid, "io");
  if (!text) return std::nullopt;
  const Bytes written = counted_size(*text, "write_bytes");
  return Io{counted_size(*text, "read_bytes"), written, counted_size(*text, "wchar") - written};
}

// Of all its threads. This needs no file and no permission.
inline std::optional<Seconds> process_cpu_time(int pid) {
  // The number that clock_getcpuclockid() gives. That would double the cost of an idle process.
  constexpr unsigned scheduler_clock = 2;
  const auto clock = static_cast<clockid_t>(~static_cast<unsigned>(pid) << 3 | scheduler_clock);
  timespec time{};
  if (clock_gettime(clock, &time) != 0) return std::nullopt;
  return to_seconds(time.tv_sec, time.tv_nsec);
}

inline bool have_same_memory(int pid, int other) {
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

inline bool is_blocked(int pid) {
  return std::ranges::any_of(threads_of(pid), [pid](const std::string& thread) {
    return parse_stat(read_of_process(pid, "task/" + thread + "/stat")).value_or(ProcessStat{}).state == 'D';
  });
}

// Such as "/proc/7/".
inline OpenFiles open_files(const std::string& folder) {
  OpenFiles files;
  const Fd links = open_directory(AT_FDCWD, folder + "fd");
  for (const auto& name : list_directory(links.get(), ".")) {
    std::array<char, PATH_MAX> target;
    const auto size = readlinkat(links.get(), name.c_str(), target.data(), target.size());
    if (size <= 0) continue;
    files[{target.data(), static_cast<std::size_t>(size)}].push_back(fmt::format("{}fd/{}", folder, name));
  }
  return files;
}

// Kernels without CONFIG_PROC_CHILDREN leave only a slow way, through every process of the machine.
class Children {
 public:
  Children() {
    static bool listed = false;
    listed = listed || exists(AT_FDCWD, "/proc/thread-self/children");
    if (listed) return;
    for (const auto& entry : list_directory(AT_FDCWD, "/proc", Entries::directories)) {
      const auto pid = static_cast<int>(to_integer(entry).value_or(0));
      if (pid > 0) by_parent_[read_stat(pid).value_or(ProcessStat{}).parent].push_back(pid);
    }
  }

  [[nodiscard]] std::vector<int> of(int pid, bool has_threads = true) const {
    const bool by_scan = !are_listed() || !proc_is_ours();
    if (by_scan) return by_parent_.contains(pid) ? by_parent_.at(pid) : std::vector<int>{};
    std::string text;
    for (const auto& thread : has_threads ? threads_of(pid) : std::vector{std::to_string(pid)}) {
      text += read_of_process(pid, "task/" + thread + "/children");
    }
    return parse_pids(text);
  }

  [[nodiscard]] bool are_listed() const { return by_parent_.empty(); }

 private:
  std::map<int, std::vector<int>> by_parent_;
};

// `visit` gets each one before its children are listed. Those in `others` are left out, with their children.
using VisitProcess = std::function<void(int)>;
inline std::vector<int> descendants(const std::vector<int>& others = {},
                                    const VisitProcess& visit = nullptr) {
  const Children children;
  std::set<int> seen;
  for (std::vector<int> open = children.of(getpid(), false); !open.empty();) {
    const int pid = open.back();
    open.pop_back();
    if (std::ranges::count(others, pid) > 0 || !seen.insert(pid).second) continue;
    if (visit) visit(pid);
    for (const int child : children.of(pid)) open.push_back(child);
  }
  return {seen.begin(), seen.end()};
}

// The PIDs that the kernel gives out, to any process or thread. A fork may have had its PID before it could
// be seen, so each is in two ranges.
struct NewPids {
  int before_last = 0;
  int last = before_last;

  // The range starts after the first. The second is lower if the PIDs have wrapped around, and 0 if unknown.
  std::pair<int, int> next() {
    const std::string load = read_record(AT_FDCWD, "/proc/loadavg").value_or("");
    const int after = std::exchange(before_last, last);
    last = static_cast<int>(to_integer(load.substr(load.rfind(' ') + 1)).value_or(0));
    return {after, last};
  }
};

}  // namespace cgleash
