#include "report/history/slurm_steps.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

namespace cgleash::report {
namespace {

constexpr Seconds slurm_sampling{30};  // The default of JobAcctGatherFrequency.

// AveRSS is the mean of the tasks' peaks, and a node may hold several tasks.
Bytes on_worst_node(const SlurmStep& step) {
  const double tasks = step.tasks.value_or(1);
  if (tasks == 1 || !step.average) return step.largest;
  const Bytes others = std::max(times(*step.average, tasks) - step.largest, Bytes{});
  return std::min(step.largest + times(others, (std::ceil(tasks / step.nodes) - 1) / (tasks - 1)), unlimited);
}

// Steps that each have a part of the job's nodes are taken to be spread evenly.
Bytes most_at_once(const std::vector<SlurmStep>& steps, int nodes) {
  std::vector<std::pair<Moment, Bytes>> changes;
  for (const SlurmStep& step : steps) {
    // Times are in whole seconds, so one step may seem to end a second after the next has begun.
    if (!step.start || step.elapsed.value_or(Seconds{}) <= Seconds(1)) continue;
    const Bytes share = times(on_worst_node(step), std::min(step.nodes / nodes, 1.0));
    changes.emplace_back(*step.start, share);
    changes.emplace_back(*step.start + *step.elapsed - Seconds(1), Bytes{} - share);
  }
  std::sort(changes.begin(), changes.end());
  Bytes held;
  Bytes most;
  for (const auto& [at, change] : changes) {
    held = std::clamp(held + change, Bytes{}, unlimited);
    most = std::max(most, held);
  }
  return most;
}

std::string gap_in_step(const SlurmStep& step, std::int64_t place, bool is_alone) {
  if (step.number > place) return fmt::format("step {} is missing", place);
  if (step.largest == Bytes{}) {
    const bool is_short = step.elapsed.value_or(slurm_sampling) < slurm_sampling;
    return is_short ? "" : fmt::format("step {} has no MaxRSS", step.number);
  }
  if (!step.tasks) return "the column NTasks is missing";
  if (*step.tasks > step.nodes && !step.average) return "the column AveRSS is missing";
  if (is_alone || (step.start && step.elapsed)) return "";
  return fmt::format("steps may have run at once, and the column {} is missing",
                     step.start ? "Elapsed" : "Start");
}

}  // namespace

Reading reading_of(const SlurmSteps& steps, int nodes) {
  const Bytes script = steps.script.value_or(Bytes{});
  Bytes largest = std::max({script, steps.adopted, steps.merged});
  Bytes by_srun = steps.by_srun.size() > 1 ? most_at_once(steps.by_srun, nodes) : Bytes{};
  for (const SlurmStep& step : steps.by_srun) {
    largest = std::max(largest, step.largest);
    by_srun = std::max(by_srun, on_worst_node(step));
  }
  // The batch step and the extern step last as long as the job, so they run beside every other.
  const Bytes need = std::clamp(std::min(script + steps.adopted, unlimited) + by_srun, largest, unlimited);
  return {.need = need, .largest_part = need > largest ? largest : unlimited, .interval = slurm_sampling};
}

std::string gap_in(const SlurmSteps& steps, const JobRun& job, Bytes need) {
  if (need == Bytes{}) {
    const bool is_short = job.wall.value_or(slurm_sampling) < slurm_sampling;
    return is_short ? "" : "no step has a MaxRSS, as under sacct -X";
  }
  // A shell that has only just started holds less. A larger figure is from a later sample.
  constexpr Bytes first_sample = mebibytes(64);
  if (!job.wall && need < first_sample) return "the column Elapsed is missing";
  double nodes = 1;
  std::int64_t place = 0;
  for (const SlurmStep& step : steps.by_srun) {
    if (auto gap = gap_in_step(step, place++, steps.by_srun.size() == 1); !gap.empty()) return gap;
    nodes = std::max(nodes, step.nodes);
  }
  if (nodes < job.nodes) return fmt::format("no step covers more than {} of {} nodes", nodes, job.nodes);
  if (steps.merged > Bytes{}) return "";

  // A job's TotalCPU is the sum of its steps', each of which is rounded down to the second.
  const Seconds unseen = job.cpu.value_or(Seconds{}) - steps.cpu - Seconds(place + 1);
  const bool had_no_script = steps.is_named_as_job && job.cpu && unseen < Seconds{};
  if (!steps.script && !had_no_script) return "the batch step is missing, or has no MaxRSS";
  constexpr double most_unseen = 0.1;  // A few seconds of a long job are no proof of a step.
  if (unseen > job.cpu.value_or(Seconds{}) * most_unseen) return "a step is missing, as TotalCPU shows";
  return "";
}

}  // namespace cgleash::report
