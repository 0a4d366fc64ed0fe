// The request of a job's next attempt, by the code of "cgleash-report advise". This touches no file.
#pragma once

#include "cgleash/advice.hpp"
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

// An overbooked job starts with room for the median need.
inline Use use_of(std::vector<report::Prospect> runs, const Terms& terms) {
  std::ranges::sort(runs, {}, &report::Prospect::need);
  const Bytes median = runs.empty() ? terms.budget / 16 : request_for_need(runs[runs.size() / 2].need);
  return {std::max(median, terms.held * 2), std::max(runs.empty() ? Bytes{} : runs.front().need, terms.held)};
}

inline Bytes choose_request(std::span<const report::Lesson> runs, const Terms& terms, Use& use) {
  using namespace report;
  Question question = terms.question;
  const auto usual = terms.given ? terms.given : question.usual_request;
  // A new label's retries can just reach the whole budget. Under --overbook, a large request takes no room.
  const int halvings = terms.overbooks ? 0 : std::min(terms.retries, 4);
  question.usual_request = usual.value_or(terms.budget / (1 << halvings));
  Record record;
  for (Lesson run : runs) {
    // Such a run would keep its request, which was only our guess. Memory that is not seen meets no limit.
    const bool is_enough = !usual && run.covers == Covers::a_part;
    if (is_enough) std::tie(run.covers, run.least_request) = std::pair(Covers::all, Bytes{});
    // A job that can never fit must not make all others run alone.
    if (run.need < terms.budget - terms.budget / 32) record.add(run);
  }
  // The last attempt but one fits every run that is remembered.
  const bool is_thrifty = terms.retries - terms.retries_used >= 2 && !terms.overbooks;
  Choice choice = choose_requests(record, question, is_thrifty ? Policy::thrifty : Policy::careful);
  std::erase_if(choice.floors, [](auto& one) { return one.is_on_ladder; });  // For other jobs' retries.
  std::size_t attempt = 1;
  while (choice.request(attempt) <= terms.too_little + terms.too_little / 8) ++attempt;
  Bytes size = choice.request(attempt);
  const bool is_beyond_all = choice.outlook.measured.empty() || size > choice.ladder.back();
  if (is_beyond_all) size = std::max({size, terms.advised, terms.too_little * 2});
  use = use_of(choice.outlook.measured, terms);
  return terms.too_little == Bytes{} ? terms.given.value_or(size) : size;
}

}  // namespace cgleash::fit
