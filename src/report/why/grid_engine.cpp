// The kills of Grid Engine.
#include "cgleash/text.hpp"
#include "report/read/figures.hpp"
#include "report/why/why.hpp"

namespace cgleash::report {
namespace {

// From "-l h_rt=900,h_vmem=4G".
std::string asked_for(const Passage& record, const std::string& resource) {
  const std::string value = record.value(resource + "={}");
  return value.substr(0, value.find(','));
}

Explanation over_grid_engine_limit(const std::string& job, const std::string& resource, Overrun overrun) {
  overrun.is_virtual = resource.ends_with("vmem");
  return explain_overrun(
      "Grid Engine", job, overrun, fmt::format("Grid Engine ended the job at its limit {}.", resource),
      fmt::format("If it was memory, try \"qsub -l {}={}\". In a parallel job, divide that by its slots.",
                  resource, overrun.request("M")));
}

// A limit on time, or somebody's kill, reads the same as one on memory.
Explanation with_doubt(Explanation out, const Passage& record, const Overrun& overrun) {
  const auto wall = read_duration(record.value("ru_wallclock {}"), Seconds(1));
  const auto allowed = read_clock_time(asked_for(record, "h_rt"));
  if (wall && allowed && *wall >= *allowed) {
    return {.job = out.job,
            .headline = job_in_words(out.job) + " was killed for time under Grid Engine, not for memory.",
            .says = {fmt::format("It ran {}, and its h_rt is {}.", duration(*wall), duration(*allowed))},
            .checks = {"Raise the time, with \"qsub -l h_rt=HH:MM:SS\"."}};
  }
  out.headline = job_in_words(out.job) + " was killed under Grid Engine, perhaps for virtual memory.";
  out.says.front() = "Grid Engine does not say which limit ended the job: h_vmem, h_rt or h_cpu.";
  const bool far_below = overrun.limit && overrun.sample && *overrun.sample * 2 < *overrun.limit;
  out.causes.insert(far_below ? out.causes.begin() : out.causes.end(),
                    fmt::format("It passed h_rt or h_cpu{}.", wall ? ", after " + duration(*wall) : ""));
  out.checks.insert(out.checks.begin(),
                    "Compare those figures with the limits on the line \"category\" of \"qacct -j JOB\".");
  return out;
}

void read_accounting(const std::string& job, const Passage& record, Explanations& found) {
  const std::string limits = lowercase(record.value("enforced {*} limit"));
  const auto names = [&](std::string_view part) { return limits.find(part) != std::string::npos; };
  const bool names_memory = limits.size() < 40 && (names("mem") || names("rss"));
  // Some versions record a kill at a limit only as a death by SIGKILL.
  const bool by_sigkill = limits.empty() && record.has({"failed 100"}) && record.has({"exit_status 137"});
  if (!names_memory && !by_sigkill) return;
  const bool is_certain = names_memory && !names(",");
  const bool is_virtual = !is_certain || names("vmem");
  const std::string resource = is_virtual ? "h_vmem" : names("rss") ? "h_rss" : "m_mem_free";
  const auto real = record.size("ru_maxrss {#}", kibibytes(1));
  // The request is for each slot, and the figures are for all of them.
  const int slots = std::max(record.count("slots {#}"), 1);
  const auto each = read_size(asked_for(record, resource));
  const Overrun overrun{
      each && *each < unlimited / slots ? std::optional(*each * slots) : std::nullopt,
      is_virtual ? std::max(record.size("maxvmem {#}"), record.size("Max vmem = {#}")) : real};
  Explanation out = over_grid_engine_limit(job, resource, overrun);
  if (is_virtual) out.causes.front() += " Only where the site uses cgroups may h_vmem limit real memory.";
  if (is_virtual && real) out.says.add("Its largest process (ru_maxrss) was {}.", size_text(*real));
  found.add(is_certain ? out : with_doubt(out, record, overrun));
}

}  // namespace

void find_grid_engine_kills(const Passage& text, Explanations& found) {
  const auto records = text.all({"jobnumber {#}"});
  for (const Match& record : records) read_accounting(record.values[0], record.after, found);
  if (records.empty() && text.has({"qmaster enforced", "execd enforced"})) {
    read_accounting(text.value("job {#} ("), text, found);
  }
  for (const Match& match : text.all({"job {#} exceeds job {} limit \"{}\" of queue {} ({} > limit:{})"})) {
    const std::string resource = lowercase(match.values[2]);
    if (!has_word("h_vmem s_vmem h_rss s_rss", resource)) continue;
    found.add(over_grid_engine_limit(match.values[0], resource,
                                     {read_size(match.values[5]), read_size(match.values[4])}));
  }
}

}  // namespace cgleash::report
