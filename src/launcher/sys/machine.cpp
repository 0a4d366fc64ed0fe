#include "launcher/sys/machine.hpp"

#include <fmt/format.h>
#include <sys/sysinfo.h>
#include <sys/utsname.h>

#include <thread>

#include "cgleash/files.hpp"
#include "cgleash/text.hpp"

namespace cgleash {
namespace {

Bytes total(unsigned long sysinfo::*field) {
  struct sysinfo info {};
  return sysinfo(&info) == 0 ? Bytes{static_cast<std::int64_t>(info.*field) * info.mem_unit} : unlimited;
}

Seconds read_clock(clockid_t clock) {
  timespec time{};
  // Without a usable vDSO this is a system call that can fail, and a time of 0 would spoil every duration.
  if (clock_gettime(clock, &time) != 0) clock_gettime(clock, &time);
  return to_seconds(time.tv_sec, time.tv_nsec);
}

// A setting reads like "always [inherit] madvise never". One that is inherited is in the top folder.
bool allows_huge_pages(int top, const std::string& folder, const std::string& setting) {
  std::string choices = read_record(top, folder + "/" + setting).value_or("[never]");
  if (has_word(choices, "[inherit]")) choices = read_record(top, setting).value_or("[never]");
  return !has_word(choices, "[never]") && !has_word(choices, "[deny]");
}

Bytes find_largest_plain_fault() {
  const Fd top = open_directory(AT_FDCWD, "/sys/kernel/mm/transparent_hugepage");
  Bytes largest = page_size();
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

}  // namespace

Bytes machine_memory() { return total(&sysinfo::totalram); }
Bytes machine_swap() { return total(&sysinfo::totalswap); }

int machine_cores() {
  static const int cores = std::max(get_nprocs_conf(), 1);
  return cores;
}

Bytes largest_plain_fault() {
  static const Bytes largest = find_largest_plain_fault();
  return largest;
}

Bytes huge_page_pool() {
  return counted_size(read_record(AT_FDCWD, "/proc/meminfo").value_or(""), "Hugetlb", kibibytes(1));
}

std::optional<Machine> read_machine() {
  const std::string text = read_record(AT_FDCWD, "/proc/meminfo").value_or("");
  if (!keyed_text(text, "MemAvailable")) return std::nullopt;
  return Machine{counted_size(text, "MemTotal", kibibytes(1)),
                 counted_size(text, "MemAvailable", kibibytes(1)), machine_cores()};
}

std::optional<std::string> host_name() {
  utsname names{};
  return uname(&names) == 0 ? std::optional<std::string>(names.nodename) : std::nullopt;
}

std::string utc_now() { return utc_text(std::chrono::system_clock::now().time_since_epoch()); }

Seconds now() { return read_clock(CLOCK_MONOTONIC); }
Seconds own_cpu_time() { return read_clock(CLOCK_PROCESS_CPUTIME_ID); }

bool retry_for(Seconds patience, const std::function<bool()>& attempt) {
  constexpr Seconds longest_nap{0.25};
  for (Seconds nap{0.001}; !attempt(); nap = std::min(nap * 2, longest_nap)) {
    if (patience <= Seconds{}) return false;
    std::this_thread::sleep_for(nap);
    patience -= nap;
  }
  return true;
}

}  // namespace cgleash
