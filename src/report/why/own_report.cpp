// What cgleash itself said of a job, which needs no second guess.
#include <nlohmann/json.hpp>

#include "cgleash/text.hpp"
#include "report/read/reports.hpp"
#include "report/why/pasted.hpp"
#include "report/why/why.hpp"
#include "site/verdicts.hpp"

namespace cgleash::report {
namespace {

const char* what_to_do(Verdict verdict) {
  if (asked_too_little(verdict)) return "Ask for more: the job needs more than it had.";
  if (killed_from_outside(verdict)) return keep_the_request;
  if (verdict == Verdict::inner_limit) return "Look at the job's own settings: it set that limit itself.";
  if (met_other_limit(verdict)) return "Keep the memory request, and raise the limit that it met.";
  if (ended_itself(verdict)) return "No limit of cgleash's ended it. If it failed, look at its own output.";
  if (verdict == Verdict::not_started) return "The command never ran, so memory played no part.";
  if (verdict == Verdict::lost) return "It has ended, and cgleash did not see why. Ask the scheduler.";
  return "cgleash did not see its end. If it has ended, ask the scheduler why.";
}

Explanation explain_verdict(Verdict verdict, const std::string& job, std::string_view summary,
                            std::string_view advice) {
  Explanation out{.job = job,
                  .headline = fmt::format("{} has cgleash's verdict {}.", job_in_words(job), name(verdict)),
                  .says = {clip(fold_blanks(summary), 1000)},
                  .checks = {what_to_do(verdict)},
                  .noun = "report",
                  .kind = std::string(advice.empty() ? summary : name(verdict))};
  if (!advice.empty()) out.checks.push_back(clip(fold_blanks(advice), 1000));
  return out;
}

// What follows `opening`, up to the end of a line that ends a sentence or a string.
std::string sentences_after(const Passage& text, std::string_view opening) {
  const auto matches = text.all({opening}, 1);
  const std::string rest = matches.empty() ? "" : matches[0].after.text() + "\n";
  const auto end = std::min(rest.find(".\n"), rest.find(".\"\n"));
  return rest.substr(0, end == std::string::npos ? rest.find('\n') : end + 1);
}

}  // namespace

void find_own_reports(std::string_view lines, Explanations& found) {
  find_json_records(lines, [&](const Json& record) {
    if (!record.contains("verdict")) return;
    const Report report = report_from(record);
    found.add(explain_verdict(report.verdict, report.job.id.value_or(""), report.summary,
                              report.advice ? report.advice->text : ""));
  });
}

void find_own_words(const Passage& text, Explanations& found) {
  for (const Match& match :
       text.all({"Verdict = \"{}\" Summary = \"", "verdict: {} summary:", "cgleash: {}:"})) {
    const auto verdict = value_named<Verdict>(lowercase(match.values[0]), verdict_names);
    if (!verdict) continue;
    const std::string advice =
        sentences_after(match.after, match.pattern == 0 ? "AdviceText = \"" : "advice text:");
    found.add(explain_verdict(*verdict, "", sentences_after(match.after, ""), advice));
  }
}

}  // namespace cgleash::report
