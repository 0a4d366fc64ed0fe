#include "sys/shared_memory.hpp"

#include <fmt/format.h>
#include <sys/shm.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/text.hpp"
#include "sys/files.hpp"
#include "sys/proc.hpp"

namespace cgleash {
namespace {

// From "MAJOR:MINOR".
std::pair<std::int64_t, std::int64_t> parse_device(std::string_view text, int base) {
  const auto colon = text.find(':');
  return {to_integer(text.substr(0, colon), base).value_or(-1),
          to_integer(text.substr(colon + 1), base).value_or(-1)};
}

Seconds since_epoch(std::int64_t seconds, std::int64_t nanoseconds) {
  return std::chrono::seconds(seconds) + std::chrono::nanoseconds(nanoseconds);
}

}  // namespace

Seconds OlderSharedMemory::file_time_now() {
  timespec time{};
  clock_gettime(CLOCK_REALTIME_COARSE, &time);
  return since_epoch(time.tv_sec, time.tv_nsec);
}

// The line is "RANGE RIGHTS OFFSET DEVICE INODE PATH".
bool OlderSharedMemory::is_older(int pid, std::string_view mapping) {
  const auto words = split(mapping, " ");
  if (words.size() < 6) return false;
  if (words[5].starts_with("/SYSV")) {
    shmid_ds segment{};
    if (shmctl(static_cast<int>(to_integer(words[4]).value_or(-1)), IPC_STAT, &segment) != 0) return false;
    // Its time has only whole seconds. Within our own second, the order of the PIDs decides.
    return since_epoch(segment.shm_ctime + (segment.shm_cpid < getpid() ? 0 : 1), 0) <= since_;
  }
  // Any other file system might hang.
  if (!devices_.contains(parse_device(words[3], 16))) return false;
  const auto path = fmt::format("/proc/{}/root{}", pid, std::string_view(words[5].begin(), mapping.end()));
  struct statx file {};
  if (statx(AT_FDCWD, path.c_str(), 0, STATX_BTIME | STATX_MTIME, &file) != 0) return false;
  // Tmpfs keeps the time of birth from Linux 5.18 on.
  const auto made = (file.stx_mask & STATX_BTIME) != 0 ? file.stx_btime : file.stx_mtime;
  return since_epoch(made.tv_sec, made.tv_nsec) < since_;
}

Bytes OlderSharedMemory::mapped_by(int pid) {
  const std::string mounts = devices_.empty() ? read_file(AT_FDCWD, "/proc/self/mountinfo").value_or("") : "";
  for (const auto line : split(mounts, "\n")) {
    if (line.find(" - tmpfs ") != std::string_view::npos) {
      devices_.insert(parse_device(split(line).at(2), 10));
    }
  }
  // The sizes are dear, so they are read only if there is such a mapping.
  const std::string maps = read_of_process(pid, "maps").value_or("");
  std::vector<std::string_view> older = split(maps, "\n");
  std::erase_if(older, [&](std::string_view line) { return !is_older(pid, line); });
  const std::string smaps = older.empty() ? "" : read_of_process(pid, "smaps").value_or("");
  Bytes total;
  std::size_t at = 0;
  for (const auto line : older) {
    const auto found = smaps.find(line, at);
    if (found == std::string::npos) return unlimited;
    const std::string_view sizes = std::string_view(smaps).substr(at = found);
    total += std::max(
        counted_size(sizes, "Pss", kibibytes(1)) - counted_size(sizes, "Anonymous", kibibytes(1)), Bytes{});
  }
  return total;
}

}  // namespace cgleash
