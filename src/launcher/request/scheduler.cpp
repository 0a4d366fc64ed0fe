#include "cgleash/launch.hpp"

#include "launcher/output/files.hpp"
#include "launcher/poll/proc.hpp"

namespace cgleash {
namespace {

std::optional<std::string> variable(const char* name) {
  const char* value = getenv(name);
  if (value == nullptr || *value == '\0') return std::nullopt;
  // A script that was submitted from within a step inherits that step's variables.
  const auto own = std::string_view(name).starts_with("SLURM_STEP_") ? read_small(0, "cgroup") : std::nullopt;
  return own && own->find("/step_batch") != own->npos ? std::nullopt : std::optional<std::string>(value);
}

bool is_sge() { return variable("SGE_ROOT") && !variable("SLURM_JOB_ID"); }

// Nothing unless it is a number of CPUs, tasks or the like, from `least` on.
std::optional<int> number_in(const char* name, int least = 0) {
  constexpr std::int64_t most = 1 << 30;
  const auto number = to_integer(variable(name).value_or("")).value_or(-1);
  return number >= least && number < most ? std::optional(static_cast<int>(number)) : std::nullopt;
}

std::optional<Seconds> date_in(const char* name) {
  const auto seconds = to_integer(variable(name).value_or("")).value_or(0);
  return seconds > 0 && seconds <= UINT32_MAX ? std::optional(to_seconds(seconds, 0)) : std::nullopt;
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

// The tightest limit that Slurm has set on our job or step, with the job's cgroup.
OuterLimit slurm_limit(Ancestors ancestors) {
  const auto job_of = [](const Ancestor& one) { return slurm_job_cgroup(one.limit.cgroup.value_or("")); };
  std::erase_if(ancestors.all, [&](const Ancestor& one) { return !job_of(one) || one.limit.is_of_a_run(); });
  if (const Ancestor* tightest = ancestors.tightest()) return {job_of(*tightest), tightest->limit.bytes};
  return {ancestors.all.empty() ? std::nullopt : job_of(ancestors.all.front())};
}

void take_request(Plan& plan, std::optional<Bytes> size, const char* source, const char* option = "",
                  const char* units = "") {
  plan.requested = size;
  plan.source = source;
  if (size) plan.allocation = {*size, SIZE_MAX, {}, true, option, number_in(units, 1).value_or(1)};
}

// LSF gives each host the limit of one task times its tasks. The script runs on the first of "HOST N ...".
void take_lsf_request(Plan& plan, Ancestors (*own_ancestors)()) {
  const std::string hosts = variable("LSB_MCPU_HOSTS").value_or("");
  const auto tasks = split(hosts).size() < 2 ? 1 : to_integer(split(hosts)[1]).value_or(1);
  const auto for_host = scaled("LSB_CG_MEMLIMIT", Bytes{std::clamp<std::int64_t>(tasks, 1, 1 << 20)}, 16);
  const auto for_one = scaled("LSB_CG_MEMLIMIT", Bytes{1}, 16);
  // Under "bsub -hl" the limit of one task is that of the whole host, and only the cgroup shows it.
  const auto is_for_one = [&](const Ancestor& one) {
    return one.limit.bytes <= for_one && one.limit.bytes > for_one.value_or(Bytes{}) - page_size();
  };
  const bool per_host = for_host != for_one && std::ranges::any_of(own_ancestors().all, is_for_one);
  take_request(plan, per_host ? for_one : for_host, "LSB_CG_MEMLIMIT");
}

// A task of an array is named as its scheduler's commands take it. Slurm and PBS give each an id of its own.
std::optional<std::string> job_id() {
  if (auto id = variable("SLURM_JOB_ID")) return id;
  const auto lsf_task = number_in("LSB_JOBINDEX", 1);
  if (auto id = variable("LSB_JOBID")) return lsf_task ? fmt::format("{}[{}]", *id, *lsf_task) : id;
  if (auto id = variable("PBS_JOBID")) return id;
  const auto id = is_sge() ? variable("JOB_ID") : std::nullopt;
  const auto sge_task = number_in("SGE_TASK_ID", 1);
  return id && sge_task ? fmt::format("{}.{}", *id, *sge_task) : id;
}

// LSF's list is "HOST TASKS HOST TASKS ...", and PBS's file has a host on each line. 0 if nothing tells.
int count_nodes() {
  const std::string for_lsf = variable("LSB_MCPU_HOSTS").value_or("");
  const auto file = variable("PBS_NODEFILE");
  const std::string for_pbs = (file ? read_file(AT_FDCWD, *file) : std::nullopt).value_or("");
  const auto lines = split(for_pbs, " \t\r\n");
  const auto listed = std::max(split(for_lsf).size() / 2, std::set(lines.begin(), lines.end()).size());
  return std::max(static_cast<int>(listed),
                  number_in(is_sge() ? "NHOSTS" : "SLURM_JOB_NUM_NODES").value_or(0));
}

// The rank and the tasks. PyTorch may be started by an MPI, and each of those by Slurm.
std::pair<std::optional<int>, std::optional<int>> place_among_tasks() {
  for (const auto& [rank, tasks] : {std::pair{"RANK", "LOCAL_WORLD_SIZE"},
                                    {"OMPI_COMM_WORLD_RANK", "OMPI_COMM_WORLD_SIZE"},
                                    {"PMI_RANK", "PMI_SIZE"},
                                    {"MV2_COMM_WORLD_RANK", "MV2_COMM_WORLD_SIZE"},
                                    {"SLURM_PROCID", "SLURM_STEP_NUM_TASKS"}}) {
    if (number_in(tasks, 1)) return {number_in(rank), number_in(tasks)};
  }
  return {std::nullopt, number_in("SLURM_NTASKS", 1)};
}

JobFacts read_facts() {
  JobFacts job{.id = job_id(),
               .requested_cpus = number_in("SLURM_CPUS_ON_NODE", 1),
               .name = variable("SLURM_JOB_NAME"),
               .step = number_in("SLURM_STEP_ID"),
               .node = variable("SLURMD_NODENAME")};
  for (const char* name : {"SLURM_JOB_ACCOUNT", "LSB_PROJECT_NAME", "PBS_ACCOUNT", "SGE_ACCOUNT"}) {
    if (!job.account) job.account = variable(name);
  }
  std::tie(job.rank, job.tasks) = place_among_tasks();
  if (const int nodes = count_nodes(); nodes > 0) job.nodes = nodes;
  const auto array = variable("SLURM_ARRAY_JOB_ID");
  if (array) job.array_task = *array + "_" + variable("SLURM_ARRAY_TASK_ID").value_or("");
  if (const auto start = date_in("SLURM_JOB_START_TIME")) job.allocated = utc_text(*start);
  return job;
}

void take_slurm_request(Plan& plan, const OuterLimit& limit) {
  take_request(plan, scaled("SLURM_MEM_PER_NODE", mebibytes(1)), "SLURM_MEM_PER_NODE", "--mem");
  const auto each = scaled("SLURM_MEM_PER_CPU", mebibytes(1));
  const char* cpus = variable("SLURM_CPUS_ON_NODE") ? "SLURM_CPUS_ON_NODE" : "SLURM_CPUS_PER_TASK";
  const auto per_cpu = each ? scaled(cpus, *each).value_or(*each) : each;
  // A job inherits the other variable from a job that submitted it. The larger can kill nothing wrongly.
  if (per_cpu > plan.requested) take_request(plan, per_cpu, "SLURM_MEM_PER_CPU", "--mem-per-cpu", cpus);
  // No variable has a step's own --mem, or the sum for --mem-per-gpu.
  const Bytes claimed = plan.requested.value_or(Bytes{});
  const bool is_more = limit.bytes.value_or(Bytes{}) > claimed + share_of(claimed, Allocation::most_extra);
  if (is_more && variable("SLURM_MEM_PER_GPU")) {
    take_request(plan, limit.bytes, "Slurm's limit", "--mem-per-gpu", "SLURM_GPUS_ON_NODE");
  } else if (limit.bytes.value_or(unlimited) < claimed || (is_more && per_cpu && plan.job.step)) {
    take_request(plan, limit.bytes, "Slurm's limit", "--mem");
  }
  if (plan.allocation) plan.allocation->cgroup = limit.cgroup;
}

}  // namespace

std::string path_for_rank(const std::string& path) {
  const int rank = place_among_tasks().first.value_or(0);
  if (rank == 0 || named_descriptor(path)) return path;
  if (struct stat file{}; stat(path.c_str(), &file) == 0 && !S_ISREG(file.st_mode)) return path;
  const auto dot = path.rfind('.');
  const auto end = dot != std::string::npos && dot > path.rfind('/') + 1 ? dot : path.size();
  return fmt::format("{}.{}{}", path.substr(0, end), rank, path.substr(end));
}

Plan scheduler_from_environment(bool request_is_given, Ancestors (*own_ancestors)()) {
  Plan plan{.job = read_facts()};
  plan.in_batch = plan.job.id || variable("_CONDOR_JOB_AD") || variable("_CONDOR_SCRATCH_DIR");
  const auto end = date_in("SLURM_JOB_END_TIME");
  if (end) plan.scheduler_time = *end - to_seconds(time(nullptr), 0);
  const int tasks = std::max(plan.job.tasks.value_or(1), number_in("SLURM_NTASKS").value_or(1));
  if (tasks > 1) plan.shared_with = fmt::format("{} tasks share its request", tasks);
  if (plan.job.nodes > 1) plan.shared_with = fmt::format("its request is for {} nodes", *plan.job.nodes);
  if (number_in(is_sge() ? "RESTARTED" : "SLURM_RESTART_COUNT", 1) || variable("LSB_RESTART") == "Y") {
    plan.unseen_work = "it was restarted, and may have gone on from a checkpoint";
  }
  try {
    take_slurm_request(plan, variable("SLURM_JOB_ID") ? slurm_limit(own_ancestors()) : OuterLimit{});
    if (!plan.requested) take_lsf_request(plan, own_ancestors);
  } catch (const Failure&) {
    if (!request_is_given) throw;
  }
  return plan;
}

}  // namespace cgleash
