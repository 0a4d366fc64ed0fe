// The wordings are those of mm/oom_kill.c and mm/memcontrol.c, from Linux 2.6 on.
#include <utility>

#include "cgleash/text.hpp"
#include "report/read/figures.hpp"
#include "report/why/why.hpp"

namespace cgleash::report {
namespace {

// What ran out of memory.
enum class OomScope { unknown, some_cgroup, own_cgroup, pod, service, login, parent, machine, some_nodes };

struct OomMeaning {
  const char* where;
  const char* cause;
  const char* check;
};

constexpr const char* give_more_lines =
    "Give the kernel's log from \"invoked oom-killer\" to \"Killed process\". It is cut when kills come "
    "fast.";

// In the order of OomScope.
constexpr auto oom_meanings = std::to_array<OomMeaning>({
    {"for lack of memory", "The machine was full, or a cgroup met its limit.", give_more_lines},
    {"at a cgroup's memory limit", "What runs in that cgroup needed more than its limit.", give_more_lines},
    {"at its own memory limit", "The job needs more than its limit. Files in /dev/shm count too.",
     "Raise the request that sets this limit"},
    {"at its pod's own memory limit", "The pod needs more than its limit. Files in /dev/shm count too.",
     "Raise the pod's resources.limits.memory"},
    {"at a daemon's limit", "The daemon and all that it had started needed more than its limit.",
     "Asking for more memory will not help. The site can raise that MemoryMax, or run fewer jobs there."},
    {"at a login's limit", "All that the user ran there needed more than the site allows outside a job.",
     "Run it as a batch job, or ask the site to raise that MemoryMax."},
    {"at a parent's limit", "All that runs below the parent needed more, and the kernel chose this process.",
     "Asking for more memory will not help. The site can raise that limit, or run fewer jobs below it. "
     "If the parent is yours and holds only this job, as a container's does, raise its limit."},
    {"because the machine ran out of memory",
     "It runs more than fits, or some job has no limit, perhaps this one.",
     "If the job kept within its request, asking for more memory will not help. Show this to the site. The "
     "table of tasks before this line of the log shows who held the memory."},
    {"because its NUMA nodes ran out of memory",
     "A cpuset, or a policy such as \"numactl --membind\", keeps it from the rest of the machine's memory.",
     "Asking for more memory will not help. Loosen the binding that mems_allowed and nodemask show."},
});

struct KernelKill {
  OomScope scope = OomScope::unknown;
  bool is_certain = false;  // Only the kernel, or one who tells of its kills, has these words.
  std::string name;
  std::string pid;
  bool or_child = false;  // Older kernels kill a child of the chosen process, if it has one.
  std::string limiting_cgroup;
  std::string victims_cgroup;
  std::optional<Bytes> limit;
  std::optional<Bytes> held;
  std::optional<Bytes> virtual_size;
};

OomScope scope_of_cgroup(const std::string& limiting, const std::string& victims) {
  // The mark lets a pattern name the last part of the path.
  const Paste paste(std::string(limiting).insert(limiting.rfind('/') + 1, "^") + "$");
  const Passage path = paste.whole();
  if (path.has({"kubepods{}-pod", "kubepods{}/pod", "kubepods{}^pod"})) return OomScope::pod;
  // Schedulers and container runtimes put the limit on a job's cgroup, and its processes below that.
  if (path.has({"^job_", "^job.", "/jobid/", "step_", "slot{}@", "/docker/", "^docker-", "^libpod-",
                "^cgleash-", "^run-"}) ||
      lowercase(victims).starts_with(lowercase(limiting) + "/step_")) {
    return OomScope::own_cgroup;
  }
  if (path.has({"^user-", "^user@", "^session-"})) return OomScope::login;
  if (path.has({".service$"})) return OomScope::service;
  return limiting == victims ? OomScope::own_cgroup : OomScope::parent;
}

// From what stands before "Kill process" or "Killed process".
OomScope scope_in_words(std::string_view before) {
  if (before.ends_with("cgroupoutofmemory:")) return OomScope::some_cgroup;
  if (before.ends_with("(mpol_bind):")) return OomScope::some_nodes;
  const bool is_global = before.ends_with("outofmemory:") || before.ends_with("allocating_task):");
  return is_global ? OomScope::machine : OomScope::unknown;
}

// Nothing shows where the path ends, and it may have been wrapped. But it is the victim's, or one above that.
std::string limiting_cgroup_in(const Passage& rest, std::string path) {
  while (path.starts_with('/') && !rest.squeezed().starts_with(lowercase(path))) path.resize(path.rfind('/'));
  return path.size() > 1 ? path : rest.value("{}");
}

// The lines of one kill's report, in their order. Any of them may be missing from a paste.
enum : std::size_t { oom_invoked, oom_task_in, oom_usage, oom_constraint, oom_chosen, oom_killed, oom_group };

void read_kernel_line(const Match& line, KernelKill& kill) {
  const Passage rest = line.after.until("oom_reaper");
  kill.is_certain = kill.is_certain || line.pattern == oom_invoked;
  if (line.pattern == oom_task_in) {
    kill.victims_cgroup = line.values[0];
    kill.limiting_cgroup = limiting_cgroup_in(rest, line.values[0]);
  } else if (line.pattern == oom_usage) {
    kill.limit = read_size(line.values[1]);
  } else if (line.pattern == oom_constraint) {
    const std::string kind = lowercase(line.values[0]);
    kill.scope = kind == "memcg"  ? OomScope::some_cgroup
                 : kind == "none" ? OomScope::machine
                                  : OomScope::some_nodes;
    kill.limiting_cgroup = rest.value("oom_memcg={*},task_memcg=");
    kill.victims_cgroup = rest.value("task_memcg={*},task=");
    kill.name = rest.value(",task={*},pid=");
    kill.pid = rest.value(",pid={#},");
  } else if (line.pattern == oom_chosen || line.pattern == oom_killed) {
    if (kill.scope == OomScope::unknown) kill.scope = scope_in_words(line.before.squeezed());
    kill.pid = line.values.front();
    kill.name = line.values.back();
    kill.or_child = line.pattern == oom_chosen;
    kill.virtual_size = std::max(rest.size("total-vm:{#}B"), rest.size("vsz:{#}B"));
    kill.held = rest.size("anon-rss:{#}B");
    if (kill.held) *kill.held += rest.size("shmem-rss:{#}B").value_or(Bytes{});
  }
}

void add_kernel_kill(const KernelKill& kill, Explanations& found) {
  using enum OomScope;
  const std::string cgroup = clip(kill.limiting_cgroup, 300);
  const OomScope scope = cgroup.empty() ? kill.scope : scope_of_cgroup(cgroup, kill.victims_cgroup);
  if (scope == unknown && !kill.virtual_size && !kill.is_certain) return;
  const auto [where, cause, check] = oom_meanings.at(static_cast<std::size_t>(scope));
  const std::string shared = scope == service || scope == login || scope == parent ? ", " + cgroup : "";
  const std::string victim = fmt::format("{} (pid {}){}", clip(kill.name, 40), clip(kill.pid, 12),
                                         kill.or_child ? " or a child of it" : "");
  Explanation out{.job = kill.pid.empty() ? "" : "pid " + kill.pid,
                  .headline = fmt::format("The kernel killed {} {}{}.",
                                          kill.pid.empty() ? "a process" : victim, where, shared),
                  .causes = {cause},
                  .unknown = {unknown_need},
                  .checks = {check},
                  .kind = where + shared + kill.name};
  const std::string victims = clip(kill.victims_cgroup, 300);
  if (!cgroup.empty()) out.says.add("What ran out was {}, and the process was in {}.", cgroup, victims);
  if (kill.limit) out.says.add("The limit is {}.", size_text(*kill.limit));
  if (kill.held) out.says.add("The process held {} of real memory.", size_text(*kill.held));
  const std::string virtual_size = size_text(kill.virtual_size);
  if (kill.virtual_size) out.says.add("Its {} of virtual memory played no part.", virtual_size);
  if (scope == own_cgroup || scope == pod) {
    out.checks.front() +=
        kill.limit ? ": try " + request_text(request_above_limit(*kill.limit)) + "." : " by half or more.";
    out.checks.add(how_to_measure);
    if (!kill.limit) out.unknown.add("The size of the limit, which is on the line \"memory: usage\".");
  } else if (scope == unknown || scope == some_cgroup) {
    out.unknown.add(
        "Whether the limit was the job's own or a parent's, and so whether a larger request helps.");
  }
  found.add(std::move(out));
}

}  // namespace

void find_kernel_kills(const Passage& text, Explanations& found) {
  KernelKill kill;
  std::size_t last = oom_invoked;
  // The last of these is Red Hat's form of the line oom_killed.
  for (Match& line : text.all({"invoked oom-killer", "Task in {} killed as a result of limit of",
                               "memory: usage {#}, limit {#},", "oom-kill:constraint=CONSTRAINT_{},",
                               "Kill process {#} ({*})", "Killed process {#} ({*})",
                               "due to memory.oom.group", "Killed process {#}, UID {#}, ({*})"})) {
    if (line.pattern > oom_group) line.pattern = oom_killed;
    // Under memory.oom.group, the rest of the cgroup is killed with the victim.
    if (last == oom_group && line.pattern == oom_killed) continue;
    if (line.pattern <= last) add_kernel_kill(std::exchange(kill, {}), found);
    read_kernel_line(line, kill);
    last = line.pattern;
  }
  // Kubernetes and systemd pass on no more than that there was a kill.
  const bool is_told = text.has({"Reason: OOMKilled", "killed by the OOM killer", "with result 'oom-kill'"});
  if (is_told && found.empty()) kill.is_certain = true;
  add_kernel_kill(kill, found);
  for (const Match& match : text.all({"Killed /{} due to memory"})) {
    const std::string cgroup = "/" + clip(match.values[0], 200);
    found.add(
        {.job = cgroup,
         .headline = fmt::format("systemd-oomd killed the cgroup {}.", cgroup),
         .says = {"That daemon ended it, not the kernel, because memory pressure or the use of swap stayed "
                  "high."},
         .causes =
             {"The machine, or the unit that it watches, was short of memory. No limit need have been hit."},
         .checks = {"\"oomctl\" shows what it watches, and at which thresholds."}});
  }
}

}  // namespace cgleash::report
