// Reads the launchers' figures through /proc. Any process can pose as a launcher, and root may be reading.
#include <sys/mman.h>
#include <sys/stat.h>

#include <nlohmann/json.hpp>

#include "launcher/run/processes.hpp"
#include "report/read/reports.hpp"
#include "report/top/top.hpp"

namespace cgleash::report {
namespace {

constexpr std::size_t most_descriptors = 400;  // A launcher has a dozen for each cgroup above its job.
constexpr std::size_t largest_record = 16'384;

// Every memfd is on the same one. This asks no file system, so it cannot hang.
std::optional<std::pair<unsigned, unsigned>> device_of(const Fd& file) {
  struct statx entry {};
  if (statx(file.get(), "", AT_EMPTY_PATH | AT_STATX_DONT_SYNC, 0, &entry) != 0) return std::nullopt;
  return std::pair(entry.stx_dev_major, entry.stx_dev_minor);
}

// The descriptor may have become a pipe, a device or somebody's file since its name was read.
Fd open_memfd(int folder, const std::string& name) {
  static const auto of_memfds = device_of(Fd(memfd_create("", MFD_CLOEXEC)));
  const Fd path = open_at(folder, name, O_PATH);
  if (!path || !of_memfds || device_of(path) != of_memfds) return {};
  return open_at(AT_FDCWD, proc_path(0, fmt::format("fd/{}", path.get())), O_RDONLY | O_NONBLOCK);
}

Fd open_figures(int pid) {
  static const std::string wanted = fmt::format("/memfd:{} (deleted)", live_figures_file);
  const Fd folder = open_directory(AT_FDCWD, proc_path(pid, "fd"));
  for (const std::string& name : list_directory(folder.get(), ".", Entries::all, most_descriptors)) {
    std::array<char, 64> target{};
    const bool is_link = readlinkat(folder.get(), name.c_str(), target.data(), target.size() - 1) > 0;
    if (is_link && target.data() == wanted) return open_memfd(folder.get(), name);
  }
  return {};
}

// A read can fall into the middle of the launcher's write, so two must agree.
std::optional<LiveFigures> read_figures(const Fd& file) {
  constexpr int most_reads = 5;
  const auto read_text = [&] {
    std::array<char, largest_record> buffer;
    const auto got = pread(file.get(), buffer.data(), buffer.size(), 0);
    return std::string(buffer.data(), strnlen(buffer.data(), got > 0 ? static_cast<std::size_t>(got) : 0));
  };
  std::string last = read_text();
  for (int reads = 1; reads < most_reads; ++reads) {
    std::string text = read_text();
    if (text == last) return parse_live_figures(text);
    last = std::move(text);
  }
  return std::nullopt;
}

// The owner of /proc/PID would not do: any process can have that be root.
std::optional<uid_t> real_user(int pid) {
  const std::string status = read_small(pid, "status").value_or("");
  const auto ids = split(keyed_text(status, "Uid").value_or(""));
  const auto uid = ids.empty() ? std::nullopt : to_integer(ids.front());
  return uid ? std::optional(static_cast<uid_t>(*uid)) : std::nullopt;
}

const std::string& name_of_user(uid_t uid) {
  static std::map<uid_t, std::string> names;
  const auto [place, is_new] = names.try_emplace(uid);
  if (is_new) place->second = user_name(uid);
  return place->second;
}

}  // namespace

std::optional<double> LiveJob::share_of_limit() const {
  return hard && *hard > Bytes{} ? std::optional(ratio(need, *hard)) : std::nullopt;
}

LiveJobs find_live_jobs() {
  if (!proc_is_ours()) {
    throw Failure("cannot look for jobs: /proc is missing, or is of another PID namespace.");
  }
  const Seconds since_boot = read_clock(CLOCK_BOOTTIME);
  LiveJobs jobs;
  std::set<std::pair<int, uid_t>> seen;
  for (const std::string& entry : list_directory(AT_FDCWD, "/proc", Entries::directories)) {
    const auto pid = static_cast<int>(to_integer(entry).value_or(0));
    const auto stat = pid > 0 ? read_stat(pid) : std::nullopt;
    // The supervisor is a fork that blocks every signal. Its parent is the process that the caller knows.
    if (!stat || !stat->never_execed || !stat->resists_terminal) continue;
    const Fd file = open_figures(pid);
    const auto uid = file ? real_user(pid) : std::nullopt;
    if (!uid || (geteuid() != 0 && *uid != geteuid())) continue;
    const auto figures = read_figures(file);
    // The writer, which has the same parent, may have inherited the file.
    if (!figures || !seen.emplace(stat->parent, *uid).second) continue;
    const Seconds started(static_cast<double>(stat->start_tick) / static_cast<double>(sysconf(_SC_CLK_TCK)));
    jobs.push_back({*figures, stat->parent, std::max(since_boot - started, Seconds{})});
    if (*uid != 0) jobs.back().user = name_of_user(*uid);
  }
  std::ranges::stable_sort(jobs, std::greater(), [](const LiveJob& job) {
    return std::pair(job.share_of_limit().value_or(-1), job.need);
  });
  return jobs;
}

}  // namespace cgleash::report
