#include "launcher/sys/proc.hpp"

#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <bit>
#include <charconv>
#include <climits>
#include <csignal>
#include <map>
#include <set>

#include "cgleash/files.hpp"
#include "cgleash/text.hpp"

namespace cgleash {
namespace {

Bytes kib_field(std::string_view text, std::string_view key) { return counted_size(text, key, kibibytes(1)); }

// Once the first thread has exited, only the others show the process's memory.
std::optional<std::string> read_of_live_thread(int pid, std::string_view file, std::string_view wanted) {
  auto text = read_record(AT_FDCWD, proc_path(pid, file));
  if (text && keyed_text(*text, wanted)) return text;
  for (const auto& thread : list_directory(AT_FDCWD, proc_path(pid, "task"))) {
    auto other = read_record(AT_FDCWD, proc_path(pid, fmt::format("task/{}/{}", thread, file)));
    if (other && keyed_text(*other, wanted)) return other;
  }
  return text;
}

// Kernels without CONFIG_PROC_CHILDREN leave only this slow way, through every process of the machine.
std::multimap<int, int> children_by_parent() {
  std::multimap<int, int> children;
  for (const auto& entry : list_directory(AT_FDCWD, "/proc", Entries::directories)) {
    for (const int pid : parse_pids(entry)) {
      if (const auto stat = read_stat(pid)) children.emplace(stat->parent, pid);
    }
  }
  return children;
}

}  // namespace

std::string proc_path(int pid, std::string_view file) { return fmt::format("/proc/{}/{}", pid, file); }

CpuTime Ticks::time() const {
  const Seconds tick = Seconds(1) / sysconf(_SC_CLK_TCK);
  return {tick * user, tick * system};
}

std::vector<int> parse_pids(std::string_view text) {
  std::vector<int> pids;
  for (const auto word : split(text)) {
    const auto pid = to_integer(word).value_or(0);
    if (pid > 0 && pid <= INT32_MAX) pids.push_back(static_cast<int>(pid));
  }
  return pids;
}

std::optional<ProcessStat> parse_stat(std::string_view text) {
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
                     .cpu = {field(14) + field(16), field(15) + field(17)},
                     .children_cpu = {field(16), field(17)},
                     .threads = field(20),
                     .start_tick = field(22),
                     .address_space = {field(23)},
                     .resident = page_size() * std::min(field(24), unlimited.count / page_size().count)};
}

ProcessStatus parse_status(std::string_view text) {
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
          .signals_caught = std::popcount(signals("SigCgt")),
          .ignored = signals("SigIgn"),
          // SigPnd is no guide: the kernel puts SIGKILL there for each thread of any process that exits.
          .pending = signals("ShdPnd")};
}

ProcessShare parse_share(std::string_view smaps, const ProcessStatus& status) {
  const Bytes swapped = kib_field(smaps, "SwapPss");
  Bytes anonymous = kib_field(smaps, "Pss_Anon");
  Bytes shared = kib_field(smaps, "Pss_Shmem");
  if (!keyed_text(smaps, "Pss_Anon")) {
    // Older kernels give only the total. Taking all file pages off it never overstates the rest.
    const Bytes rest = std::max(kib_field(smaps, "Pss") - status.file, Bytes{});
    shared = std::min(rest, status.shared);
    anonymous = rest - shared;
  }
  const Bytes file = std::max(kib_field(smaps, "Pss") - anonymous - shared, Bytes{});
  const Bytes whole = kib_field(smaps, "Anonymous");
  // Forks each show in full the freed pages that they share, so taking those off can leave too little.
  // Freed pages are clean, so the dirty ones give two more lower bounds.
  const Bytes freed = kib_field(smaps, "LazyFree");
  const Bytes in_use = std::max({anonymous - freed, whole - freed - kib_field(smaps, "Shared_Dirty"),
                                 kib_field(smaps, "Pss_Dirty") - file - shared, Bytes{}});
  return {std::min(in_use, anonymous) + swapped, shared, file, whole + kib_field(smaps, "Swap"), freed};
}

std::optional<std::string> read_of_process(int pid, std::string_view file) {
  return read_file(AT_FDCWD, proc_path(pid, file));
}

std::map<std::string, std::vector<std::string>> open_files(const std::string& folder) {
  std::map<std::string, std::vector<std::string>> files;
  const Fd links = open_directory(AT_FDCWD, folder + "fd");
  for (const auto& name : list_directory(links.get(), ".")) {
    std::array<char, PATH_MAX> target;
    const auto size = readlinkat(links.get(), name.c_str(), target.data(), target.size());
    if (size <= 0) continue;
    files[{target.data(), static_cast<std::size_t>(size)}].push_back(fmt::format("{}fd/{}", folder, name));
  }
  return files;
}

std::optional<Seconds> process_cpu_time(int pid) {
  // The number that clock_getcpuclockid() gives. That would make a system call of its own.
  constexpr unsigned scheduler_clock = 2;
  const auto clock = static_cast<clockid_t>(~static_cast<unsigned>(pid) << 3 | scheduler_clock);
  timespec time{};
  if (clock_gettime(clock, &time) != 0) return std::nullopt;
  return to_seconds(time.tv_sec, time.tv_nsec);
}

