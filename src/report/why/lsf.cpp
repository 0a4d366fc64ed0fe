#include <fmt/format.h>

#include "cgleash/advice.hpp"
#include "report/read/figures.hpp"
#include "report/read/need.hpp"
#include "report/why/other_kills.hpp"

namespace cgleash::report {
namespace {

// "Max Memory : 6000 MB" in a job's report, "MAX MEM: 5.8 Gbytes;" from bjobs.
std::optional<Bytes> lsf_size(const Passage& text, std::string_view name) {
  const auto matches = text.all(fmt::format("{}: {{}} {{}}", name));
  if (matches.empty()) return std::nullopt;
  const auto size = read_size(fmt::format("{}{}", matches[0].values[0], matches[0].values[1].substr(0, 1)));
  return size == Bytes{} ? std::nullopt : size;
}

Diagnosis over_lsf_memory(std::optional<Bytes> used, std::optional<Bytes> requested) {
  Diagnosis out{
      .says = {"LSF ended the job at its limit on real memory, which is bsub's -M or the queue's MEMLIMIT."},
      .causes = {"The job needs more than that limit.",
                 "LSF's figure overstates the need: it may count shared pages once for each process."},
      .unknown = {std::string(unknown_need)}};
  if (used) {
    out.says.push_back(fmt::format("Its highest figure was {}, which the limit cut short.", human(*used)));
  }
  if (requested) out.says.push_back(fmt::format("It had reserved {}.", human(*requested)));
  if (used && requested && *used * 2 < *requested) {
    out.causes.insert(out.causes.begin(),
                      "The limit is lower than the reservation: rusage[mem=] does not set it.");
  }
  if (const auto reached = std::max(used, requested)) {
    out.checks.push_back(
        fmt::format("Try bsub -M {0}MB -R \"rusage[mem={0}MB]\". A site may count both for each task.",
                    whole_mebibytes(request_above_limit(*reached))));
  } else {
    out.checks.emplace_back("Raise bsub's -M, and -R \"rusage[mem=SIZE]\" with it, by half or more.");
  }
  return out;
}

Diagnosis over_lsf_swap(std::optional<Bytes> used) {
  Diagnosis out{.says = {"LSF ended the job at its swap limit, which is bsub's -v or the queue's SWAPLIMIT."},
                .causes = {"Where LSF polls, that limit is on virtual memory, not on real. " +
                               std::string(virtual_is_not_real),
                           "Where it uses cgroups, the limit is on real memory and swap together."},
                .unknown = {"Which of the two this site does."},
                .checks = {"Raise bsub's -v. Raising -M alone does not help."}};
  if (used) out.says.push_back(fmt::format("Its real memory was {} at most.", human(*used)));
  return out;
}

}  // namespace

void find_lsf_kills(const Passage& text, Explanations& found) {
  for (const bool is_swap : {false, true}) {
    for (const Match& match : text.all(is_swap ? "term_swap" : "term_memlimit")) {
      std::string_view job = match.before.last_value("subject: job {}:");
      if (job.empty()) job = match.before.last_value("job <{}>,");
      const Passage figures = match.after.until("sender: lsf").until("job <{}>,");
      const auto used = std::max(lsf_size(figures, "max memory "), lsf_size(figures, "max mem"));
      const auto requested = lsf_size(figures, "total requested memory ");
      Diagnosis out = is_swap ? over_lsf_swap(used) : over_lsf_memory(used, requested);
      out.checks.emplace_back(how_to_measure);
      const std::string likeness = out.checks.front();
      found.add(likeness, "kill", job,
                {fmt::format("{} was killed for {} under LSF.", job_in_words(job),
                             is_swap ? "swap or virtual memory" : "memory"),
                 std::string(match.text), std::move(out)});
    }
  }
}

}  // namespace cgleash::report
