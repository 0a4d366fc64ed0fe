// The wordings are those of OpenPBS, which PBS Professional shares, of TORQUE, and of Moab.
#include "cgleash/text.hpp"
#include "report/read/figures.hpp"
#include "report/why/why.hpp"

namespace cgleash::report {
namespace {

// `resource` is mem, vmem, pmem or pvmem.
Explanation over_pbs_limit(const std::string& job, std::string_view resource, Overrun overrun) {
  overrun.is_virtual = resource.ends_with("vmem");
  const bool for_each = resource.starts_with('p');
  return explain_overrun(
      "PBS", job, overrun,
      fmt::format("The limit was {}, which is on the {} memory of {}.", resource,
                  overrun.is_virtual ? "virtual" : "real",
                  for_each ? "each process or task" : "all its processes"),
      fmt::format("Try \"qsub -l {}={}\". {}", resource, overrun.request("mb"),
                  for_each ? "If the job asks for a total, multiply that by its tasks."
                           : "With \"-l select\", the chunks on a node need that together."));
}

// The node gives kb, or in TORQUE bytes without a unit.
Explanation read_pbs_message(const Match& match) {
  const std::string_view before = match.before.squeezed();
  const std::string prefix = before.ends_with("pv") ? "pv" : before.ends_with('v') ? "v" : "";
  const Bytes unit = match.text.starts_with("mem job total") ? kibibytes(1) : Bytes{1};
  const auto sample = match.values.size() > 1 ? read_size(match.values[0], unit) : std::nullopt;
  return over_pbs_limit("", prefix + "mem", {read_size(match.values.back(), unit), sample});
}

// Moab counts in MiB. Its MEM and SWAP are for each task, and its JOBMEM for the whole job.
Explanation read_moab_message(const Match& match) {
  constexpr std::array resources{"pmem", "pvmem", "mem"};
  Overrun overrun;
  if (const auto figures = match.after.at_start("({#} > {#})")) {
    overrun = {read_size(figures->values[1], mebibytes(1)), read_size(figures->values[0], mebibytes(1))};
  }
  Explanation out = over_pbs_limit(match.values[0], resources.at(match.pattern), overrun);
  out.kind = lowercase(match.values[1]);
  if (out.kind != "soft") return out;
  out.headline = job_in_words(out.job) + " passed a soft limit on memory under Moab.";
  out.says.add("At most sites that is only a warning. It shows no kill.");
  return out;
}

// The mail, or "qstat -f". TORQUE's names no resource, so the figures must show which limit was passed.
void read_pbs_record(const std::string& job, const Passage& record, Explanations& found) {
  const bool for_memory = record.has({"exceeded a memory resource limit"});
  const bool aborted = for_memory || record.has({"exceeded some resource limit", "Exit_status = -10"});
  // The last of each is the status by which OpenPBS names the resource.
  for (const auto& [resource, total, status] :
       {std::array<std::string, 3>{"mem", "total_memory", "-27"}, {"vmem", "total_swap", "-26"}}) {
    const auto used = record.size("resources_used." + resource + " = {#}");
    auto limit = record.size("Resource_List." + resource + " = {#}");
    if (!limit) limit = record.size("req_information." + total + ".0 = {#}");
    if ("-" + record.value("Exit_status = -{#}") == status || (aborted && used && limit && *used >= *limit)) {
      return found.add(over_pbs_limit(job, resource, {limit, used}));
    }
  }
  if (!for_memory) return;
  found.add(
      explain_overrun("PBS", job, {}, "The limit was one of mem, vmem and pvmem.",
                      "The job's standard error names it. Raise that one, with \"qsub -l NAME=SIZE\"."));
}

}  // namespace

void find_pbs_kills(const Passage& text, Explanations& found) {
  // After a kill, the cgroups hook adds the kernel's line, which tells more.
  for (const Match& match : text.all({"Cgroup mem{} limit exceeded"})) {
    const bool has_kill = match.after.has({"oom-kill:", "killed as a result", "Killed process"});
    if (!has_kill) found.add(explain_touched_limit("PBS", "mem, and vmem if it is set, in \"qsub -l\""));
  }
  for (const Match& match : text.all({"Job {#} has exceeded memory allocation on node"})) {
    found.add(over_pbs_limit(match.values[0], "mem", {}));
  }
  const auto by_node = text.all(
      {"mem {#} exceeded limit {#}", "mem exceeded limit {#}", "mem job total {#} kb exceeded limit {#}"});
  for (const Match& match : by_node) found.add(read_pbs_message(match));
  const auto by_moab =
      text.all({"job {#} exceeded MEM usage {} limit", "job {#} exceeded SWAP usage {} limit",
                "job {#} exceeded JOBMEM usage {} limit"});
  for (const Match& match : by_moab) found.add(read_moab_message(match));
  if (!by_node.empty() || !by_moab.empty()) return;
  const auto records = text.all({"Job Id: {#}"});
  for (const Match& record : records) read_pbs_record(record.values[0], record.after, found);
  if (records.empty()) read_pbs_record("", text, found);
}

}  // namespace cgleash::report
