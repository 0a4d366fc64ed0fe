// Loans and recalls, for several jobs on a simulated node.
#include <csignal>

#include "launcher/judge/lenders.hpp"
#include "shared_node.hpp"
#include "simulated_job.hpp"

using namespace cgleash;
using namespace std::chrono_literals;

namespace {

constexpr Bytes operator""_GiB(unsigned long long count) {
  return 1024_MiB * static_cast<std::int64_t>(count);
}

bool was_recalled(const SharedNode::Job& job) {
  return job.report.verdict == Verdict::memory_limit && has_event(job.report, "recall");
}

bool was_left_alone(const SharedNode::Job& job) {
  return job.report.verdict == Verdict::exited && !has_event(job.report, "recall");
}

}  // namespace

TEST_CASE("however borrowers and honest jobs grow, the kernel never has to choose") {
  int recalls = 0;
  int saved = 0;
  for (unsigned seed = 0; seed < 200; ++seed) {
    CAPTURE(seed);
    std::mt19937 dice(seed);
    const auto between = [&](double low, double high) {
      return std::uniform_real_distribution<>(low, high)(dice);
    };
    // Each core has 8 GiB, and the jobs' limits add up to nearly all of it.
    const auto cores = static_cast<int>(2U << (dice() % 5));
    const Bytes size = 8_GiB * cores;
    SharedNode node(size, seed % 2 == 0, seed);
    node.cores = cores;
    node.end = 3s;
    std::vector<SharedNode::Job*> jobs;
    for (Bytes left = size - 1_MiB; left > Bytes{};) {
      const Bytes limit = std::min(left, whole_pages(share_of(size, between(0.05, 0.3))));
      left = left - limit;
      const double most = dice() % 2 == 0 ? 1 : 4;
      SharedNode::Job& job = node.add(limit, {{0s, share_of(limit, between(0, most))}});
      for (const Seconds at : {Seconds(between(0.5, 1)), Seconds(1.5)}) {
        job.wants.emplace_back(at, share_of(limit, std::min(between(0.5, most + 0.5), most)));
      }
      if (dice() % 2 == 0) job.plan.warn_signal = SIGUSR1;
      job.repays_when_warned = dice() % 2 == 0;
      jobs.push_back(&job);
    }
    node.run();

    REQUIRE(!node.kernel_had_to_choose);
    REQUIRE(node.needless_kills == 0);
    for (const auto* job : jobs) {
      const Report& report = job->report;
      CAPTURE(report.summary);
      const Bytes limit = job->plan.hard.value();
      const Bytes most = std::ranges::max(job->wants, {}, [](auto& want) { return want.second; }).second;
      REQUIRE(report.verdict == (job->need_when_killed ? Verdict::memory_limit : Verdict::exited));
      if (most <= limit) REQUIRE((was_left_alone(*job) && job->warnings == 0 && report.events.empty()));
      if (job->need_when_killed) REQUIRE(job->need_when_killed >= limit);
      if (job->need_when_killed > limit) REQUIRE(mentions(report.summary, "borrowed"));
      const Bytes borrowed = report.memory.borrowed.value();
      if (borrowed > Bytes{}) REQUIRE(report.advice.value().request > limit + borrowed);
      recalls += was_recalled(*job) ? 1 : 0;
      saved += !job->need_when_killed && borrowed > Bytes{} ? 1 : 0;
    }
  }
  CHECK(recalls > 100);
  CHECK(saved > 50);
}

TEST_CASE("of the borrowers that would do, the one with the largest loan goes") {
  SharedNode node(100_GiB, GENERATE(true, false));
  auto& large_job = node.add(30_GiB, {{0s, 31_GiB}});
  auto& large_loan = node.add(4_GiB, {{0s, 24_GiB}});
  auto& small = node.add(4_GiB, {{0s, 8_GiB}});
  auto& honest = node.add(50_GiB, {{2s, 45_GiB}});
  node.run();
  CHECK(was_recalled(large_loan));
  CHECK(large_loan.report.memory.borrowed == 20_GiB);
  CHECK(
      mentions(large_loan.report.hold.value().reason, "had borrowed 20 GiB above its memory limit of 4 GiB"));
  CHECK(large_loan.report.advice.value().request > 24_GiB);
  CHECK((was_left_alone(large_job) && was_left_alone(small) && was_left_alone(honest)));
}

TEST_CASE("one large borrower goes before two small ones") {
  const std::vector<Lender> lenders{{std::nullopt, 4_GiB, 10_GiB}};
  const std::vector<Borrower> all{{"/a", LoanState::borrowing, 1_GiB, 4_GiB},
                                  {"/b", LoanState::borrowing, 1_GiB, 5_GiB},
                                  {"/c", LoanState::borrowing, 7_GiB, 8_GiB}};
  for (const Borrower& own : all) {
    auto others = all;
    std::erase_if(others, [&](const Borrower& one) { return one.cgroup == own.cgroup; });
    CHECK((RecallOrder().find_creditor(lenders, own, others, 0s) != nullptr) == (own.cgroup == "/c"));
  }
}

