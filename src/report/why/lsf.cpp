// The kills of LSF.
#include "report/why/why.hpp"

namespace cgleash::report {
namespace {

// Each site chooses the unit of a plain number, so a size that has lost its unit is not believed.
constexpr Bytes unknown_unit = unlimited;

Explanation over_lsf_memory(const std::string& job, const Passage& figures, std::optional<Bytes> used) {
  // bjobs prints its limits side by side, and their values on the next line, so only the first can be told.
  const auto limit =
      figures.has({"LIMIT MEMLIMIT"}) ? std::nullopt : figures.size("MEMLIMIT {#}", unknown_unit);
  const auto reserved = figures.size("Total Requested Memory : {#}", unknown_unit);
  const std::string size = Overrun{std::max(limit, reserved), used}.request("MB");
  Explanation out = explain_overrun(
      "LSF", job, {limit, used},
      "LSF ended the job at its limit on real memory, which is bsub's -M or the queue's MEMLIMIT.",
      fmt::format("Try bsub -M {0} -R \"rusage[mem={0}]\". Keep a larger rusage. Both may be for each task.",
                  size));
  if (reserved) out.says.add("It had reserved {}.", size_text(*reserved));
  if (reserved && !limit) out.unknown.back() = "Whether the limit was the same. \"bjobs -l JOB\" shows it.";
  if (used && reserved && *used * 2 < *reserved) {
    out.causes.insert(out.causes.begin(),
                      "The limit is lower than the reservation: rusage[mem=] does not set it.");
  }
  return out;
}

Explanation over_lsf_swap(const std::string& job, std::optional<Bytes> used) {
  Explanation out{
      .job = job,
      .headline = job_in_words(job) + " was killed for swap or virtual memory under LSF.",
      .says = {"LSF ended the job at its swap limit, which is bsub's -v or the queue's SWAPLIMIT."},
      .causes = {std::string("Where LSF polls, that limit is on virtual memory, not on real. ") +
                     virtual_is_not_real,
                 "Where it uses cgroups, the limit is on real memory and swap together."},
      .unknown = {"Which of the two this site does."},
      .checks = {"Raise bsub's -v. Raising -M alone does not help.", how_to_measure}};
  if (used) out.says.add("Its real memory was {} at most.", size_text(*used));
  return out;
}

}  // namespace

void find_lsf_kills(const Passage& text, Explanations& found) {
  const auto matches = text.all({"TERM_SWAP", "reaching LSF swap", "TERM_MEMLIMIT", "reaching LSF memory",
                                 "Subject: Job {#}:", "Job <{#}>,"});
  std::string job;
  for (auto match = matches.begin(); match != matches.end(); ++match) {
    if (!match->values.empty()) job = match->values[0];
    const Passage& figures = match->after;
    const auto used =
        std::max(figures.size("Max Memory : {#}", unknown_unit), figures.size("MAX MEM: {*}ytes"));
    // The reason may be given several times before the figures.
    const bool comes_again = !used && match + 1 != matches.end() && match[1].values.empty();
    if (!match->values.empty() || comes_again) continue;
    const bool for_swap = match->pattern < 2;
    found.add(for_swap ? over_lsf_swap(job, used) : over_lsf_memory(job, figures, used));
    job.clear();
  }
}

}  // namespace cgleash::report
