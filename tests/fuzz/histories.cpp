// What "cgleash-report summary" and "replay" read, up to each of their outputs.
#include <algorithm>

#include "report/history/readers.hpp"
#include "report/replay/replay.hpp"
#include "report/summary/summary_output.hpp"
#include "target.hpp"

namespace cgleash::fuzz {
namespace {

std::string summarised(std::string_view input) {
  using namespace report;
  Tally tally(GroupBy::command);
  Replay replay;
  const auto take = [&](const JobRun& run) {
    for (const auto size : {run.requested, run.advised, run.input, run.held()}) {
      require(size.value_or(Bytes{}) >= Bytes{}, "no size is negative");
    }
    require(!run.by_scheduler || !run.need || run.need->is != NeedIs::exact, "a sample is never exact");
    tally.add(run);
    replay.add(run);
  };
  Lines lines = Lines::of_text(input);
  read_records(lines, {take, [](std::string_view) {}});
  const Summary summary = std::move(tally).finish();
  const std::string page = summary_page(summary);
  require(page.find("<script") == page.rfind("<script"), "the page has only its own script");
  replay.play(Policy::thrifty, std::nullopt);
  for (const ReplayedJob& job : replay.jobs()) {
    require(std::ranges::adjacent_find(job.attempts, std::greater_equal()) == job.attempts.end(),
            "requests rise");
  }
  return replay_table(replay, Policy::thrifty, {}) + summary_table(summary, true, {}) +
         summary_csv(summary, true) + summary_json(summary, true) + summary_prometheus(summary) + page;
}

}  // namespace

void try_input(std::string_view input) {
  const auto text = accepted(summarised, input);
  if (!text) return;
  const auto is_control = [](unsigned char c) { return (c < ' ' && c != '\n') || c == 0x7F; };
  require(std::none_of(text->begin(), text->end(), is_control), "it is safe on a terminal");
  if (!has_bom_or_cr(input)) {
    require(text == accepted(summarised, with_bom_and_crlf(input)), "CRLF changes nothing");
  }
}

}  // namespace cgleash::fuzz
