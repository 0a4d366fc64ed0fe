// Whether the job of a `running` report still runs. A SIGKILL to all of cgleash leaves such a report too.
#include <sys/utsname.h>

#include "launcher/poll/proc.hpp"
#include "report/read/figures.hpp"
#include "report/read/input.hpp"
#include "report/show/show.hpp"
#include "report/text/layout.hpp"

namespace cgleash::report {
namespace {

// A process that has the launcher's number in its own namespace, and is old enough to be it.
bool is_launcher(int pid, const JobFacts& job, Moment started) {
  constexpr Seconds clocks_differ{5};
  const std::string status = read_of_process(pid, "status");
  const auto numbers = split(keyed_text(status, "NSpid").value_or(""));
  if ((numbers.empty() ? pid : to_integer(numbers.back())) != job.pid.value_or(0)) return false;
  const auto stat = parse_stat(read_of_process(pid, "stat"));
  if (!stat || stat->state == 'Z') return false;
  const auto boot = counter(read_file(AT_FDCWD, "/proc/stat").value_or(""), "btime");
  return Moment(to_seconds(boot + stat->start_tick / sysconf(_SC_CLK_TCK), 0)) < started + clocks_differ;
}

std::optional<bool> runs_on_this_machine(const JobFacts& job) {
  utsname names{};
  const auto started = read_date(job.started.value_or(""));
  if (!job.pid || !started || uname(&names) != 0 || job.host != names.nodename) return std::nullopt;
  for (const std::string& entry : list_directory(AT_FDCWD, "/proc", Entries::directories)) {
    const auto pid = static_cast<int>(to_integer(entry).value_or(0));
    if (pid > 0 && is_launcher(pid, job, *started)) return true;
  }
  // A /proc that hides other users' processes hides the first one too.
  return exists(AT_FDCWD, "/proc/1/status") ? std::optional(false) : std::nullopt;
}

std::optional<bool> runs_under_slurm(const JobFacts& job) {
  const auto id = to_integer(job.id.value_or(""));
  if (!id || !job.node) return std::nullopt;
  // For an id that it has forgotten squeue fails, as it does when the controller is down.
  const auto [succeeded, answer] = output_of(fmt::format("squeue -h -t R,S,ST -o %A -j {} 2>&1", *id));
  if (succeeded) return has_word(answer, std::to_string(*id));
  return answer.find("Invalid job id") != std::string::npos ? std::optional(false) : std::nullopt;
}

}  // namespace

std::string describe_liveness(const JobFacts& job) {
  const std::string written =
      job.updated ? fmt::format(" This report was written at {}.", clip(*job.updated, 40)) : "";
  if (const auto runs = runs_on_this_machine(job)) {
    return (*runs ? "It still runs."
                  : "It has died: cgleash is gone, and was killed before it could say why.") +
           written;
  }
  if (const auto runs = runs_under_slurm(job)) {
    return (*runs ? "It still runs, says Slurm."
                  : "It has died: Slurm no longer runs it, and sacct can say why.") +
           written;
  }
  const std::string where =
      job.pid && job.host ? fmt::format(" Run this on {} to find out.", clip(*job.host, 80)) : "";
  return "Whether it still runs cannot be told from here." + where + written;
}

}  // namespace cgleash::report
