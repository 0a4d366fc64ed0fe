#include <fmt/format.h>

#include "cgleash/advice.hpp"
#include "cgleash/text.hpp"
#include "report/read/figures.hpp"
#include "report/read/need.hpp"
#include "report/why/other_kills.hpp"

namespace cgleash::report {
namespace {

struct GridEngineKill {
  std::string_view job;
  std::string_view quote;
  std::string resource = "h_vmem";
  bool is_certain = false;  // Otherwise a limit on time, or somebody's kill, reads the same.
  std::optional<Bytes> real;
  std::optional<Bytes> reached;  // Of the resource.
  std::optional<Bytes> limit;
  std::optional<Seconds> wall;
  std::optional<Seconds> time_limit;
};

// From "-l h_rt=900,h_vmem=4G".
std::string_view asked_for(const Passage& record, std::string_view resource) {
  const std::string_view value = record.first_value(fmt::format("{}={{}}", resource));
  return value.substr(0, value.find(','));
}

Explanation out_of_time(const GridEngineKill& kill) {
  return {job_in_words(kill.job) + " was killed for time under Grid Engine, not for memory.",
          std::string(kill.quote),
          {.says = {fmt::format("It ran {}, and its h_rt is {}.", duration(kill.wall.value_or(Seconds{})),
                                duration(kill.time_limit.value_or(Seconds{})))},
           .checks = {"Raise the time, with \"qsub -l h_rt=HH:MM:SS\"."}}};
}

Explanation over_grid_engine_limit(const GridEngineKill& kill) {
  const bool is_virtual = kill.resource.ends_with("vmem");
  Diagnosis out{.says = {kill.is_certain
                             ? fmt::format("Grid Engine ended the job at its limit {}.", kill.resource)
                             : "Grid Engine does not say which limit ended the job: h_vmem, h_rt or h_cpu."}};
  if (kill.reached) {
    out.says.push_back(
        fmt::format("Its {} memory reached {}{}.", is_virtual ? "virtual" : "real", human(*kill.reached),
                    kill.limit ? fmt::format(", and its {} is {}", kill.resource, human(*kill.limit)) : ""));
  }
  if (kill.real && is_virtual) {
    out.says.push_back(
        fmt::format("The real memory of its largest process (ru_maxrss) was {}.", human(*kill.real)));
  }
  out.causes = {is_virtual
                    ? fmt::format("The job passed {}, which limits virtual memory, not real, unless the site "
                                  "uses cgroups. {}",
                                  kill.resource, virtual_is_not_real)
                    : "The job needs more than it asked for."};
  if (!kill.is_certain) {
    const bool far_below = kill.limit && kill.reached && *kill.reached * 2 < *kill.limit;
    out.causes.insert(
        far_below ? out.causes.begin() : out.causes.end(),
        fmt::format("It passed h_rt or h_cpu{}.", kill.wall ? ", after " + duration(*kill.wall) : ""));
    out.unknown.emplace_back("Which limit it was.");
    out.checks.emplace_back(
        "Compare those figures with the limits on the line \"category\" of \"qacct -j JOB\".");
  }
  out.unknown.emplace_back(unknown_need);
  const auto reached = std::max(kill.reached, kill.limit);
  out.checks.push_back(
      fmt::format("{} \"qsub -l {}={}\". In a parallel job, divide that by its slots.",
                  kill.is_certain ? "Try" : "If it was memory, try", kill.resource,
                  reached ? fmt::format("{}M", whole_mebibytes(request_above_limit(*reached))) : "SIZE"));
  out.checks.emplace_back(how_to_measure);
  return {fmt::format("{} was killed under Grid Engine, {}for {}memory.", job_in_words(kill.job),
                      kill.is_certain ? "" : "perhaps ", is_virtual ? "virtual " : ""),
          std::string(kill.quote), out};
}

void add_grid_engine_kill(const GridEngineKill& kill, Explanations& found) {
  const bool timed_out = !kill.is_certain && kill.time_limit && kill.wall >= kill.time_limit;
  Explanation explanation = timed_out ? out_of_time(kill) : over_grid_engine_limit(kill);
  std::string likeness;
  for (const std::string& check : explanation.diagnosis.checks) likeness += check;
  found.add(likeness, "kill", kill.job, std::move(explanation));
}

void read_accounting(std::string_view job, const Passage& record, Explanations& found) {
  const auto enforced = record.all("enforced {*} limit");
  const std::string limits = enforced.empty() ? "" : lowercase(enforced[0].values[0]);
  const bool names_memory = limits.size() < 40 && (limits.find("mem") != std::string::npos ||
                                                   limits.find("rss") != std::string::npos);
  // Some versions record a kill at a limit only as a death by SIGKILL.
  const bool by_sigkill = enforced.empty() && record.has("failed 100 ") && record.has("exit_status 137");
  if (!names_memory && !by_sigkill) return;
  GridEngineKill kill{.job = job,
                      .quote = by_sigkill ? "" : enforced[0].text,
                      .is_certain = names_memory && limits.find(',') == std::string::npos,
                      .real = read_size(record.first_value("ru_maxrss {}"), kibibytes(1)),
                      .reached = std::max(read_size(record.first_value("maxvmem {}")),
                                          read_size(record.first_value("max vmem = {}"))),
                      .wall = read_duration(record.first_value("ru_wallclock {}"), Seconds(1)),
                      .time_limit = read_clock_time(asked_for(record, "h_rt"))};
  if (kill.is_certain && limits.find("vmem") == std::string::npos) {
    kill.resource = limits.find("rss") != std::string::npos ? "h_rss" : "m_mem_free";
    kill.reached = kill.real;
  }
  kill.limit = read_size(asked_for(record, kill.resource));
  add_grid_engine_kill(kill, found);
}

}  // namespace

void find_grid_engine_kills(const Passage& text, Explanations& found) {
  const auto records = text.all("jobnumber {}");
  for (const Match& record : records) read_accounting(record.values[0], record.after, found);
  if (records.empty() && (text.has("qmaster enforced") || text.has("execd enforced"))) {
    read_accounting(text.first_value("job {} ("), text, found);
  }
  for (const Match& match : text.all("job {} exceeds job {} limit \"{}\" of queue {} ({} > limit:{})")) {
    const std::string resource = lowercase(match.values[2]);
    if (!has_word("h_vmem s_vmem h_rss s_rss", resource)) continue;
    add_grid_engine_kill({.job = match.values[0],
                          .quote = match.text,
                          .resource = resource,
                          .is_certain = true,
                          .reached = read_size(match.values[4]),
                          .limit = read_size(match.values[5])},
                         found);
  }
}

}  // namespace cgleash::report
