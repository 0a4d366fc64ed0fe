// Why the advice is what it is.
#include <fmt/format.h>

#include <algorithm>

#include "report/advise/choice.hpp"
#include "report/text/layout.hpp"

namespace cgleash::report {
namespace {

std::string range_text(Bytes low, Bytes high) {
  return size_text(low) == size_text(high) ? size_text(high)
                                           : fmt::format("{} to {}", size_text(low), size_text(high));
}

std::string from_bound(const Lesson& run) {
  if (run.covers == Covers::until_limit && run.low > Bytes{}) {
    return fmt::format("{} was too little for an earlier run", size_text(run.low));
  }
  if (run.has_gap) return "the record of a run has a gap, so its request stands";
  if (run.is_measured()) return fmt::format("an earlier run needed {}", size_text(run.high));
  return fmt::format("a run needed at least {}, and how much more is unknown", size_text(run.low));
}

std::string from_usual_request(const Choice& choice, std::size_t attempt) {
  if (attempt < choice.ladder.size()) {
    return "no run of it has been measured, and other labels need much less than they ask for";
  }
  return attempt == choice.ladder.size() ? "no run of it has been measured, and that is the default"
                                         : "no run of it has been measured";
}

std::string what_runs_needed(const Outlook& outlook) {
  const auto& runs = outlook.measured;
  const auto [lowest, highest] =
      std::ranges::minmax(runs, {}, [](const Prospect& one) { return one.run->high; });
  return fmt::format("{}{} needed {}{}", count_of(runs.size(), "run"),
                     outlook.has_shifted ? " since the need last changed" : "",
                     range_text(lowest.run->high, highest.run->high),
                     highest.run->maps_files ? " with mapped files" : "");
}

std::string how_they_carry_over(const Outlook& outlook, const Question& question) {
  const auto [lowest, highest] = std::ranges::minmax(outlook.measured, {}, &Prospect::need);
  const std::string expected = range_text(lowest.need, highest.need);
  std::string text;
  if (outlook.follows_input) {
    text = fmt::format(", which makes {} for an input of {}", expected,
                       size_text(question.input.value_or(Bytes{})));
  } else if (outlook.drifts) {
    text = fmt::format(" and the need drifts, which makes {} now", expected);
  }
  if (outlook.largest_input) {
    text += fmt::format(", though none had an input above {}", size_text(*outlook.largest_input));
  }
  return text;
}

std::string from_runs(const Choice& choice, const Question& question, std::size_t attempt) {
  const auto& runs = choice.outlook.measured;
  std::string text = what_runs_needed(choice.outlook) + how_they_carry_over(choice.outlook, question);
  if (std::ranges::any_of(runs, [](const Prospect& one) { return one.least_request > Bytes{}; })) {
    text += ", and room is left for its runtime's heap, its steps or its mapped files";
  }
  if (choice.leaves_default && choice.outlook.is_guess) return text + ", so it stays nearer the default";
  if (choice.leaves_default) return text + ", but each run only halves the default";
  if (attempt >= choice.ladder.size()) return text;
  const auto fits = [&](const Prospect& one) {
    return std::max(one.need, one.least_request) <= choice.request(attempt);
  };
  return fmt::format("{}; that fits {} of them, and retrying any others costs less than asking more for all",
                     text, std::ranges::count_if(runs, fits));
}

}  // namespace

std::string reason_for(const Choice& choice, const Question& question, std::size_t attempt) {
  if (choice.request(attempt) == question.least) return "that is the least to ask for";
  const Lesson* bound = choice.raised_by(attempt);
  const std::string reason = bound != nullptr                  ? from_bound(*bound)
                             : choice.outlook.measured.empty() ? from_usual_request(choice, attempt)
                                                               : from_runs(choice, question, attempt);
  return attempt == 1 ? reason : fmt::format("this is attempt {}, and {}", attempt, reason);
}

}  // namespace cgleash::report
