// The request of each attempt.
#include "checks.hpp"
#include "fit/request.hpp"

namespace cgleash::fit {
namespace {

using report::Covers;
using report::Lesson;

Lesson run_of(Bytes need, Covers covers = Covers::all) {
  Lesson run{{need, need, {}, covers}};
  run.need = need;
  run.requested = covers == Covers::until_limit ? need : 1024_MiB;
  return run;
}

Bytes request_for(const std::vector<Lesson>& runs, const Terms& terms) {
  Use use;
  return choose_request(runs, terms, use);
}

// As far as the retries go, if every attempt is too small.
std::vector<Bytes> requests_of(const std::vector<Lesson>& runs, Terms terms) {
  std::vector<Bytes> all;
  for (; terms.retries_used <= terms.retries; ++terms.retries_used) {
    all.push_back(terms.too_little = request_for(runs, terms));
  }
  return all;
}

}  // namespace

TEST_CASE("a new label can always reach the whole budget with its retries") {
  const int retries = GENERATE(0, 1, 2, 3, 4, 9);
  const auto requests = requests_of({}, {.budget = 1024_MiB, .retries = retries});
  CHECK(requests.front() == 1024_MiB / (1 << std::min(retries, 4)));
  CHECK(requests.back() >= 1024_MiB);
}

TEST_CASE("the last attempt but one fits every run that is remembered") {
  std::vector<Lesson> runs(40, run_of(20_MiB));
  for (std::size_t at = 0; at < 4; ++at) runs[at * 9 + 3] = run_of(50_MiB * (1 << at));
  const int retries = GENERATE(1, 2, 3, 6);
  const auto requests = requests_of(runs, {.budget = 4096_MiB, .retries = retries});
  CHECK((requests.front() < 100_MiB) == (retries >= 2));
  CHECK(requests[requests.size() - 2] > 400_MiB);
  CHECK(std::ranges::adjacent_find(requests, std::greater_equal()) == requests.end());
}

TEST_CASE("another job's kill below what the label has needed does not raise this job's first request") {
  std::vector<Lesson> runs(20, run_of(20_MiB));
  runs[10] = run_of(400_MiB);
  const Terms terms{.budget = 1024_MiB, .retries = 5};
  const Bytes before = request_for(runs, terms);
  runs.push_back(run_of(before, Covers::until_limit));
  CHECK(request_for(runs, terms) == before);
}

TEST_CASE("a job that can never fit does not make the others of its label run alone") {
  std::vector<Lesson> runs(8, run_of(20_MiB));
  runs.push_back(run_of(1024_MiB, Covers::until_limit));
  CHECK(request_for(runs, {.budget = 1024_MiB}) < 64_MiB);
}

TEST_CASE("runs that only waited lower our own guess, but never the user's default") {
  std::vector<Lesson> runs(8, run_of(1_MiB, Covers::a_part));
  CHECK(request_for(runs, {.budget = 1024_MiB}) < 32_MiB);
  CHECK(request_for(runs, {.question = {.usual_request = 1024_MiB}, .budget = 4096_MiB}) == 1024_MiB);
}

}  // namespace cgleash::fit
