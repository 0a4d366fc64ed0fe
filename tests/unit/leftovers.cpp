// What becomes of a worker that outlasts the main process, which here exits after 5 s.
#include <csignal>

#include "simulated_job.hpp"

using namespace cgleash;

namespace {

struct Outlasted : Job {
  Report ended() {
    return after([this] { exit(0); });
  }
};

}  // namespace

TEST_CASE_METHOD(Outlasted, "an idle leftover is killed, counted and named") {
  const Report report = ended();
  CHECK(report.job.leftover_processes == 1);
  CHECK(report.job.killed_processes == 1);
  CHECK(mentions(report.warnings.at(0), "idle 0.2 s after the main process ended: worker"));
  CHECK(report.memory.need_is == NeedIs::at_least);
}

TEST_CASE_METHOD(Outlasted, "a leftover that works may finish, and what it takes is need") {
  works_until = Seconds(9);
  at(7, [this] { hold(worker, 200_MiB); });
  at(9, [this] { end_worker(); });
  const Report report = ended();
  CHECK(report.job.leftover_processes == 1);
  CHECK(report.job.killed_processes == 0);
  CHECK(report.warnings.empty());
  CHECK(report.memory.need == 200_MiB);
  CHECK(report.job.wall >= Seconds(9));
}

TEST_CASE_METHOD(Outlasted, "one that never stops working is cut off, and the need is then only a bound") {
  works_until = Seconds(1000);
  double allowed = 10;
  SECTION("by default") {}
  SECTION("at --linger") { plan.linger = Seconds(allowed = 30); }
  SECTION("at a signal") {
    at(5 + (allowed = 2), [this] { send(SIGTERM); });
  }
  const Report report = ended();
  CHECK(abs(report.job.wall.value_or(Seconds{}) - Seconds(5 + allowed)) < Seconds(0.3));
  CHECK(report.job.killed_processes == 1);
  CHECK(report.memory.need_is == NeedIs::at_least);
}

TEST_CASE_METHOD(Outlasted, "--linger waits for an idle leftover too") {
  plan.linger = Seconds(30);
  at(20, [this] { end_worker(); });
  CHECK(ended().job.killed_processes == 0);
}

TEST_CASE_METHOD(Outlasted, "the limit still holds for a leftover") {
  enforcement = GENERATE(Enforcement::cgroup_v2, Enforcement::cgroup_v1, Enforcement::poll);
  works_until = Seconds(1000);
  at(7, [this] { hold(worker, 300_MiB); });
  CHECK(ended().verdict == Verdict::memory_limit);
}

TEST_CASE_METHOD(Outlasted, "a launcher that only measures ends no leftover") {
  plan.enforce = Enforce::off;
  enforcement = Enforcement::none;
  SECTION("when the job ends") {}
  SECTION("when it is killed itself") {
    at(3, [this] { kill_front(); });
  }
  CHECK(ended().job.killed_processes == 0);
  CHECK(any_process_left());
}

TEST_CASE_METHOD(Outlasted, "with no memory limit, a leftover goes on, and no request is advised") {
  plan.requested = plan.hard = std::nullopt;
  plan.time = GENERATE(std::optional(Seconds(60)), std::optional<Seconds>());
  works_until = Seconds(GENERATE(0, 1000));
  const Report report = ended();
  CHECK(any_process_left());
  CHECK(report.job.wall < Seconds(5.5));
  CHECK(report.memory.need_is == NeedIs::at_least);
  CHECK_FALSE(report.advice);
}

TEST_CASE_METHOD(Outlasted, "even so, --linger or a time limit ends it") {
  plan.requested = plan.hard = std::nullopt;
  SECTION("--linger") { plan.linger = Seconds(1); }
  SECTION("--time") { plan.time = Seconds(2); }
  ended();
  CHECK_FALSE(any_process_left());
}

TEST_CASE_METHOD(Outlasted, "the time in which the command is stopped does not count against a leftover") {
  works_until = Seconds(6);
  at(6, [this] { stopped = true; });
  at(60, [this] {
    stopped = false;
    works_until = Seconds(62);
  });
  at(62, [this] { end_worker(); });
  CHECK(ended().job.killed_processes == 0);
}

TEST_CASE_METHOD(Job, "--linger does not wait for idle leftovers once a signal has ended the main process") {
  plan.linger = Seconds(30);
  const bool obeys = GENERATE(true, false);
  const Report report = after([&] {
    send(SIGTERM);
    obeys ? exit(0) : crash(SIGTERM);
  });
  CHECK(mentions(report.warnings.at(0), "idle 0.2 s after"));
}
