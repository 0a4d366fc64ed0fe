#include "cgleash/launch.hpp"

#include <cstdlib>
#include <set>

#include "cgleash/files.hpp"

namespace cgleash {
namespace {

std::optional<std::string> variable(const char* name) {
  const char* value = getenv(name);
  return value != nullptr && *value != '\0' ? std::optional<std::string>(value) : std::nullopt;
}

std::int64_t count_in(const char* name) { return to_integer(variable(name).value_or("")).value_or(0); }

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

// The cgroup of the Slurm job that this one is in. Those above it hold all of a node's or a user's jobs.
std::optional<std::string> slurm_job_cgroup(const std::string& name) {
  // From Slurm 26.05 on it is named by a code, and not "job_ID". The daemons wait beside it, in "system".
  constexpr std::string_view scope = "slurmstepd.scope/";
  const auto in_scope = name.find(scope);
  const auto start =
      in_scope != std::string::npos ? in_scope + scope.size() - 1 : name.find("/job_", name.find("slurm"));
  if (start == std::string::npos) return std::nullopt;
  std::string job = name.substr(0, name.find('/', start + 1));
  return job.ends_with("/system") ? std::nullopt : std::optional(job);
}

// The tightest limit on our Slurm job or step, with the job's cgroup.
OuterLimit slurm_limit(Ancestors ancestors) {
  const auto job_of = [](const Ancestor& one) { return slurm_job_cgroup(one.limit.cgroup.value_or("")); };
  std::erase_if(ancestors.all, [&](const Ancestor& one) { return !job_of(one); });
  const Ancestor* tightest = ancestors.tightest();
  return tightest != nullptr ? OuterLimit{job_of(*tightest), tightest->limit.bytes} : OuterLimit{};
}

Figure lsf_request(Ancestors (*own_ancestors)()) {
  const auto for_host = scaled("LSB_CG_MEMLIMIT", Bytes{lsf_tasks_here()}, 16);
  const auto for_one = scaled("LSB_CG_MEMLIMIT", Bytes{1}, 16);
  // Under "bsub -hl" the limit of one task is that of the whole host, and only the cgroup shows it.
  const auto is_for_one = [&](const Ancestor& one) {
    return one.limit.bytes <= for_one && one.limit.bytes > for_one.value_or(Bytes{}) - page_size();
  };
  const bool per_host = for_host != for_one && std::ranges::any_of(own_ancestors().all, is_for_one);
  return {per_host ? for_one : for_host, "LSB_CG_MEMLIMIT"};
}

// A task of an array is named as its scheduler's commands take it. Slurm and PBS give each an id of its own.
std::optional<std::string> job_id() {
  if (auto id = variable("SLURM_JOB_ID")) return id;
  if (auto id = variable("LSB_JOBID")) {
    return count_in("LSB_JOBINDEX") > 0 ? fmt::format("{}[{}]", *id, count_in("LSB_JOBINDEX")) : id;
  }
  if (auto id = variable("PBS_JOBID")) return id;
  const auto id = variable("SGE_ROOT") ? variable("JOB_ID") : std::nullopt;
  return id && count_in("SGE_TASK_ID") > 0 ? fmt::format("{}.{}", *id, count_in("SGE_TASK_ID")) : id;
}

std::optional<std::string> account() {
  for (const char* name : {"SLURM_JOB_ACCOUNT", "LSB_PROJECT_NAME", "PBS_ACCOUNT", "SGE_ACCOUNT"}) {
    if (auto value = variable(name)) return value;
  }
  return std::nullopt;
}

// With several tasks, nothing tells whether this job is one of them or starts them all.
std::optional<int> slurm_cpus() {
  constexpr std::int64_t most_cpus = 1 << 20;
  const auto cpus = count_in("SLURM_CPUS_ON_NODE");
  const bool one_task = variable("SLURM_NTASKS").value_or("1") == "1";
  return one_task && cpus > 0 && cpus < most_cpus ? std::optional(static_cast<int>(cpus)) : std::nullopt;
}

// LSF's list is "HOST TASKS HOST TASKS ...", and PBS's file has a host on each line.
std::int64_t count_nodes() {
  const std::string for_lsf = variable("LSB_MCPU_HOSTS").value_or("");
  const auto file = variable("PBS_NODEFILE");
  const std::string for_pbs = (file ? read_file(AT_FDCWD, *file) : std::nullopt).value_or("");
  const auto lines = split(for_pbs, " \t\r\n");
  return std::max<std::int64_t>({count_in("SLURM_JOB_NUM_NODES"), std::ssize(split(for_lsf)) / 2,
                                 std::ssize(std::set(lines.begin(), lines.end())),
                                 variable("SGE_ROOT") ? count_in("NHOSTS") : 0});
}

std::optional<std::string> others_of_request() {
  if (const auto nodes = count_nodes(); nodes > 1) return fmt::format("its request is for {} nodes", nodes);
  // Slurm's, and those of Open MPI, of MPICH and its kin, and of PyTorch.
  for (const char* name : {"SLURM_NTASKS", "SLURM_STEP_NUM_TASKS", "OMPI_COMM_WORLD_SIZE", "PMI_SIZE",
                           "MV2_COMM_WORLD_SIZE", "LOCAL_WORLD_SIZE"}) {
    if (const auto tasks = count_in(name); tasks > 1) return fmt::format("{} tasks share its request", tasks);
  }
  return std::nullopt;
}

std::optional<std::string> earlier_part() {
  const bool restarted = count_in("SLURM_RESTART_COUNT") > 0 || variable("LSB_RESTART") == "Y" ||
                         (variable("SGE_ROOT") && count_in("RESTARTED") > 0);
  if (!restarted) return std::nullopt;
  return "it was restarted, and may have gone on from a checkpoint";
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
  SchedulerJob job{.id = job_id(),
                   .account = account(),
                   .cpus = slurm_cpus(),
                   .shared_with = others_of_request(),
                   .earlier_part = earlier_part()};
  job.in_batch = job.id || variable("_CONDOR_JOB_AD") || variable("_CONDOR_SCRATCH_DIR");
  try {
    const OuterLimit slurm = variable("SLURM_JOB_ID") ? slurm_limit(own_ancestors()) : OuterLimit{};
    Figure figure = slurm_request(slurm.bytes);
    if (!figure.bytes) figure = lsf_request(own_ancestors);
    if (figure.bytes) {
      job.request = figure.bytes;
      job.source = figure.source;
      job.allocation = Allocation{.bytes = *figure.bytes, .cgroup = slurm.cgroup};
    }
  } catch (const Failure&) {
    if (!request_is_given) throw;
  }
  return job;
}

}  // namespace cgleash
