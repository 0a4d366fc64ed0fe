// From counters to a verdict, and from a verdict to advice.
#include "cgleash/advice.hpp"
#include "checks.hpp"
#include "launcher/judge/hard_limit.hpp"
#include "launcher/judge/kills.hpp"

using namespace cgleash;

TEST_CASE("a kill belongs to the limit that ran out") {
  const auto culprit = [](const OomCounts& reading) {
    return Attribution().observe(reading, Seconds(10)).job;
  };
  CHECK(culprit({.kills = 2, .own = 1}) == Culprit{Cause::own_limit});
  CHECK(culprit({.kills = 1, .own = 1, .outer = {1}}) == Culprit{Cause::own_limit});
  CHECK(culprit({.kills = 1, .inner = 1}) == Culprit{Cause::inner_limit});
  CHECK(culprit({.kills = 1, .outer = {0, 3}}) == Culprit{Cause::outer_limit, 1});
  CHECK(culprit({.kills = 1}) == Culprit{Cause::machine});
  CHECK_FALSE(culprit({.outer = {5}}));
}

TEST_CASE("an ancestor that ran out earlier, for another job, is not blamed") {
  Attribution attribution;
  attribution.begin({.outer = {7}});
  CHECK_FALSE(attribution.observe({.outer = {8}}, Seconds(1)).job);
  CHECK(attribution.observe({.kills = 1, .outer = {8}}, Seconds(70)).job == Culprit{Cause::machine});
}

TEST_CASE("a reading between running out and the kill changes nothing") {
  Attribution attribution;
  CHECK_FALSE(attribution.observe({.own = 1}, Seconds(1)).job);
  CHECK(attribution.observe({.kills = 1, .own = 1}, Seconds(1.01)).job == Culprit{Cause::own_limit});
  CHECK(attribution.observe({.kills = 4, .own = 1}, Seconds(1.02)).job == Culprit{Cause::own_limit});
}

TEST_CASE("surviving its own limit once does not make a later outer kill the job's fault") {
  Attribution attribution;
  attribution.observe({.kills = 1, .own = 1}, Seconds(1));
  CHECK(attribution.observe({.kills = 2, .own = 1, .outer = {1}}, Seconds(1.5)).job ==
        Culprit{Cause::outer_limit, 0});
}

TEST_CASE("a limit that keeps running out with no kill is noticed") {
  Attribution attribution;
  for (int second = 0; second < 3; ++second) {
    CHECK_FALSE(attribution.spinning(Seconds(second)));
    attribution.observe({.own = 50 + 50 * second}, Seconds(second));
  }
  CHECK(attribution.spinning(Seconds(2)));
}

TEST_CASE("a job that waits its turn for the OOM killer still died of its own limit") {
  Attribution attribution;
  for (int task = 1; task <= 4; ++task) attribution.observe({.own = task}, Seconds(task));
  CHECK_FALSE(attribution.spinning(Seconds(4)));
  CHECK(attribution.observe({.kills = 1, .own = 4, .outer = {1}}, Seconds(20)).job ==
        Culprit{Cause::own_limit});
}

TEST_CASE("running out while a victim exits does not explain a later kill from outside") {
  Attribution attribution;
  attribution.observe({.kills = 1, .inner = 1}, Seconds(1));
  attribution.observe({.kills = 1, .inner = 3}, Seconds(1.1));
  CHECK(attribution.observe({.kills = 2, .inner = 3, .outer = {1}}, Seconds(20)).job ==
        Culprit{Cause::outer_limit, 0});
}

TEST_CASE("a kill at an inner limit is known after the cgroup of an earlier one has gone with its counts") {
  Attribution attribution;
  attribution.observe({.kills = 2, .inner = 1}, Seconds(1));
  attribution.observe({.kills = 1}, Seconds(10));
  CHECK(attribution.observe({.kills = 2, .inner = 1}, Seconds(20)).job == Culprit{Cause::inner_limit});
}

