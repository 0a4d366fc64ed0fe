// The request of a job's next attempt, by the code of "cgleash-report advise". This touches no file.
#pragma once

#include "fit/rules.hpp"
#include "report/advise/choice.hpp"

namespace cgleash::fit {

// What the user asked for, and what the attempts so far have shown.
struct Terms {
  std::optional<Bytes> given;  // By --memory.
  report::Question question;   // Its usual request is --default.
  Bytes budget;
  bool overbooks = false;
  int retries = 0;
  int retries_used = 0;
  Bytes too_little;  // The last request that was.
  Bytes advised;     // By the launcher, after that.
  Bytes held;        // The most that an attempt did.
};

// Whether each successful run of the label needed more than the budget, on no larger an input.
inline bool label_needs_more(std::span<const report::Lesson> runs, const Terms& terms, Bytes budget) {
  const auto may_fit = [&](const report::Lesson& run) {
    return run.succeeded() && (run.need <= budget || run.input > terms.question.input);
  };
  return std::ranges::any_of(runs, &report::Lesson::succeeded) && std::ranges::none_of(runs, may_fit);
}

inline std::pair<Bytes, Use> choose_request(std::span<const report::Lesson> runs, const Terms& terms) {
  using namespace report;
  constexpr int most_halvings = 4;
  const auto usual = terms.given ? terms.given : terms.question.usual_request;
  Record record;
  std::optional<Bytes> least;
  for (Lesson run : runs) {
    // Such a run would keep its request, which was only our guess. Memory that is not seen meets no limit.
    const bool is_enough = !usual && run.covers == Covers::a_part;
    if (is_enough) std::tie(run.covers, run.least_request) = std::pair(Covers::all, Bytes{});
    if (run.is_measured()) least = std::min(least.value_or(unlimited), run.need);
    // A job that can never fit must not make all others run alone.
    if (run.need < terms.budget - terms.budget / 32) record.add(run);
  }
  const auto advice_by = [&](Policy policy, int halvings) {
    Question question = terms.question;
    question.usual_request = usual.value_or(terms.budget / (1 << std::min(halvings, most_halvings)));
    Choice choice = choose_requests(record, question, policy);
    std::erase_if(choice.floors, [](auto& floor) { return floor.is_on_ladder; });  // For others' retries.
    std::size_t attempt = 1;
    while (choice.request(attempt) <= terms.too_little + terms.too_little / 8) ++attempt;
    const Bytes size = choice.request(attempt);
    const bool is_beyond_all = choice.outlook.measured.empty() || size > choice.ladder.back();
    return is_beyond_all ? std::max({size, terms.advised, terms.too_little * 2}) : size;
  };
  // A new label starts so low that its retries can just reach the whole budget. The last attempt but one fits
  // every run that is remembered. Under --overbook, a large request takes no room.
  const bool is_thrifty = terms.retries - terms.retries_used >= 2 && !terms.overbooks;
  const Bytes size =
      advice_by(is_thrifty ? Policy::thrifty : Policy::careful, terms.overbooks ? 0 : terms.retries);
  const Bytes expected = std::max(advice_by(Policy::thrifty, most_halvings), terms.held * 2);
  return {terms.too_little == Bytes{} ? terms.given.value_or(size) : size,
          {expected, std::max(least.value_or(Bytes{}), terms.held)}};
}

}  // namespace cgleash::fit
