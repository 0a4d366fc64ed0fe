// Telling the shared memory that a job made from what it found there.
#pragma once

#include <sys/shm.h>
#include <sys/stat.h>

#include "launcher/poll/proc.hpp"

namespace cgleash {

// The job is taken to start when this object is made.
class SharedMemoryReader {
 public:
  // Both figures are 0 for a process that is gone.
  SharedByAge read(int pid) {
    const std::string mounts = tmpfs_devices_.empty() ? read_of_process(0, "mountinfo") : "";
    for (const auto line : split(mounts, "\n")) {
      if (line.find(" - tmpfs ") != line.npos) tmpfs_devices_.insert(parse_device(split(line).at(2), 10));
    }
    // Once the first thread has exited, only the others show the process's memory.
    for (const auto& thread : threads_of(pid)) {
      View view{proc_path(pid, "task/" + thread + "/")};
      view.root = open_at(AT_FDCWD, view.folder + "root", O_PATH);
      if (view.root) return add_up_pages(view);
    }
    return {};
  }

 private:
  using Device = std::pair<std::int64_t, std::int64_t>;
  enum class Age { not_shared, older, newer };

  // One thread's view of its process.
  struct View {
    std::string folder;
    Fd root;  // It is held open, so that the files can still be found if the process exits meanwhile.
    std::optional<OpenFiles> descriptors;
  };

  // From "MAJOR:MINOR".
  static Device parse_device(std::string_view text, int base) {
    const auto colon = text.find(':');
    return {to_integer(text.substr(0, colon), base).value_or(-1),
            to_integer(text.substr(colon + 1), base).value_or(-1)};
  }

  // A process can have tens of thousands of mappings, so their list is never held whole.
  static void for_each_line(const std::string& path, const auto& use) {
    const Fd file = open_at(AT_FDCWD, path, O_RDONLY);
    std::array<char, 4096> buffer;
    std::string text;
    for (ssize_t got = 0; (got = TEMP_FAILURE_RETRY(::read(file.get(), buffer.data(), buffer.size()))) > 0;) {
      text.append(buffer.data(), static_cast<std::size_t>(got));
      const std::size_t whole_lines = text.rfind('\n') + 1;
      for (const auto line : split(std::string_view(text).substr(0, whole_lines), "\n")) use(line);
      text.erase(0, whole_lines);
    }
  }

  [[nodiscard]] bool is_older_segment(std::int64_t id) const {
    shmid_ds segment{};
    if (shmctl(static_cast<int>(id), IPC_STAT, &segment) != 0) return false;
    // Its time has only whole seconds. Within our own second, the order of the PIDs decides.
    return to_seconds(segment.shm_ctime + (segment.shm_cpid < getpid() ? 0 : 1), 0) <= since_;
  }

  // A memfd or a deleted file can be asked only through a descriptor that the process still has for it.
  std::optional<Age> age_of_file(View& view, const std::string& path, std::int64_t inode) const {
    const auto ask = [&](int folder, const std::string& name) -> std::optional<Age> {
      struct statx file {};
      if (statx(folder, name.c_str(), 0, STATX_INO | STATX_BTIME | STATX_MTIME, &file) != 0) return {};
      if (std::cmp_not_equal(file.stx_ino, inode)) return {};
      // Tmpfs keeps the time of birth from Linux 5.18 on.
      const auto made = (file.stx_mask & STATX_BTIME) != 0 ? file.stx_btime : file.stx_mtime;
      return to_seconds(made.tv_sec, made.tv_nsec) < since_ ? Age::older : Age::newer;
    };
    if (!path.ends_with(" (deleted)")) return ask(view.root.get(), "." + path);
    if (!view.descriptors) view.descriptors = open_files(view.folder);
    for (const std::string& link : (*view.descriptors)[path]) {
      if (const auto age = ask(AT_FDCWD, link)) return age;
    }
    return std::nullopt;
  }

  // The line is "RANGE RIGHTS OFFSET DEVICE INODE PATH".
  Age age_of(View& view, std::string_view mapping) {
    const auto words = split(mapping, " ");
    if (words.size() < 6) return Age::not_shared;
    const Device device = parse_device(words[3], 16);
    const std::int64_t inode = to_integer(words[4]).value_or(-1);
    const std::string_view path(words[5].begin(), mapping.end());
    if (path.starts_with("/SYSV")) return is_older_segment(inode) ? Age::older : Age::newer;
    if (tmpfs_devices_.contains(device) || path.starts_with("/memfd:")) {
      constexpr std::size_t most_known = 10'000;
      if (known_files_.contains({device, inode})) return known_files_.at({device, inode});
      const auto age = age_of_file(view, std::string(path), inode);
      if (known_files_.size() >= most_known) known_files_.clear();
      if (age) known_files_[{device, inode}] = *age;
      // The job may have been handed it, so without proof it must not count toward a kill.
      return age.value_or(Age::older);
    }
    // Any other file system might hang, so it is not asked. Those with no disk have the major number 0: the
    // kernel's own for anonymous shared memory, and a tmpfs that only the job has mounted.
    return device.first == 0 && words[1].ends_with('s') ? Age::newer : Age::not_shared;
  }

  // Each mapping has a line of its own, and then a line for each size, such as "Pss: 4 kB".
  SharedByAge add_up_pages(View& view) {
    SharedByAge total;
    Age age = Age::not_shared;
    Bytes share;
    for_each_line(view.folder + "smaps", [&](std::string_view line) {
      if (!line.substr(0, line.find(' ')).ends_with(':')) age = age_of(view, line);
      if (age == Age::not_shared) return;
      if (line.starts_with("Pss:")) share = kib_field(line, "Pss");
      if (!line.starts_with("Anonymous:")) return;
      const Bytes copied = kib_field(line, "Anonymous");  // From a private mapping.
      (age == Age::older ? total.older : total.newer) += not_negative(share - copied);
    });
    return total;
  }

  Seconds since_ = read_clock(CLOCK_REALTIME_COARSE);  // The clock that files are stamped by.
  std::set<Device> tmpfs_devices_;
  // By inode. A file that has been deleted and closed can no longer be asked for its age.
  std::map<std::pair<Device, std::int64_t>, Age> known_files_;
};

}  // namespace cgleash
