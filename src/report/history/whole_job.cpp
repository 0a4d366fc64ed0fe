#include "report/history/whole_job.hpp"

#include <fmt/format.h>

#include <map>
#include <set>
#include <utility>

#include "site/verdicts.hpp"

namespace cgleash::report {
namespace {

using Runs = std::vector<const JobRun*>;

bool is_script(const JobRun* run) { return run->part->whole_script; }
Seconds wall_of(const JobRun* run) { return run->wall.value_or(Seconds{}); }

int gravity(const JobRun& run) {
  if (asked_too_little(run.verdict)) return 5;
  if (killed_from_outside(run.verdict)) return 4;
  if (met_other_limit(run.verdict)) return 3;
  if (run.verdict == Verdict::running) return 1;
  return has_succeeded(run) ? 0 : 2;
}

// Those of each node that have its whole request. A step that was given less measures only itself.
std::map<std::string, Runs> widest_by_node(const std::vector<JobRun>& runs) {
  std::map<std::string, Runs> nodes;
  for (const JobRun& run : runs) {
    Runs& here = nodes[run.host];
    const auto asked = [](const JobRun* one) { return one->requested.value_or(Bytes{}); };
    if (!here.empty() && asked(&run) > asked(here.front())) here.clear();
    if (here.empty() || asked(&run) == asked(here.front())) here.push_back(&run);
  }
  return nodes;
}

bool lacks_ranks(const std::vector<JobRun>& runs) {
  std::map<std::pair<int, int>, std::set<int>> steps;
  for (const JobRun& run : runs) {
    const JobPart& part = *run.part;
    if (part.rank && run.need) steps[{part.step.value_or(-1), part.tasks}].insert(*part.rank);
  }
  return std::ranges::any_of(steps, [](auto& step) { return std::ssize(step.second) < step.first.second; });
}

// A whole script has seen all that happened on its node, whatever became of the other reports there.
bool is_only_a_bound(const Runs& here) {
  const bool has_script = std::ranges::any_of(here, is_script);
  return std::ranges::any_of(here, [&](const JobRun* run) {
    return (!has_script || is_script(run)) && (!run->need || run->need->is == NeedIs::at_least);
  });
}

// Under --mem-per-cpu every step and node has its CPUs' share, so each says what one CPU needs.
std::optional<Bytes> advice_of(const JobRun& run, const JobRun& whole) {
  if (!run.advised || !run.requested || !whole.requested || run.requested == whole.requested) {
    return run.advised;
  }
  if (run.option != "--mem-per-cpu") return std::nullopt;
  return share_of(*run.advised, ratio(*whole.requested, *run.requested));
}

void merge_need(const std::vector<JobRun>& runs, const std::map<std::string, Runs>& nodes, JobRun& whole) {
  const bool has_script = std::ranges::any_of(runs, [](const JobRun& run) { return is_script(&run); });
  const bool is_complete =
      nodes_measured(runs) >= whole.nodes && ((has_script && whole.nodes == 1) || !lacks_ranks(runs));
  const bool is_bound =
      !is_complete || std::ranges::any_of(nodes, [](auto& node) { return is_only_a_bound(node.second); });
  for (const JobRun& run : runs) {
    if (const auto advised = advice_of(run, whole)) {
      whole.advised = std::max(whole.advised.value_or(Bytes{}), *advised);
    }
  }
  if (!whole.need || whole.need->is == NeedIs::more_than) return;
  if (!is_bound && whole.need->is == NeedIs::at_least) whole.need->is = NeedIs::sampled;
  if (!is_bound) return;
  whole.need->is = NeedIs::at_least;
  if (!is_complete) whole.gap = "a node or a rank of a job has no report";
  if (whole.requested) whole.advised = std::max(whole.advised.value_or(Bytes{}), *whole.requested);
}

void merge_time(const std::vector<JobRun>& runs, const std::map<std::string, Runs>& nodes, JobRun& whole) {
  for (const JobRun& run : runs) {
    if (run.started) whole.started = std::min(whole.started.value_or(*run.started), *run.started);
  }
  for (const JobRun& run : runs) {
    if (!run.wall) continue;
    // A start is known only to the second.
    const Seconds late = run.started ? *run.started - *whole.started - Seconds(1) : Seconds{};
    whole.wall = std::max(whole.wall.value_or(Seconds{}), *run.wall + std::max(late, Seconds{}));
  }
  whole.cpu.reset();
  whole.cpus.reset();
  for (const auto& [host, here] : nodes) {
    // Each report of an allocation has the CPU time of all of it, so the longest stands for the node.
    const JobRun* longest = *std::ranges::max_element(here, {}, wall_of);
    for (const JobRun* run : whole.part->is_allocation ? Runs{longest} : here) {
      if (!run->cpu || wall_of(run) == Seconds{}) continue;
      const double stretch = whole.part->is_allocation ? wall_of(&whole) / wall_of(run) : 1;
      whole.cpu = whole.cpu.value_or(Seconds{}) + *run->cpu * stretch;
      whole.cpus = whole.cpus.value_or(0) + run->cpus.value_or(1);
    }
  }
}

}  // namespace

const JobRun& most_telling(const std::vector<JobRun>& runs) {
  // The tasks of a step start together, so the one that ran least ended first.
  return *std::ranges::max_element(runs, {}, [](const JobRun& run) {
    const JobPart& part = *run.part;
    return std::tuple(gravity(run), part.was_victim, part.rank.has_value(), -part.step.value_or(0),
                      -wall_of(&run));
  });
}

int nodes_measured(const std::vector<JobRun>& runs) {
  std::set<std::string_view> hosts;
  for (const JobRun& run : runs) {
    if (run.need) hosts.insert(run.host);
  }
  return static_cast<int>(hosts.size());
}

JobRun merge_parts(const std::vector<JobRun>& runs) {
  const auto nodes = widest_by_node(runs);
  Runs widest;
  for (const auto& [host, here] : nodes) widest.insert(widest.end(), here.begin(), here.end());
  JobRun whole = **std::ranges::max_element(widest, {}, [](const JobRun* run) {
    const Need need = run->need.value_or(Need{});
    return std::pair(need.is == NeedIs::more_than, need.bytes);
  });
  merge_need(runs, nodes, whole);
  merge_time(runs, nodes, whole);

  // A script that has ended knows how the job did, but not that a rank on another node was killed.
  const JobRun* telling =
      *std::ranges::max_element(widest, {}, [](const JobRun* run) { return gravity(*run); });
  const auto script = std::ranges::find_if(widest, is_script);
  whole.is_part_of_script = whole.part->is_allocation && script == widest.end();
  if (script != widest.end()) {
    whole.command = (*script)->command;
    const bool has_ended = (*script)->verdict != Verdict::running;
    if (has_succeeded(**script) || (has_ended && gravity(*telling) <= 2)) telling = *script;
  }
  whole.verdict = telling->verdict;
  whole.failed = telling->failed;
  whole.set_watched();
  return whole;
}

void JobParts::add(JobRun run) {
  // Ranks with a limit of their own are one run for each command that they were given.
  const JobPart& part = *run.part;
  const std::string own = part.is_allocation ? "" : fmt::format("{} {}", part.step.value_or(-1), run.command);
  const auto [place, is_new] =
      places_.try_emplace(fmt::format("{}\n{}\n{}", part.job, own, run.label), jobs_.size());
  if (is_new) jobs_.emplace_back();
  jobs_[place->second].push_back(std::move(run));
}

void JobParts::hand_over(const std::function<void(const JobRun&)>& take) {
  for (const auto& parts : std::exchange(jobs_, {})) take(merge_parts(parts));
  places_.clear();
}

}  // namespace cgleash::report
