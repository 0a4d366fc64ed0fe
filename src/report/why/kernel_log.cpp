// The wordings are those of mm/oom_kill.c and mm/memcontrol.c, before and since Linux 5.0.
#include <fmt/format.h>

#include "cgleash/advice.hpp"
#include "cgleash/text.hpp"
#include "report/read/figures.hpp"
#include "report/read/need.hpp"
#include "report/why/other_kills.hpp"

namespace cgleash::report {
namespace {

struct KernelKill {
  enum class Scope { machine, some_nodes, own_cgroup, parent_cgroup, some_cgroup, unknown };

  Scope scope = Scope::unknown;
  std::string name;
  std::string pid;
  std::string limiting_cgroup;
  std::string victims_cgroup;
  std::optional<Bytes> limit;
  std::optional<Bytes> held;
  std::optional<Bytes> virtual_size;
};

// Schedulers put the limit on a job's cgroup, and its processes in cgroups below that.
bool is_one_jobs(std::string_view limiting, std::string_view victims) {
  const std::string_view last = limiting.substr(limiting.rfind('/') + 1);
  const std::string_view below = victims.substr(std::min(limiting.size(), victims.size()));
  const bool slurm = below.starts_with("/step_") || limiting.find("/step_") != std::string_view::npos;
  const bool htcondor =
      last.find("slot") != std::string_view::npos && last.find('@') != std::string_view::npos;
  const bool others = last.starts_with("job_") || last.starts_with("job.") || last.starts_with("docker-") ||
                      last.starts_with("libpod-") || limiting.find("/jobid/") != std::string_view::npos;
  return limiting == victims || slurm || htcondor || others || last.starts_with("cgleash-");
}

void find_scope(const Passage& before, KernelKill& kill) {
  using Scope = KernelKill::Scope;
  kill.limiting_cgroup = before.last_value("oom_memcg={*},task_memcg=");
  kill.victims_cgroup = before.last_value("task_memcg={*},task=");
  if (const auto old = before.all("task in {} killed as a result of limit of {}"); !old.empty()) {
    kill.victims_cgroup = old.back().values[0];
    kill.limiting_cgroup = old.back().values[1];
  }
  if (!kill.limiting_cgroup.empty()) {
    kill.scope = is_one_jobs(lowercase(kill.limiting_cgroup), lowercase(kill.victims_cgroup))
                     ? Scope::own_cgroup
                     : Scope::parent_cgroup;
  } else if (before.has("memory cgroup out of memory")) {
    kill.scope = Scope::some_cgroup;
  } else if (before.has("constraint_cpuset") || before.has("constraint_memory_policy")) {
    kill.scope = Scope::some_nodes;
  } else if (before.has("out of memory") || before.has("global_oom")) {
    kill.scope = Scope::machine;
  }
  const auto limit = read_size(before.last_value("memory: usage {} limit {},"));
  if (limit > Bytes{}) kill.limit = limit;
}

KernelKill read_kernel_kill(const Match& match) {
  KernelKill kill{.name = clip(match.values[1], 40), .pid = clip(match.values[0], 12)};
  // Only the report of this kill, which starts with the process that asked for the memory.
  const auto reports = match.before.all("invoked oom-killer");
  find_scope(reports.empty() ? match.before : reports.back().after, kill);
  const Passage figures = match.after.until("oom_reaper").until("invoked oom-killer");
  const auto size = [&](std::string_view name) {
    const std::string_view text = figures.first_value(fmt::format("{}:{{}}kb", name));
    return read_size(text, kibibytes(1));
  };
  kill.virtual_size = size("total-vm");
  if (const auto anonymous = size("anon-rss")) kill.held = *anonymous + size("shmem-rss").value_or(Bytes{});
  return kill;
}

std::string explain_scope(const KernelKill& kill, Diagnosis& out) {
  using Scope = KernelKill::Scope;
  const std::string limit =
      fmt::format("the limit{}{}", kill.limit ? " of " + human(*kill.limit) : "",
                  kill.limiting_cgroup.empty() ? "" : " on " + clip(kill.limiting_cgroup, 200));
  const std::string_view no_cure = "Asking for more memory will not help.";
  switch (kill.scope) {
    case Scope::own_cgroup:
      out.says.push_back(fmt::format("It met {}, which is its own cgroup or its job's.", limit));
      out.causes = {"What runs in that cgroup needs more than the limit. Files in /dev/shm count too."};
      out.checks = {
          fmt::format("Raise the request that sets this limit{}.",
                      kill.limit ? ": try " + human(request_above_limit(*kill.limit)) : " by half or more"),
          std::string(how_to_measure)};
      return "at its own memory limit";
    case Scope::parent_cgroup:
      out.says.push_back(
          fmt::format("What ran out was {}. That is a parent's limit: the process was in {}. {}", limit,
                      clip(kill.victims_cgroup, 200), no_cure));
      out.causes = {
          "All that runs below the parent needed more than its limit, and the kernel chose this process."};
      out.checks = {
          "Show this to the site. It can raise that limit, or run fewer jobs below it.",
          "If the parent is yours and holds only this job, as a container's does, raise its limit."};
      return "at a parent's limit, " + clip(kill.limiting_cgroup, 200);
    case Scope::machine:
      out.says.push_back(
          "The whole machine ran out, and no cgroup's limit was hit. If the job kept within its request, "
          "asking for more memory will not help.");
      out.causes = {"The machine runs more than fits, or some job on it has no limit.",
                    "This process had no limit, and took more than its request."};
      out.checks = {
          "Show this to the site. The table of tasks before this line of the log shows who held the memory."};
      return "because the machine ran out of memory";
    case Scope::some_nodes:
      out.says.push_back(
          fmt::format("The NUMA nodes that it may use ran out, and no cgroup's limit was hit. {}", no_cure));
      out.causes = {
          "A cpuset, or a policy such as \"numactl --membind\", keeps it from the rest of the machine's "
          "memory."};
      out.checks = {"See mems_allowed and nodemask on the oom-kill line, and loosen that binding."};
      return "because its NUMA nodes ran out of memory";
    case Scope::some_cgroup:
    case Scope::unknown: break;
  }
  out.unknown.emplace_back(
      "Whether the limit was the job's own or a parent's, and so whether a larger request helps.");
  out.checks = {
      "Give the lines before this one too, from \"invoked oom-killer\" on. The kernel leaves them out when "
      "kills come fast."};
  return kill.scope == Scope::some_cgroup ? "at a cgroup's memory limit" : "for lack of memory";
}

Explanation explain_kernel_kill(const KernelKill& kill) {
  Diagnosis out;
  const std::string where = explain_scope(kill, out);
  if (kill.held) {
    out.says.push_back(fmt::format(
        "The process held {} of real memory{}.", human(*kill.held),
        kill.virtual_size
            ? fmt::format(". Its {} of virtual memory (total-vm) played no part", human(*kill.virtual_size))
            : ""));
  }
  out.unknown.emplace_back("How much memory it would have needed to finish.");
  return {fmt::format("The kernel killed {} (pid {}) {}.", kill.name, kill.pid, where), "", out};
}

}  // namespace

void find_kernel_kills(const Passage& text, Explanations& found) {
  // Under memory.oom.group, the rest of the cgroup is killed with the victim.
  bool in_group = false;
  for (const Match& match : text.all("killed process {} ({*})")) {
    const bool is_new = match.before.has("invoked oom-killer") || match.before.has("oom-kill:");
    in_group = !is_new && (in_group || match.before.has("due to memory.oom.group"));
    if (in_group || !to_integer(match.values[0])) continue;
    const KernelKill kill = read_kernel_kill(match);
    const bool is_parents = kill.scope == KernelKill::Scope::parent_cgroup;
    found.add(fmt::format("kernel {} {} {} {}", static_cast<int>(kill.scope), kill.name,
                          kill.limit.value_or(Bytes{}).count, is_parents ? kill.limiting_cgroup : ""),
              "kill", "pid " + kill.pid, explain_kernel_kill(kill));
  }
  for (const Match& match : text.all("killed /{} due to memory {}")) {
    const std::string cgroup = "/" + clip(match.values[0], 200);
    found.add(
        "oomd", "kill", cgroup,
        {fmt::format("systemd-oomd killed the cgroup {}.", cgroup),
         "",
         {.says = {"That daemon ended it, and not the kernel, because memory pressure or the use of swap "
                   "stayed high."},
          .causes =
              {"The machine, or the unit that it watches, was short of memory. No limit need have been hit."},
          .checks = {"\"oomctl\" shows what it watches, and at which thresholds."}}});
  }
}

}  // namespace cgleash::report
