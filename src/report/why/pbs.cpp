#include <fmt/format.h>

#include "cgleash/advice.hpp"
#include "cgleash/text.hpp"
#include "report/read/figures.hpp"
#include "report/read/need.hpp"
#include "report/why/other_kills.hpp"

namespace cgleash::report {
namespace {

Explanation over_pbs_limit(const Match& match, const std::string& resource, std::optional<Bytes> used) {
  const bool is_virtual = resource.ends_with("vmem");
  const auto limit = read_size(match.values.back());
  Diagnosis out{.says = {fmt::format("PBS ended the job for {}, its limit on the {} memory of {}.", resource,
                                     is_virtual ? "virtual" : "real",
                                     resource.starts_with('p') ? "each process" : "all its processes")},
                .unknown = {std::string(unknown_need)}};
  if (used && limit) {
    out.says.push_back(fmt::format("Its sample was {}, against a limit of {}.", human(*used), human(*limit)));
  }
  if (is_virtual) {
    out.causes = {std::string(virtual_is_not_real) + " A larger mem alone does not help."};
  } else {
    out.causes = {"The job needs more than it asked for.",
                  "The sample overstates the need: it may count shared pages once for each process."};
  }
  const auto reached = std::max(used, limit);
  const std::string setting =
      fmt::format("{}={}", resource,
                  reached ? fmt::format("{}mb", whole_mebibytes(request_above_limit(*reached))) : "SIZE");
  out.checks = {
      fmt::format("Try \"qsub -l {}\"{}.", setting,
                  resource.starts_with('p')
                      ? ""
                      : fmt::format(", or \"-l select=1:{}\" where the job asks in chunks", setting)),
      std::string(how_to_measure)};
  return {fmt::format("The job was killed for {}memory under PBS.", is_virtual ? "virtual " : ""),
          std::string(match.text), out};
}

// The cgroups hook says this whenever the limit was touched, and adds the kernel's line only after a kill.
Explanation touched_pbs_cgroup(const Match& match, bool has_kill) {
  Diagnosis out{
      .says = {"The job's cgroup reached its limit, which is the job's mem, or its vmem for memory and swap "
               "together."},
      .causes = {"The job needs more than it asked for. Files in /dev/shm count too."},
      .unknown = {"How much memory the job needs."},
      .checks = {"If the job was killed, raise mem in \"qsub -l select=1:mem=SIZE\" by half or more.",
                 std::string(how_to_measure)}};
  if (!has_kill) {
    out.causes.insert(out.causes.begin(),
                      "File cache filled the limit and was freed again, which harms no job.");
    out.unknown.emplace_back("Whether anything was killed. A job that was has the status 137.");
  }
  return {
      has_kill ? "The job was killed for memory under PBS." : "The job reached its memory limit under PBS.",
      std::string(match.text), out};
}

}  // namespace

void find_pbs_kills(const Passage& text, Explanations& found) {
  for (const Match& match : text.all("job killed: {*} exceeded limit {}")) {
    // "mem 8520412kb", or only "pvmem".
    const auto words = split(match.values[0]);
    const std::string resource = words.empty() ? "" : lowercase(words[0]);
    if (!has_word("mem vmem pmem pvmem", resource)) continue;
    Explanation explanation =
        over_pbs_limit(match, resource, words.size() > 1 ? read_size(words.back()) : std::nullopt);
    const std::string likeness = explanation.diagnosis.checks.front();
    found.add(likeness, "kill", "", std::move(explanation));
  }
  for (const Match& match : text.all("cgroup mem{} limit exceeded")) {
    const bool has_kill = match.after.has("oom-kill") || match.after.has("killed");
    found.add(fmt::format("pbs {}", has_kill), "kill", "", touched_pbs_cgroup(match, has_kill));
  }
}

}  // namespace cgleash::report
