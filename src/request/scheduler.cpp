#include "request/scheduler.hpp"

#include <cstdlib>

#include "base/failure.hpp"
#include "base/text.hpp"

namespace cgleash {
namespace {

std::optional<std::string> variable(const char* name) {
  const char* value = getenv(name);
  return value != nullptr && *value != '\0' ? std::optional<std::string>(value) : std::nullopt;
}

// The variable's number times `unit`. Nothing if it is unset or 0, which means "all of the node".
std::optional<Bytes> scaled(const char* name, Bytes unit, int base = 10) {
  const auto text = variable(name);
  if (!text) return std::nullopt;
  const bool prefixed = base == 16 && lowercase(*text).starts_with("0x");
  const auto number = to_integer(text->substr(prefixed ? 2 : 0), base);
  if (!number || *number < 0 || *number >= unlimited.count / unit.count) {
    throw Failure("${} is {}, which is not a number that the scheduler writes. Unset it, or give --memory.",
                  name, in_quotes(*text));
  }
  return *number > 0 ? std::optional(unit * *number) : std::nullopt;
}

// LSF gives each host the limit of one task times its tasks. The script runs on the first of "HOST N ...".
std::int64_t lsf_tasks_here() {
  constexpr std::int64_t most_tasks = 1 << 20;
  const std::string hosts = variable("LSB_MCPU_HOSTS").value_or("");
  const auto words = split(hosts);
  return std::clamp<std::int64_t>(words.size() < 2 ? 1 : to_integer(words[1]).value_or(1), 1, most_tasks);
}

struct Figure {
  std::optional<Bytes> bytes;
  std::string source;
};

// The tightest limit on our Slurm job or step. The cgroups above those hold all of a node's or a user's jobs.
std::optional<Bytes> slurm_limit(Ancestors ancestors) {
  std::erase_if(ancestors.all, [](const Ancestor& ancestor) {
    const std::string name = ancestor.limit.cgroup.value_or("");
    const auto slurm = name.find("slurm");
    return std::min(name.find("/job_", slurm), name.find("/step_", slurm)) == std::string::npos;
  });
  return ancestors.tightest() != nullptr ? ancestors.tightest()->limit.bytes : std::nullopt;
}

Figure slurm_request(std::optional<Bytes> limit) {
  const auto per_node = scaled("SLURM_MEM_PER_NODE", mebibytes(1));
  auto per_cpu = scaled("SLURM_MEM_PER_CPU", mebibytes(1));
  if (const auto each = per_cpu) {
    per_cpu = scaled("SLURM_CPUS_ON_NODE", *each);
    if (!per_cpu) per_cpu = scaled("SLURM_CPUS_PER_TASK", *each).value_or(*each);
  }
  // A job inherits the other variable from a job that submitted it. The larger can kill nothing wrongly.
  Figure figure =
      per_cpu > per_node ? Figure{per_cpu, "SLURM_MEM_PER_CPU"} : Figure{per_node, "SLURM_MEM_PER_NODE"};
  if (!limit) return figure;
  // No variable has a step's own --mem, or the sum for --mem-per-gpu.
  const bool may_be_more = variable("SLURM_MEM_PER_GPU") || (per_cpu && variable("SLURM_STEP_ID"));
  const Bytes claimed = figure.bytes.value_or(Bytes{});
  const bool differs =
      *limit < claimed || (may_be_more && *limit > claimed + share_of(claimed, Allocation::most_extra));
  return differs ? Figure{limit, "Slurm's limit"} : figure;
}

}  // namespace

SchedulerJob scheduler_from_environment(bool request_is_given, Ancestors (*own_ancestors)()) {
  SchedulerJob job;
  for (const char* name : {"SLURM_JOB_ID", "LSB_JOBID", "PBS_JOBID"}) {
    if (!job.id) job.id = variable(name);
  }
  if (!job.id && variable("SGE_ROOT")) job.id = variable("JOB_ID");
  job.in_batch = job.id || variable("_CONDOR_JOB_AD") || variable("_CONDOR_SCRATCH_DIR");
  try {
    Figure figure = slurm_request(variable("SLURM_JOB_ID") ? slurm_limit(own_ancestors()) : std::nullopt);
    if (!figure.bytes) figure = {scaled("LSB_CG_MEMLIMIT", Bytes{lsf_tasks_here()}, 16), "LSB_CG_MEMLIMIT"};
    if (figure.bytes) job = {job.in_batch, job.id, figure.bytes, figure.source, Allocation{*figure.bytes}};
  } catch (const Failure&) {
    if (!request_is_given) throw;
  }
  return job;
}

}  // namespace cgleash