TEST_CASE("only a job that asked too little is held or told to ask for more") {
  const auto [cause, verdict, held] = GENERATE(table<Cause, std::string_view, bool>({
      {Cause::own_limit, "memory-limit", true},
      {Cause::scheduler_limit, "memory-limit", true},
      {Cause::polled_limit, "memory-limit", true},
      {Cause::unkillable, "memory-limit", true},
      {Cause::soft_limit, "soft-limit", true},
      {Cause::stall, "stalled", true},
      {Cause::inner_limit, "inner-limit", false},
      {Cause::outer_limit, "outer-limit", false},
      {Cause::outer_stall, "outer-limit", false},
      {Cause::budget, "outer-limit", false},
      {Cause::machine, "host-memory", false},
      {Cause::hidden_limit_or_machine, "outside-memory", false},
      {Cause::launcher_killed, "lost", false},
  }));
  const Report report = report_for(cause);
  CHECK(name(report.verdict) == verdict);
  CHECK(report.hold.has_value() == held);
  CHECK(report.advice.has_value() == held);
  CHECK((report.advice.value_or(Advice{}).request > 256_MiB) == held);
  CHECK(report.memory.need_is == (held ? NeedIs::more_than : NeedIs::at_least));
}

TEST_CASE("a summary names the limit that bound, and where its figure came from") {
  CHECK(report_for(Cause::own_limit, "ath\x1b[2Jena").summary ==
        "Killed at its memory limit of 256 MiB (RequestMemory). Largest process: ath\\x1b[2Jena (59 MiB).");
  CHECK(mentions(report_for(Cause::outer_limit, "/batch").summary, "1 GiB on /batch"));
  CHECK(mentions(report_for(Cause::launcher_killed).summary, "for lack of memory"));
}

TEST_CASE("only a limit of the allocation's size is taken for the job's own") {
  const Plan plan{.allocation = Allocation{1000_MiB, 1}};
  CHECK(is_allocation(plan, 0, {.bytes = 1000_MiB}));
  CHECK_FALSE(is_allocation(plan, 0, {.bytes = 900_MiB}));
  CHECK_FALSE(is_allocation(plan, 0, {.bytes = 2000_MiB}));
  CHECK_FALSE(is_allocation(plan, 1, {.bytes = 1000_MiB}));
}

TEST_CASE("a limit on the scheduler's cgroup for this job stays the job's own when it is lowered") {
  const Plan plan{.allocation = Allocation{.bytes = 1000_MiB, .cgroup = "/slurm/job_7"}};
  CHECK(is_allocation(plan, 2, {"/slurm/job_7", 300_MiB}));
  CHECK(is_allocation(plan, 1, {"/slurm/job_7/step_0", 300_MiB}));
  CHECK_FALSE(is_allocation(plan, 3, {"/slurm", 300_MiB}));
}

TEST_CASE("a limit stays below one whose kill would take the launcher along") {
  const Ancestors ancestors{{{.limit = {"/pod", 1000_MiB}, .kills_launcher = true, .need = 20_MiB}}};
  const auto choose = [&](Bytes hard) {
    return choose_limits({.hard = hard}, Enforcement::cgroup_v2, ancestors);
  };
  CHECK(choose(500_MiB).limits.hard == 500_MiB);
  CHECK(choose(1000_MiB).limits.hard == 977_MiB);
  CHECK(choose(1000_MiB).stands_in_for == nullptr);
  CHECK(choose(2000_MiB).limits.hard == 977_MiB);
  CHECK(choose(2000_MiB).stands_in_for == ancestors.all.data());
}

TEST_CASE("advice holds the need, and is at most half as much again plus 32 MiB") {
  for (Bytes need = kibibytes(1); need < 4'000'000_MiB; need += need / 7) {
    CAPTURE(need);
    CHECK(request_for_need(need) > need);
    CHECK(request_for_need(need) <= need + need / 2 + 32_MiB);
  }
}
