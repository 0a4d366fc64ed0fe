// The wordings are those of Slurm's task/cgroup plugin, of its accounting by polling, and of srun.
#include <utility>

#include "cgleash/advice.hpp"
#include "cgleash/text.hpp"
#include "report/history/records.hpp"
#include "report/history/sacct.hpp"
#include "report/read/need.hpp"
#include "report/why/other_kills.hpp"

namespace cgleash::report {
namespace {

std::string slurm_advice(std::optional<Bytes> limit) {
  if (!limit) {
    return "If the job filled its allocation, raise sbatch's --mem, or --mem-per-cpu, by half or more.";
  }
  return fmt::format("If the job filled its allocation, try \"sbatch --mem={}M\", which is for each node.",
                     whole_mebibytes(request_above_limit(*limit)));
}

// "812.batch", "812.0" or "812".
Explanation killed_in_slurm(std::string_view step, std::optional<Bytes> limit) {
  const std::string_view job = step.substr(0, step.find('.'));
  Diagnosis out{
      .says = {"The kernel killed a process of the job for lack of memory. Slurm counts such kills, and "
               "does not check which limit caused them."},
      .causes = {"The job needs more than its allocation. Files in /dev/shm count too.",
                 "The node ran out of memory. A larger request does not cure that."},
      .unknown = {"Which limit killed the job, and how much memory it needs. MaxRSS is the highest of "
                  "samples that are 30 s apart by default, so it may be far below the limit."}};
  if (limit) out.says.push_back(fmt::format("The job had {} on each node.", human(*limit)));
  if (job != step && !is_script_step(step)) {
    out.causes.insert(out.causes.begin() + 1,
                      "The step has a limit of its own, from srun's --mem or its share of CPUs.");
  }
  if (!limit) {
    out.checks.push_back(fmt::format("\"sacct -P -j {} -o JobID,State,ReqMem,MaxRSS\" shows the request.",
                                     job.empty() ? "JOB" : clip(job, 40)));
  }
  out.checks.insert(out.checks.end(),
                    {slurm_advice(limit), std::string(how_to_find_the_limit), std::string(how_to_measure)});
  return {job_in_words(job) + " was killed for memory under Slurm.", "", out};
}

Explanation ended_by_polling(const Match& match, std::string_view job, bool is_virtual) {
  const auto used = read_size(match.values[1]);
  const auto limit = read_size(match.values[2]);
  Diagnosis out{.says = {fmt::format("Slurm itself ended the job, after a sample of its {} memory.",
                                     is_virtual ? "virtual" : "real")},
                .unknown = {std::string(unknown_need)}};
  if (used && limit) {
    out.says.push_back(fmt::format("That was {}, against a limit of {}.", human(*used), human(*limit)));
  }
  if (is_virtual) {
    out.causes = {"The site sets VSizeFactor, which limits virtual memory to a percentage of the request. " +
                  std::string(virtual_is_not_real)};
    out.checks = {"Raise sbatch's --mem, which raises that limit too, or ask the site to set VSizeFactor=0."};
  } else {
    out.causes = {"The job needs more than its allocation.",
                  "The sample overstates the need: it may count shared pages once for each process."};
    out.checks = {slurm_advice(std::max(used, limit))};
  }
  out.checks.emplace_back(how_to_measure);
  return {
      fmt::format("{} was killed for {}memory under Slurm.", job_in_words(job), is_virtual ? "virtual " : ""),
      "", out};
}

bool find_in_sacct(std::string_view text, Explanations& found) {
  bool any = false;
  const auto take = [&](const JobRun& run) {
    if (run.verdict != Verdict::memory_limit) return;
    any = true;
    found.add(fmt::format("slurm {}", run.requested.value_or(Bytes{}).count), "kill", run.id,
              killed_in_slurm(run.id, run.requested));
  };
  try {
    Lines lines = Lines::of_text(text);
    read_records(lines, {take, [](std::string_view) {}});
  } catch (const Failure&) {
    // It is some other listing, which is explained without its figures.
  }
  return any;
}

}  // namespace

void find_slurm_kills(const Passage& text, std::string_view lines, Explanations& found) {
  // A listing may cut the state short. The kernel's stack trace has a function of that name.
  const bool has_state = text.has("state") && !text.has("out_of_memory+0x") && text.has("out_of_me");
  if (has_state && find_in_sacct(lines, found)) return;
  bool any = false;
  std::string_view last_job;
  for (const std::string_view pattern :
       {"detected {} oom{}kill event{} in stepid={}", "detected {} oom{}kill event{} in step {}"}) {
    for (const Match& match : text.all(pattern)) {
      any = true;
      const std::string_view step =
          match.values.back().substr(0, match.values.back().find_last_not_of('.') + 1);
      // The batch step repeats the count of the steps that it ran.
      const std::string_view job = step.substr(0, step.find('.'));
      if (job == std::exchange(last_job, job)) continue;
      Explanation explanation = killed_in_slurm(step, std::nullopt);
      explanation.quote = match.text;
      if (const auto program = match.before.last_value(": line {}: {} killed {}"); !program.empty()) {
        explanation.diagnosis.says.push_back(
            fmt::format("The shell says that {} was killed.", clip(program, 100)));
      }
      found.add("slurm", "kill", job, std::move(explanation));
    }
  }
  for (const Match& match : text.all("exceeded {*}memory limit ({} > {}), being killed")) {
    if (match.values[0].size() > std::string_view("virtual ").size()) continue;
    any = true;
    const std::string_view job = match.before.last_value("stepid={}.");
    found.add(fmt::format("slurm {}{}", match.values[0], match.values[2]), "kill", job,
              ended_by_polling(match, job, !match.values[0].empty()));
  }
  if (any || !(has_state || text.has("task {}: out of memory") || text.has("exceeded job memory limit"))) {
    return;
  }
  // From seff.
  const auto sizes = text.all("memory efficiency: {} of {} {}");
  const auto limit = sizes.empty() || !(text.has("cores: 1 ") || text.has("nodes: 1 "))
                         ? std::nullopt
                         : read_size(fmt::format("{}{}", sizes[0].values[1], sizes[0].values[2]));
  found.add("slurm", "kill", "",
            killed_in_slurm(text.first_value("job id: {}"), limit == Bytes{} ? std::nullopt : limit));
}

}  // namespace cgleash::report
