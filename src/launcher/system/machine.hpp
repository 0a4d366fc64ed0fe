// What the kernel says of the machine, and its clocks. This folder only reads.
#pragma once

#include <sys/sysinfo.h>

#include <thread>

#include "cgleash/files.hpp"
#include "cgleash/text.hpp"
#include "launcher/judge/snapshot.hpp"

namespace cgleash {

inline Bytes machine_total(unsigned long sysinfo::*field) {
  static struct sysinfo info {};
  return info.totalram > 0 || sysinfo(&info) == 0
             ? Bytes{static_cast<std::int64_t>(info.*field) * info.mem_unit}
             : unlimited;
}

// Both are `unlimited` if the kernel will not say.
inline Bytes machine_memory() { return machine_total(&sysinfo::totalram); }
inline Bytes machine_swap() { return machine_total(&sysinfo::totalswap); }

// All of them: a job can leave those that it is bound to.
inline int machine_cores() {
  static const int cores = std::max(get_nprocs_conf(), 1);
  return cores;
}

inline Bytes kib_field(std::string_view text, std::string_view key) {
  return counted_size(text, key, kibibytes(1));
}

inline std::optional<std::int64_t> read_integer(int dir, const std::string& path) {
  return to_integer(read_record(dir, path).value_or(""));
}

inline std::string meminfo() { return read_record(AT_FDCWD, "/proc/meminfo").value_or(""); }
inline Bytes machine_size(std::string_view key) { return kib_field(meminfo(), key); }

inline std::optional<Machine> read_machine() {
  const std::string text = meminfo();
  if (!keyed_text(text, "MemAvailable")) return std::nullopt;
  return Machine{kib_field(text, "MemTotal"), kib_field(text, "MemAvailable")};
}

// From /proc/vmstat.
inline std::optional<std::int64_t> machine_count(std::string_view key) {
  return to_integer(keyed_text(read_file(AT_FDCWD, "/proc/vmstat").value_or(""), key).value_or(""));
}

// The sample of an enclosing cgroup or else the machine's, with the network's buffers where it lacks them.
inline Sample or_of_machine(std::optional<Sample> sample) {
  if (!sample) {
    const Bytes shared = machine_size("Shmem");
    sample = Sample{.need = machine_size("AnonPages") + shared, .shared = shared};
  }
  if (sample->buffers > Bytes{}) return *sample;
  const std::string sockets = read_record(AT_FDCWD, "/proc/net/sockstat").value_or("");
  for (const char* protocol : {"TCP", "UDP"}) {
    const auto line = keyed_text(sockets, protocol).value_or("");  // It ends as in "alloc 5 mem 1".
    sample->buffers += page_size() * to_integer(line.substr(line.rfind(' ') + 1)).value_or(0);
  }
  return *sample;
}

// A setting reads like "always [inherit] madvise never". One that is inherited is in the top folder.
inline bool allows_huge_pages(int top, const std::string& folder, const std::string& setting) {
  std::string choices = read_record(top, folder + "/" + setting).value_or("[never]");
  if (has_word(choices, "[inherit]")) choices = read_record(top, setting).value_or("[never]");
  return !has_word(choices, "[never]") && !has_word(choices, "[deny]");
}

// The most that a page fault can bring in without being counted as a huge one. It is more than a page where
// transparent huge pages of other sizes are turned on.
inline Bytes largest_plain_fault() {
  static Bytes largest;
  if (largest > Bytes{}) return largest;
  const Fd top = open_directory(AT_FDCWD, "/sys/kernel/mm/transparent_hugepage");
  largest = page_size();
  for (const std::string& folder : list_directory(top.get(), ".", Entries::directories)) {
    const auto parts = split(folder, "-k");  // As in "hugepages-64kB".
    if (!folder.starts_with("hugepages-") || parts.size() != 3) continue;
    const Bytes size = kibibytes(to_integer(parts[1]).value_or(0));
    // The kernel counts a fault as huge only if its page is of the largest size, and private.
    if (size > largest && ((size < huge_page_size() && allows_huge_pages(top.get(), folder, "enabled")) ||
                           allows_huge_pages(top.get(), folder, "shmem_enabled"))) {
      largest = size;
    }
  }
  return largest;
}

inline Seconds read_clock(clockid_t clock) {
  timespec time{};
  // Without a usable vDSO this is a system call that can fail, and a time of 0 would spoil every duration.
  if (clock_gettime(clock, &time) != 0) clock_gettime(clock, &time);
  return to_seconds(time.tv_sec, time.tv_nsec);
}

inline std::string utc_now() { return utc_text(std::chrono::system_clock::now().time_since_epoch()); }

// On a clock that is never set.
inline Seconds now() { return read_clock(CLOCK_MONOTONIC); }

// Of this process.
inline Seconds own_cpu_time() { return read_clock(CLOCK_PROCESS_CPUTIME_ID); }

// Repeats `attempt`, with ever longer naps, until it returns true. Only the naps use up the patience, because
// on a busy node one attempt can take longer than all of it.
inline bool retry_for(Seconds patience, const std::function<bool()>& attempt) {
  constexpr Seconds longest_nap{0.25};
  for (Seconds nap{0.001}; !attempt(); nap = std::min(nap * 2, longest_nap)) {
    if (patience <= Seconds{}) return false;
    std::this_thread::sleep_for(nap);
    patience -= nap;
  }
  return true;
}

}  // namespace cgleash