TEST_CASE("a borrower under another limit is not counted on") {
  const std::vector<Lender> lenders{{OuterLimit{"/batch", 100_GiB}, 9_GiB, 10_GiB}};
  const Borrower own{"/batch/a", LoanState::borrowing, 1_GiB, 4_GiB};
  CHECK(RecallOrder().find_creditor(lenders, own, {{"/batch/b", LoanState::ending, 1_GiB, 9_GiB}}, 0s) ==
        nullptr);
  CHECK(RecallOrder().find_creditor(lenders, own, {{"/batch2/b", LoanState::ending, 1_GiB, 9_GiB}}, 0s) !=
        nullptr);
}

TEST_CASE("a warned borrower has 10 s, and the others wait for it") {
  const bool repays = GENERATE(true, false);
  SharedNode node(100_GiB, true);
  node.cores = 4;
  auto& warned = node.add(10_GiB, {{0s, 40_GiB}});
  auto& other = node.add(10_GiB, {{0s, 20_GiB}});
  node.add(50_GiB, {{2s, 32_GiB}});
  warned.plan.warn_signal = other.plan.warn_signal = SIGUSR1;
  warned.repays_when_warned = repays;
  node.run();
  CHECK((warned.warnings == 1 && has_event(warned.report, "recall")));
  CHECK(warned.report.verdict == (repays ? Verdict::exited : Verdict::memory_limit));
  CHECK(warned.report.job.wall > 12s);
  CHECK((other.warnings == 0 && was_left_alone(other)));
}

TEST_CASE("a borrower gets no warning while the reserve goes faster than a recall takes hold") {
  const Plan plan;
  const auto has_time_at = [&](Bytes each_10_ms) {
    Lenders lenders(plan);
    std::vector<Lender> found;
    for (int left = 20; left >= 0; --left) {
      const Machine machine{1_GiB, 140_MiB + each_10_ms * left};
      found = lenders.find({}, machine, {}, 5s - 10ms * left);
    }
    return found.at(0).has_time_to_warn();
  };
  CHECK(has_time_at(1_MiB));
  CHECK_FALSE(has_time_at(10_MiB));
}

TEST_CASE("a borrower whose launcher is stopped is not waited for") {
  SharedNode node(100_GiB, true);
  node.add(10_GiB, {{0s, 40_GiB}}).launcher_stops_at = 1.5s;
  auto& other = node.add(10_GiB, {{0s, 20_GiB}});
  node.add(50_GiB, {{2s, GENERATE(32_GiB, 48_GiB)}});
  node.run();
  CHECK(was_recalled(other));
  CHECK(other.report.job.wall < 5s);
}

TEST_CASE("a kill from outside is a recall only while the job is above its own limit") {
  const bool repaid = GENERATE(true, false);
  const bool by_machine = GENERATE(true, false);
  Job job;
  job.plan.borrow = {.size = 200_MiB};
  job.at(1, [&] { job.hold(worker, 240_MiB); });
  job.at(3, [&] { job.hold(worker, 350_MiB); });
  if (repaid) job.at(4.5, [&] { job.hold(worker, 50_MiB); });
  const Report report =
      job.after([&] { by_machine ? job.run_out_of_machine(worker) : job.run_out_above(1, worker); });
  CHECK(report.memory.borrowed == 104_MiB);
  CHECK(has_event(report, "recall") == !repaid);
  CHECK(report.verdict == (repaid ? job.truth() : Verdict::memory_limit));
  CHECK(mentions(report.summary, by_machine ? "the machine" : "/batch"));
}

TEST_CASE("a recalled pilot loses its payload and nothing else, however slowly that dies") {
  Job job;
  job.plan.borrow = {.size = 200_MiB};
  job.plan.on_oom = OnOom::process;
  job.exit_delay = GENERATE(10ms, 1000ms);
  job.at(1, [&] { job.hold(worker, 245_MiB); });
  job.at(3, [&] { job.hold(worker, 350_MiB); });
  const Report report = job.after([&] { job.ancestors.all.at(1).need = 4000_MiB; });
  CHECK(report.verdict == Verdict::exited);
  CHECK((has_event(report, "recall") && has_event(report, "limit-kill")));
}

TEST_CASE("the default reserve has a floor, and one that is given has none") {
  CHECK(reserve_of({}, 100_GiB) == 10_GiB);
  CHECK(reserve_of({}, 1_GiB) == 256_MiB);
  CHECK(reserve_of({}, 256_MiB) == 128_MiB);
  CHECK(reserve_of({.reserve = Amount{.percent = 10}}, 1000_MiB) == 100_MiB);
}

TEST_CASE("a loan that cannot be had is said aloud") {
  const auto offer = [](Enforcement enforcement, Bytes outer) {
    return choose_limits({.hard = 1_GiB, .borrow = {.percent = 50}}, enforcement,
                         {{{0, {"/slot", outer}}}, false});
  };
  CHECK(offer(Enforcement::cgroup_v2, 4_GiB).limits.borrow == 512_MiB);
  CHECK(offer(Enforcement::cgroup_v2, 4_GiB).warnings.empty());
  CHECK(offer(Enforcement::cgroup_v2, 1127_MiB).limits.borrow == 100_MiB);
  CHECK(mentions(offer(Enforcement::cgroup_v2, 1_GiB).warnings.at(0).text, "/slot leaves no room"));
  CHECK(mentions(offer(Enforcement::cgroup_v1, 4_GiB).warnings.at(0).text, "needs cgroup v2"));
  CHECK(!offer(Enforcement::poll, 4_GiB).limits.borrow);
}
