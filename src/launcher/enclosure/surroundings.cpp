#include "launcher/enclosure/surroundings.hpp"

#include <fmt/format.h>
#include <unistd.h>

#include <set>

#include "cgleash/text.hpp"
#include "launcher/judge/hard_limit.hpp"
#include "launcher/sys/machine.hpp"

namespace cgleash {
namespace {

constexpr Bytes worth_a_closer_look = mebibytes(8);

// What the job has written to anything but a disk. Our own count includes the processes that we have reaped.
Bytes written_to_memory(const ProcessTable& table) {
  const auto by = [](int pid) {
    const auto text = read_of_process(pid, "io");
    return text ? counted_size(*text, "wchar") - counted_size(*text, "write_bytes") : mebibytes(1 << 20);
  };
  Bytes total = by(getpid());
  for (const auto& [pid, row] : table.rows()) total += row.stat.state == 'Z' ? Bytes{} : by(pid);
  return std::max(total, Bytes{});
}

// The most that the job's sockets and pipes can hold, given how much the kernel's buffers have grown.
Bytes in_buffers(const ProcessTable& table, Bytes growth) {
  constexpr std::int64_t usual_slots = 64;
  std::set<std::string> open;
  for (const auto& [pid, row] : table.rows()) {
    if (growth < worth_a_closer_look && row.status.descriptor_slots <= usual_slots) continue;
    for (const auto& [target, links] : open_files(proc_path(pid, ""))) open.insert(target);
  }
  const auto count = [&](std::string_view kind) {
    return std::ranges::count_if(open,
                                 [kind](const std::string& target) { return target.starts_with(kind); });
  };
  // The kernel's defaults, and what a program can raise them to. Not every counter shows these buffers.
  const Bytes usual = page_size() * 16 * count("pipe:") + kibibytes(208) * count("socket:");
  const Bytes largest = mebibytes(1) * count("pipe:") + mebibytes(10) * count("socket:");
  return std::max(usual, std::min(growth, largest));
}

// A line is like "TCP: inuse 4 orphan 0 tw 0 alloc 5 mem 1".
Bytes in_network_buffers() {
  const std::string text = read_record(AT_FDCWD, "/proc/net/sockstat").value_or("");
  Bytes total;
  for (const char* protocol : {"TCP", "UDP"}) {
    const auto line = keyed_text(text, protocol).value_or("");
    total += page_size() * to_integer(line.substr(line.rfind(' ') + 1)).value_or(0);
  }
  return total;
}

}  // namespace

Surroundings::Surroundings(const Plan& plan, Ancestry& ancestry) : ancestry_(ancestry) {
  for (const Ancestor& one : plan.allocation ? ancestry.read().all : std::vector<Ancestor>{}) {
    if (!jobs_level_ && is_allocation(plan, one.level, one.limit)) jobs_level_ = one.level;
  }
  at_start_ = latest_ = read();
}

Sample Surroundings::read() {
  auto sample = ancestry_.sample(jobs_level_.value_or(0));
  if (!sample) {
    const std::string machine = read_record(AT_FDCWD, "/proc/meminfo").value_or("");
    const auto size = [&](std::string_view key) { return counted_size(machine, key, kibibytes(1)); };
    sample = Sample{.need = size("AnonPages") + size("Shmem"), .shared = size("Shmem")};
  }
  // Only cgroup v2 counts them.
  if (sample->buffers == Bytes{}) sample->buffers = in_network_buffers();
  return *sample;
}

void Surroundings::weigh(Sample& sample, const ProcessTable& table) {
  latest_ = read();
  Bytes& shared = sample.unseen.of(Unseen::shared) =
      std::max(latest_.shared - at_start_.shared - sample.shared, Bytes{});
  if (shared > worth_a_closer_look && !jobs_level_) {
    // Each page was either written, or brought in by a fault that the need does not explain.
    shared = std::min(shared, written_to_memory(table) + std::max(sample.faulted - highest_need_, Bytes{}));
  }
  sample.unseen.of(Unseen::buffers) = in_buffers(table, latest_.buffers - at_start_.buffers);
}

void Surroundings::add_to(Sample& sample, const ProcessTable& table) {
  highest_need_ = std::max(highest_need_, sample.need - sample.shared);
  std::int64_t readings = 0;
  for (const auto& [pid, row] : table.rows()) readings += row.readings;
  // The last look, with no process left, still finds the files that they made.
  if (table.rows().empty() || (readings != readings_ && reads_.allows_reading())) {
    const Seconds cpu_before = own_cpu_time();
    readings_ = readings;
    weigh(sample, table);
    // However costly that was, look again by the time that the job is twice as old.
    reads_.charge(cpu_before, now() - started_);
  }
  sample.evicted = latest_.evicted - at_start_.evicted;
  if (latest_.refaulted) sample.refaulted = *latest_.refaulted - at_start_.refaulted.value_or(Bytes{});
}

}  // namespace cgleash
