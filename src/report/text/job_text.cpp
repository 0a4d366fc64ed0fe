#include "report/text/job_text.hpp"

#include <fmt/ranges.h>

#include "cgleash/text.hpp"

namespace cgleash::report {

std::string command_line(const JobFacts& job) {
  std::string line;
  for (const std::string& word : job.command) line.append(line.empty() ? "" : " ").append(shell_word(word));
  return line;
}

std::string circumstances(const JobFacts& job) {
  std::vector<std::string> parts;
  if (job.id) parts.push_back("job " + *job.id);
  if (job.array_task) parts.push_back("array task " + *job.array_task);
  if (job.step) parts.push_back(fmt::format("step {}", *job.step));
  if (job.rank && job.tasks > 1) parts.push_back(fmt::format("rank {} of {}", *job.rank, *job.tasks));
  if (job.label) parts.push_back("label " + *job.label);
  if (job.user) parts.push_back("user " + *job.user);
  if (job.host) parts.push_back("host " + *job.host);
  if (job.started) parts.push_back("started " + *job.started);
  if (job.wall) parts.push_back("ran " + duration(*job.wall));
  return fmt::format("{}", fmt::join(parts, ", "));
}

}  // namespace cgleash::report
