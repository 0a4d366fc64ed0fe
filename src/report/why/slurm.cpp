// The wordings are those of slurmd, slurmstepd, srun and seff, from Slurm 2.2 to 26.05.
#include <set>

#include "cgleash/text.hpp"
#include "report/history/readers.hpp"
#include "report/why/why.hpp"

namespace cgleash::report {
namespace {

// What the job had on each node, and how it asked for that.
struct SlurmRequest {
  std::optional<Bytes> limit;
  std::string option = "--mem";
  int units = 1;
  std::optional<Bytes> highest;  // That it may have held.
};

// A step is "812.batch", "812.0", or only "812".
std::string job_of(const std::string& step) { return step.substr(0, step.find('.')); }
bool is_sruns(const std::string& step) { return Paste(step).whole().has({".{#}"}); }

Explanation killed_in_slurm(const std::string& step, const SlurmRequest& request) {
  Explanation out{
      .job = job_of(step),
      .headline = job_in_words(job_of(step)) + " was killed for memory under Slurm.",
      .says = {"The kernel killed a process of the job for lack of memory. Slurm counts such kills, and "
               "does not check which limit caused them."},
      .causes = {"The job needs more than its allocation. Files in /dev/shm count too."},
      .unknown = {"Which limit killed the job, and how much memory it needs. MaxRSS is the highest of "
                  "samples that are 30 s apart by default, so it may be far below the limit."}};
  if (is_sruns(step)) out.causes.add("The step has its own limit, from srun's --mem or its CPUs.");
  out.causes.add("The node ran out of memory. A larger request does not cure that.");
  std::string cure = "raise sbatch's --mem or --mem-per-cpu by half or more";
  if (const auto& [limit, option, units, highest] = request; limit) {
    out.says.add("The job had {} on each node.", size_text(*limit));
    cure = fmt::format("try \"sbatch {}\"", as_option(request_above_limit(*limit, highest), option, units));
  } else {
    out.unknown.add(
        "What the job had on each node. See \"sacct -P -j {} -o "
        "JobID,State,NNodes,AllocTRES,ReqMem,MaxRSS\".",
        step.empty() ? "JOB" : clip(out.job, 40));
  }
  out.checks = {"If the job filled its allocation, " + cure + ".", how_to_find_the_limit, how_to_measure};
  return out;
}

Explanation ended_by_polling(const std::string& step, const Overrun& overrun) {
  std::string cure =
      fmt::format("Try \"{} --mem={}\", which is for each node.{}", is_sruns(step) ? "srun" : "sbatch",
                  overrun.request("M"), is_sruns(step) ? " The job must have at least as much." : "");
  if (overrun.is_virtual) cure = "Raise sbatch's --mem, or ask the site to set VSizeFactor=0.";
  return explain_overrun("Slurm", job_of(step), overrun,
                         "Slurm itself ended the job, after a sample on one node.", cure);
}

// slurmstepd writes KiB up to 17.11, and bytes since, in the same words until 20.11 brought "StepId=".
Explanation ended_in_unknown_unit(const std::string& step, Bytes limit, Bytes sample, bool is_virtual) {
  // Since the change, a request is a whole number of MiB, and a sample a whole number of KiB.
  const bool is_old = sample.count % 1024 != 0 || (!is_virtual && limit.count % mebibytes(1).count != 0);
  constexpr Bytes least_usual_request = mebibytes(32);
  const std::int64_t unit = is_old || limit < least_usual_request ? 1024 : 1;
  Explanation out =
      ended_by_polling(step, {limit * unit, std::min(sample, unlimited / unit) * unit, is_virtual});
  if (is_old) return out;
  out.unknown.add(
      "The unit: Slurm writes KiB up to 17.11, and bytes since. If the job's request shows that "
      "the limit was {}, raise that by half instead.",
      size_text(limit * (1024 / unit)));
  return out;
}

// `match` is "Job 7 exceeded" or its like.
std::optional<Explanation> read_polled(const Match& match) {
  const std::string step = match.values.empty() ? "" : match.values[0];
  const bool is_virtual = match.after.at_start("virtual") || match.after.at_start("{#} KB virtual");
  if (const auto old = match.after.at_start("{#} KB {}memory limit, being killed")) {
    return ended_by_polling(step, {read_size(old->values[0], kibibytes(1)), {}, is_virtual});
  }
  const auto figures = match.after.at_start("{}memory limit ({#} > {#})");
  if (!figures) return std::nullopt;
  const bool by_slurmd = figures->after.at_start(", cancelling").has_value();
  const auto sample = read_size(figures->values[1], by_slurmd ? mebibytes(1) : Bytes{1});
  const auto limit = read_size(figures->values[2], by_slurmd ? mebibytes(1) : Bytes{1});
  constexpr Bytes too_large_for_kib = mebibytes(2048);  // It would be 2 TiB.
  if (by_slurmd || match.text.starts_with("StepId") || !sample || !limit || *limit >= too_large_for_kib) {
    return ended_by_polling(step, {limit, sample, is_virtual});
  }
  return ended_in_unknown_unit(step, *limit, *sample, is_virtual);
}

SlurmRequest read_seff(const Passage& record) {
  // Only a job of one core has no line for its nodes.
  const int nodes = record.has({"Cores: 1"}) ? 1 : record.count("Nodes: {#}");
  const auto total = record.size("Memory Efficiency: {#} of {#}");
  if (!total || nodes == 0) return {record.size("B ({*}/node)")};
  if (!record.has({"B/core)"})) return {*total / nodes};
  return {*total / nodes, "--mem-per-cpu", std::max(record.count("Cores per node: {#}"), 1)};
}

Explanation explain_accounted(const JobRun& run) {
  const auto limit =
      run.need && run.need->is == NeedIs::more_than ? std::optional(run.need->bytes) : std::nullopt;
  Explanation out = killed_in_slurm(run.id, {limit, run.option.empty() ? "--mem" : run.option, run.units,
                                             run.bounds.value_or(Bounds{}).high});
  if (run.verdict == Verdict::inner_limit) {
    out.says = {"A step met a limit of its own, which is smaller than the job's."};
    out.causes = out.unknown = {};
    out.checks = {"Raise the --mem of that step's srun. A larger request for the job alone will not help."};
  }
  if (!run.gap.empty()) out.unknown.add("What the whole job needs: {}.", run.gap);
  return out;
}

}  // namespace

void find_slurm_kills(const Passage& text, std::string_view lines, Explanations& found) {
  // Slurm tells of one kill in several places, so the one that tells most is read first.
  std::set<std::string> jobs;
  const auto add = [&](Explanation kill) {
    const bool is_new = kill.job.empty() ? jobs.empty() : !jobs.contains(kill.job);
    jobs.insert(kill.job);
    if (is_new) found.add(std::move(kill));
  };
  const auto take_run = [&](const JobRun& run) {
    if (run.verdict != Verdict::memory_limit && run.verdict != Verdict::inner_limit) return;
    add(explain_accounted(run));
  };
  // A listing may cut the state short. The kernel and CUDA have names that hold it.
  const auto states = text.all({"OUT_OF_MEMORY+0x", "_OUT_OF_ME", "OUT_OF_ME"});
  const bool has_state = std::ranges::count(states, "OUT_OF_ME", &Match::text) != 0;
  try {
    Lines listing = Lines::of_text(has_state ? lines : "");
    read_records(listing, {take_run, [](std::string_view) {}});
  } catch (const Failure&) {
    // It is no listing, or one that is explained without its figures.
  }
  for (const Match& match :
       text.all({"StepId={} exceeded", "Step {#} exceeded", "Job {#} exceeded", "exceeded"})) {
    if (auto kill = read_polled(match)) add(std::move(*kill));
  }

  const auto seffs = text.all({"Job ID: {#} Array Job ID:", "Job ID: {#}"});
  std::map<std::string, SlurmRequest> requests{{"", seffs.empty() ? read_seff(text) : SlurmRequest{}}};
  for (const Match& seff : seffs) requests[seff.values[0]] = read_seff(seff.after);
  for (const Match& match :
       text.all({"oom{}kill event{} in StepId={}.{}", "oom{}kill event{} in step {#}.{}"})) {
    const std::string& job = match.values[2];
    Explanation kill =
        killed_in_slurm(job + "." + match.values[3], requests[requests.contains(job) ? job : ""]);
    if (const auto shell = match.before.all({": line {#}: {#} Killed {}"}); !shell.empty()) {
      kill.says.add("The command that was killed starts with {}.", clip(shell.back().values[2], 100));
    }
    add(std::move(kill));
  }
  for (const Match& seff : seffs) {
    if (seff.after.has({"State: OUT_OF_ME"})) add(killed_in_slurm(seff.values[0], requests[seff.values[0]]));
  }

  // These name no job. In 17.02, srun and the state also tell of a limit that was only touched.
  const bool tells_of_kill =
      (has_state && text.has({"JobID", "Job_id", "State", "OUT_OF_ME+", "0:125", "|OUT_OF"})) ||
      text.has({"task {#}: Out Of Memory", "tasks {#}: Out Of Memory", "have been OOM Killed",
                "Detected {#} oom{}kill event", "cgroup out-of-memory handler"});
  if (tells_of_kill && !text.has({"memory limit at some point"})) {
    add(killed_in_slurm("", requests[seffs.size() == 1 ? seffs[0].values[0] : ""]));
  }
  const auto notices = text.all({"Exceeded {} memory limit at some point", "hit memory{} limit at least once",
                                 "Exceeded job memory limit"});
  const bool was_polled = std::ranges::count(notices, "Exceeded job memory limit", &Match::text) != 0;
  if (was_polled) add(ended_by_polling("", {}));
  if (!notices.empty()) add(explain_touched_limit("Slurm", "sbatch's --mem"));
}

}  // namespace cgleash::report