std::optional<ProcessStat> read_stat(int pid) {
  const auto text = read_record(AT_FDCWD, proc_path(pid, "stat"));
  return text ? parse_stat(*text) : std::nullopt;
}

std::optional<ProcessStatus> read_status(int pid) {
  const auto text = read_of_live_thread(pid, "status", "RssAnon");
  return text ? std::optional(parse_status(*text)) : std::nullopt;
}

std::optional<ProcessShare> read_share(int pid, const ProcessStatus& status) {
  const auto text = read_of_live_thread(pid, "smaps_rollup", "Pss");
  return text ? std::optional(parse_share(*text, status)) : std::nullopt;
}

std::optional<Io> read_io(int pid) {
  const auto text = read_record(AT_FDCWD, proc_path(pid, "io"));
  if (!text) return std::nullopt;
  return Io{counted_size(*text, "read_bytes"), counted_size(*text, "write_bytes")};
}

bool counts_io() {
  static bool counted = false;
  counted = counted || exists(AT_FDCWD, "/proc/self/io");
  return counted;
}

int fork_or_fail() {
  const pid_t child = fork();
  if (child >= 0) return child;
  throw Failure("cannot start a process: {}. Check \"ulimit -a\" and the cgroup's pids.max.", reason());
}

int fork_into(int cgroup) {
  // These are the kernel's clone3, CLONE_INTO_CGROUP and clone_args, which older headers lack.
  constexpr long clone3 = 435;
  constexpr std::uint64_t into_cgroup = std::uint64_t{1} << 33;
  struct {
    std::uint64_t flags, pidfd, child_tid, parent_tid, exit_signal, stack, stack_size, tls, set_tid,
        set_tid_size, cgroup;
  } arguments{.flags = into_cgroup, .exit_signal = SIGCHLD, .cgroup = static_cast<std::uint64_t>(cgroup)};
  return static_cast<int>(syscall(clone3, &arguments, sizeof arguments));
}

void kill_and_reap(int child) {
  if (kill(child, SIGKILL) == 0) waitpid(child, nullptr, __WALL);
}

bool is_being_killed(int pid) {
  return proc_is_ours() && read_status(pid).value_or(ProcessStatus{}).being_killed();
}

bool is_blocked(int pid) {
  return std::ranges::any_of(
      list_directory(AT_FDCWD, proc_path(pid, "task")), [pid](const std::string& thread) {
        const auto text = read_record(AT_FDCWD, proc_path(pid, "task/" + thread + "/stat"));
        return parse_stat(text.value_or("")).value_or(ProcessStat{}).state == 'D';
      });
}

bool proc_is_ours() {
  static bool ours = false;
  if (!ours) {
    std::array<char, 32> target{};
    ours =
        readlink("/proc/self", target.data(), target.size() - 1) > 0 && to_integer(target.data()) == getpid();
  }
  return ours;
}

bool lists_children() {
  static bool listed = false;
  listed = listed || exists(AT_FDCWD, "/proc/thread-self/children");
  return listed;
}

std::vector<int> children_of(int pid, bool has_threads) {
  std::string text;
  for (const auto& thread :
       has_threads ? list_directory(AT_FDCWD, proc_path(pid, "task")) : std::vector{std::to_string(pid)}) {
    text += read_of_process(pid, "task/" + thread + "/children").value_or("");
  }
  return parse_pids(text);
}

NewPids::Range NewPids::next() {
  const std::string load = read_record(AT_FDCWD, "/proc/loadavg").value_or("");
  const auto last = static_cast<int>(to_integer(load.substr(load.rfind(' ') + 1)).value_or(0));
  return {std::exchange(before_last_, std::exchange(last_, last)), last};
}

std::vector<int> descendants(int root, const VisitProcess& visit) {
  if (!proc_is_ours()) return {};
  const bool listed = lists_children();
  const auto all = listed ? std::multimap<int, int>{} : children_by_parent();
  std::set<int> seen;
  for (std::vector<int> open{root}; !open.empty();) {
    const int pid = open.back();
    open.pop_back();
    if (!seen.insert(pid).second) continue;
    if (visit && pid != root && !visit(pid)) break;
    for (auto [child, end] = all.equal_range(pid); child != end; ++child) open.push_back(child->second);
    if (!listed) continue;
    for (const int child : children_of(pid)) open.push_back(child);
  }
  seen.erase(root);
  return {seen.begin(), seen.end()};
}

void kill_processes(const std::function<std::vector<int>(const VisitProcess&)>& list,
                    const std::vector<int>& known) {
  // A stopped process can neither fork nor see its children die, so all are stopped first.
  std::set<int> stopped;
  const auto stop = [&stopped](int pid) {
    if (pid > 0 && stopped.insert(pid).second) kill(pid, SIGSTOP);
    return true;
  };
  for (const int pid : known) stop(pid);
  constexpr int most_rounds = 100;
  for (int round = 0; round < most_rounds; ++round) {
    const auto before = stopped.size();
    for (const int pid : list(stop)) stop(pid);
    if (stopped.size() == before) break;
  }
  for (const int pid : stopped) kill(pid, SIGKILL);
}

}  // namespace cgleash
