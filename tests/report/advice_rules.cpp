// What must hold of the advice for any history, tried on seeded random ones.
#include <algorithm>
#include <cmath>
#include <random>

#include "catch.hpp"
#include "report/advise/choice.hpp"
#include "report/summary/summary.hpp"

using namespace cgleash;
using namespace cgleash::report;

namespace {

constexpr int histories_tried = 1500;
constexpr std::size_t runs_to_forget = 24;  // A shorter history has no room for a fall to a new level.

// Histories whose needs are flat, follow the input, follow its square, drift, or have humps.
class Histories {
 public:
  double between(double low, double high) {
    return low * std::pow(high / low, static_cast<double>(engine_() % 10'001) / 10'000);
  }
  bool one_in(unsigned count) { return engine_() % count == 0; }
  std::size_t up_to(std::size_t most) { return 1 + engine_() % most; }
  Bytes size_between(double low, double high) { return share_of(mebibytes(1), between(low, high)); }

  // The runs are only described. Their bounds are not yet set.
  std::vector<std::pair<JobRun, Reading>> next(std::size_t most_runs) {
    const auto power = static_cast<double>(engine_() % 3);
    const double inputs_differ = std::array{1.000001, 1.3, 30.0}.at(engine_() % 3);
    const double noise = std::array{1.0001, 1.1, 4.0}.at(engine_() % 3);
    const double drift = std::array{1.0, 1.0, 0.97, 1.03}.at(engine_() % 4);
    const bool has_humps = one_in(3);
    double level = between(20, 4000);
    std::vector<std::pair<JobRun, Reading>> runs(up_to(most_runs));
    double minute = 0;
    for (auto& [run, reading] : runs) {
      const double input = between(1, inputs_differ);
      const double hump = has_humps && one_in(8) ? 6 : 1;
      level *= drift;
      reading.need = share_of(mebibytes(1), level * hump * std::pow(input, power) * between(1, noise));
      run = {.label = "job",
             .requested = mebibytes(whole_mebibytes(share_of(*reading.need, between(1, 8)))),
             .input = share_of(mebibytes(1000), input),
             .started = Moment(60 * ++minute),
             .wall = Seconds(between(1, 5000))};
    }
    return runs;
  }

  // Some fail, are killed at their limit or from outside, or still run.
  std::vector<JobRun> with_endings(std::size_t most_runs) {
    std::vector<JobRun> runs;
    for (auto& [run, reading] : next(most_runs)) {
      run.failed = one_in(6);
      if (one_in(10)) run.verdict = std::array{Verdict::host_memory, Verdict::running}.at(engine_() % 2);
      if (one_in(10)) {
        run.requested = mebibytes(whole_mebibytes(reading.need.value_or(Bytes{})));
        run.set_killed(run.requested, {});
      } else {
        run.set_reading(reading);
      }
      runs.push_back(run);
    }
    return runs;
  }

  std::optional<Bytes> usual_request() {
    return one_in(2) ? std::optional(size_between(10, 100'000)) : std::nullopt;
  }

 private:
  std::mt19937 engine_{3141};
};

std::vector<JobRun> as_read(const std::vector<std::pair<JobRun, Reading>>& described) {
  std::vector<JobRun> runs;
  for (const auto& [run, reading] : described) runs.emplace_back(run).set_reading(reading);
  return runs;
}

// 0 if there is no advice.
Bytes advice_for(const std::vector<JobRun>& runs, const Question& question, Policy policy = Policy::careful) {
  Record record;
  for (const JobRun& run : runs) {
    if (const auto lesson = lesson_of(run)) record.add(*lesson);
  }
  const Choice choice = choose_requests(record, question, policy);
  return choice.has_advice() ? choice.request(1) : Bytes{};
}

Bytes input_of(const JobRun& run) { return run.input.value_or(Bytes{}); }
Bytes request_of(const JobRun& run) { return run.requested.value_or(Bytes{}); }

}  // namespace

TEST_CASE("careful never goes below a need or a bound that it remembers for an input no larger") {
  Histories dice;
  int checked = 0;
  for (int round = 0; round < histories_tried; ++round) {
    const auto runs = dice.with_endings(round % 3 == 0 ? remembered_runs : runs_to_forget - 1);
    const Question question{dice.one_in(3) ? std::nullopt : std::optional(dice.size_between(900, 40'000)),
                            dice.usual_request()};
    const Bytes advice = advice_for(runs, question);
    // Runs can be forgotten only once 20 have been measured after them.
    std::size_t measured_since = 0;
    for (auto run = runs.rbegin(); run != runs.rend() && measured_since < 20 && advice > Bytes{}; ++run) {
      const Need need = run->need.value_or(Need{});
      if (need.is == NeedIs::sampled) ++measured_since;
      if (input_of(*run) > question.input.value_or(unlimited)) continue;
      CAPTURE(round, advice.count, need.bytes.count);
      REQUIRE((need.is == NeedIs::more_than ? advice > need.bytes : advice >= need.bytes));
      ++checked;
    }
  }
  CHECK(checked > histories_tried);
}

TEST_CASE("a need that has risen makes careful forget no higher one") {
  std::vector<std::pair<JobRun, Reading>> runs;
  runs.reserve(19);
  for (int number = 0; number < 19; ++number) {
    runs.push_back({{.started = Moment(number)}, {mebibytes(number == 0 ? 4000 : number < 10 ? 100 : 200)}});
  }
  CHECK(advice_for(as_read(runs), {}) > mebibytes(4000));
}

TEST_CASE("beyond the inputs seen, a request grows no faster than the input") {
  Histories dice;
  for (int round = 0; round < histories_tried; ++round) {
    const auto runs = as_read(dice.next(40));
    const Bytes largest = input_of(std::ranges::max(runs, {}, input_of));
    const double growth = dice.between(1, 50);
    // The line may pass below the highest need at the largest input, so the measure is the advice for any
    // input.
    const Bytes within = std::max(advice_for(runs, {largest}), advice_for(runs, {}));
    const Bytes beyond = advice_for(runs, {share_of(largest, growth)});
    CAPTURE(round, growth, within.count, beyond.count);
    constexpr double rounding = 1.04;
    REQUIRE(beyond <= share_of(within, growth * rounding));
  }
}

TEST_CASE("a sum of peaks never raises the request of a run that finished in it") {
  Histories dice;
  for (int round = 0; round < histories_tried; ++round) {
    auto described = dice.next(40);
    for (auto& [run, reading] : described) {
      reading = {.need = share_of(reading.need.value_or(Bytes{}), dice.between(1, 20)), .largest_part = {}};
    }
    const auto runs = as_read(described);
    const Bytes most_asked = request_of(std::ranges::max(runs, {}, request_of));
    const auto input = dice.one_in(2) ? runs.at(dice.up_to(runs.size()) - 1).input : std::nullopt;
    for (const Policy policy : {Policy::careful, Policy::thrifty}) {
      CAPTURE(round);
      REQUIRE(advice_for(runs, {input}, policy) <= most_asked);
    }
  }
}

TEST_CASE("a run whose record has a gap keeps its request, or else there is no advice") {
  Histories dice;
  for (int round = 0; round < histories_tried; ++round) {
    auto described = dice.next(100);
    auto& [run, reading] =
        described.at(described.size() - dice.up_to(std::min<std::size_t>(described.size(), 9)));
    run.gap = "a step is missing";
    reading.need =
        dice.one_in(2) ? Bytes{} : share_of(reading.need.value_or(Bytes{}), dice.between(0.001, 1));
    const Bytes request = request_of(run);
    CAPTURE(round);
    for (const Policy policy : {Policy::careful, Policy::thrifty}) {
      REQUIRE(advice_for(as_read(described), {}, policy) >= request);
    }
    run.requested.reset();
    REQUIRE(advice_for(as_read(described), {}) == Bytes{});
    REQUIRE(advice_for(as_read(described), {.usual_request = request}) >= request);
  }
}

TEST_CASE("careful keeps at least half of the default for each run that was measured") {
  Histories dice;
  for (int round = 0; round < histories_tried; ++round) {
    const auto runs = dice.with_endings(6);
    const Bytes usual = dice.size_between(10, 100'000);
    const auto measured = std::ranges::count_if(
        runs, [](const JobRun& run) { return run.need && run.need->is == NeedIs::sampled; });
    CAPTURE(round);
    REQUIRE(advice_for(runs, {dice.size_between(1, 100'000), usual}) >= usual / (1 << measured));
  }
}

TEST_CASE("a summary asks for what advise gives, however the jobs are grouped") {
  Histories dice;
  for (int round = 0; round < histories_tried / 10; ++round) {
    const auto runs = dice.with_endings(600);
    for (const GroupBy by : {GroupBy::label, GroupBy::user}) {
      Tally tally(by);
      for (const JobRun& run : runs) tally.add(run);
      CAPTURE(round);
      const Summary summary = std::move(tally).finish();
      REQUIRE(summary.groups.at(0).request.value_or(Bytes{}) == advice_for(runs, {}));
    }
  }
}
