#include "sys/shared_memory.hpp"

#include <fmt/format.h>
#include <sys/shm.h>
#include <sys/stat.h>
#include <unistd.h>

#include <array>

#include "base/text.hpp"
#include "sys/files.hpp"

namespace cgleash {
namespace {

// From "MAJOR:MINOR".
std::pair<std::int64_t, std::int64_t> parse_device(std::string_view text, int base) {
  const auto colon = text.find(':');
  return {to_integer(text.substr(0, colon), base).value_or(-1),
          to_integer(text.substr(colon + 1), base).value_or(-1)};
}

// A process can have tens of thousands of mappings, so their list is never held whole.
void for_each_line(const std::string& path, const auto& use) {
  const Fd file = open_at(AT_FDCWD, path, O_RDONLY);
  std::array<char, 4096> buffer;
  std::string text;
  for (ssize_t got = 0; (got = TEMP_FAILURE_RETRY(read(file.get(), buffer.data(), buffer.size()))) > 0;) {
    text.append(buffer.data(), static_cast<std::size_t>(got));
    const std::size_t whole_lines = text.rfind('\n') + 1;
    for (const auto line : split(std::string_view(text).substr(0, whole_lines), "\n")) use(line);
    text.erase(0, whole_lines);
  }
}

}  // namespace

Seconds SharedMemoryReader::file_time_now() {
  timespec time{};
  clock_gettime(CLOCK_REALTIME_COARSE, &time);
  return to_seconds(time.tv_sec, time.tv_nsec);
}

bool SharedMemoryReader::is_older_segment(std::int64_t id) const {
  shmid_ds segment{};
  if (shmctl(static_cast<int>(id), IPC_STAT, &segment) != 0) return false;
  // Its time has only whole seconds. Within our own second, the order of the PIDs decides.
  return to_seconds(segment.shm_ctime + (segment.shm_cpid < getpid() ? 0 : 1), 0) <= since_;
}

bool SharedMemoryReader::is_older_file(int root, std::string_view path) const {
  struct statx file {};
  if (statx(root, fmt::format(".{}", path).c_str(), 0, STATX_BTIME | STATX_MTIME, &file) != 0) return false;
  // Tmpfs keeps the time of birth from Linux 5.18 on.
  const auto made = (file.stx_mask & STATX_BTIME) != 0 ? file.stx_btime : file.stx_mtime;
  return to_seconds(made.tv_sec, made.tv_nsec) < since_;
}

// The line is "RANGE RIGHTS OFFSET DEVICE INODE PATH".
SharedMemoryReader::Age SharedMemoryReader::age_of(int root, std::string_view mapping) {
  const auto words = split(mapping, " ");
  if (words.size() < 6) return Age::not_shared;
  const Device device = parse_device(words[3], 16);
  const std::int64_t inode = to_integer(words[4]).value_or(-1);
  const std::string_view path(words[5].begin(), mapping.end());
  if (path.starts_with("/SYSV")) return is_older_segment(inode) ? Age::older : Age::newer;
  if (tmpfs_devices_.contains(device)) {
    if (!older_files_.contains({device, inode}) && !is_older_file(root, path)) return Age::newer;
    older_files_.emplace(device, inode);
    return Age::older;
  }
  // Any other file system might hang, so it is not asked. Those with no disk have the major number 0: the
  // kernel's own for memfds and anonymous shared memory, and a tmpfs that only the job has mounted.
  const bool may_be_shared = words[1].ends_with('s') || path.starts_with("/memfd:");
  return device.first == 0 && may_be_shared ? Age::newer : Age::not_shared;
}

SharedByAge SharedMemoryReader::add_up_sizes(int root, const std::string& maps) {
  SharedByAge total;
  for_each_line(maps, [&](std::string_view line) {
    const Age age = age_of(root, line);
    if (age == Age::not_shared) return;
    const auto range = split(line, "- ");
    const Bytes size{to_integer(range[1], 16).value_or(0) - to_integer(range[0], 16).value_or(0)};
    (age == Age::older ? total.older : total.newer) += size;
  });
  return total;
}

// Each mapping has a line of its own, and then a line for each size, such as "Pss: 4 kB".
SharedByAge SharedMemoryReader::add_up_pages(int root, const std::string& smaps) {
  SharedByAge total;
  Age age = Age::not_shared;
  Bytes share;
  for_each_line(smaps, [&](std::string_view line) {
    if (!line.substr(0, line.find(' ')).ends_with(':')) age = age_of(root, line);
    if (age == Age::not_shared) return;
    if (line.starts_with("Pss:")) share = counted_size(line, "Pss", kibibytes(1));
    // These are the pages of a private mapping that the process has copied.
    if (line.starts_with("Anonymous:")) {
      const Bytes copied = counted_size(line, "Anonymous", kibibytes(1));
      (age == Age::older ? total.older : total.newer) += std::max(share - copied, Bytes{});
    }
  });
  return total;
}

SharedByAge SharedMemoryReader::operator()(int pid, bool must_be_exact) {
  const std::string mounts =
      tmpfs_devices_.empty() ? read_file(AT_FDCWD, "/proc/self/mountinfo").value_or("") : "";
  for (const auto line : split(mounts, "\n")) {
    if (line.find(" - tmpfs ") != std::string_view::npos) {
      tmpfs_devices_.insert(parse_device(split(line).at(2), 10));
    }
  }
  // Once the first thread has exited, only the others show the process's memory.
  for (const auto& thread : list_directory(AT_FDCWD, fmt::format("/proc/{}/task", pid))) {
    const std::string folder = fmt::format("/proc/{}/task/{}/", pid, thread);
    // It is held open, so that the files can still be found if the process exits meanwhile.
    const Fd root = open_at(AT_FDCWD, folder + "root", O_PATH);
    if (!root) continue;
    if (!must_be_exact) {
      const SharedByAge sizes = add_up_sizes(root.get(), folder + "maps");
      if (sizes.older == Bytes{}) return sizes;
    }
    return add_up_pages(root.get(), folder + "smaps");
  }
  return {};
}

}  // namespace cgleash
