// Advice must be safe to follow.
#include "judge/advice.hpp"

#include "judge/runtimes.hpp"
#include "simulated_job.hpp"

using namespace cgleash;

namespace {

constexpr Runtime default_java{Runtime::Kind::java, 0.25};

// A job that asked for 2 GiB and needed 100 MiB.
Report roomy(int exit_code = 0, NeedIs is = NeedIs::exact) {
  return {.verdict = Verdict::exited,
          .job = {.exit_code = exit_code},
          .limits = {.requested = 2048_MiB},
          .memory = {.need = 100_MiB, .need_is = is}};
}

Bytes advised(const Report& report, const Clues& clues = {}) {
  return advise(report, clues).value_or(Advice{}).request;
}

}  // namespace

TEST_CASE("only a successful run that was seen whole lowers a request") {
  CHECK(advised(roomy()) == 160_MiB);
  CHECK(advised(roomy(0, NeedIs::sampled)) == 160_MiB);
  CHECK(advised(roomy(0, NeedIs::at_least)) == 2048_MiB);
  CHECK(advised(roomy(1)) == 2048_MiB);
}

TEST_CASE("mapped files are in the advice") {
  Report report = roomy();
  report.memory.mapped = 200_MiB;
  CHECK(advised(report) == 384_MiB);
}

TEST_CASE("a crawl is never told to keep its request") {
  Report report = roomy(0, NeedIs::at_least);
  SECTION("under its own limit") {
    report.limits.requested = 128_MiB;
    CHECK(advised(report, {.files_in_use = 200_MiB}) == 384_MiB);
    CHECK(advised(report, {.files_in_use = 1'000'000_MiB}) == 2048_MiB);
  }
  SECTION("under somebody else's") { CHECK_FALSE(advise(report, {.files_in_use = 200_MiB})); }
}

TEST_CASE("a heap that is a share of the limit still holds what it held") {
  CHECK(advised(roomy(), {.runtime = default_java, .runtime_size = 100_MiB}) == 512_MiB);
  CHECK(advised(roomy(), {.runtime = default_java, .runtime_size = 600_MiB}) == 2048_MiB);
  CHECK(advised(roomy(), {.runtime = {Runtime::Kind::node, 0.5}, .runtime_size = 100_MiB}) == 640_MiB);
  CHECK(advised(roomy(), {.runtime = {Runtime::Kind::go}, .runtime_size = 100_MiB}) == 224_MiB);
  CHECK(advised(roomy(1), {.runtime = default_java, .runtime_size = 100_MiB, .heap_may_be_full = true}) ==
        4096_MiB);
}

TEST_CASE("a runtime is known by its name or its library, and its heap by its options") {
  CHECK(identify_runtime("java", "", "java Main").heap_share == 0.25);
  CHECK(identify_runtime("R", "/lib/server/libjvm.so\n", "-XX:MaxRAMPercentage=75.0").heap_share == 0.75);
  CHECK_FALSE(identify_runtime("java", "", "JAVA_TOOL_OPTIONS=-Xmx1g").heap_share);
  CHECK(identify_runtime("npm test", "/usr/bin/node\n", "").kind == Runtime::Kind::node);
  CHECK(identify_runtime("python3", "/usr/bin/python3\n", "-Xmx1g").kind == Runtime::Kind::none);
}

TEST_CASE("a job that needs 20 times its request is killed four times at most") {
  const double seconds = GENERATE(0.1, 30.0, 3000.0);
  const auto how = GENERATE(Enforcement::cgroup_v2, Enforcement::poll);
  Bytes request = 100_MiB;
  for (int kill = 0; kill < 4 && request < 2000_MiB; ++kill) {
    Simulation job;
    job.enforcement = how;
    job.plan.requested = job.plan.hard = request;
    for (int step = 1; step <= 400; ++step) {
      job.at(seconds * step / 400, [&job, step] { job.hold(main_process, mebibytes(5) * step); });
    }
    request = job.run().advice.value_or(Advice{}).request;
  }
  CHECK(request >= 2000_MiB);
}

TEST_CASE_METHOD(Job, "a job that crept over its limit is told to add only half") {
  at(1, [this] { hold(worker, 240_MiB); });
  at(60, [this] { hold(worker, 250_MiB); });
  CHECK(run().advice.value_or(Advice{}).request == 384_MiB);
}

TEST_CASE_METHOD(Job, "a soft limit that no request moves is named") {
  plan.soft = 64_MiB;
  plan.on_soft = OnSoft::stop;
  plan.soft_is_share = GENERATE(false, true);
  const Advice advice = after([this] { hold(worker, 60_MiB); }).advice.value_or(Advice{});
  CHECK((advice.request > 256_MiB) == plan.soft_is_share);
  CHECK(mentions(advice.text, "--soft") != plan.soft_is_share);
}

TEST_CASE_METHOD(Job, "a kill at a limit that cache had filled does not claim a need above the limit") {
  const Report report = after([this] {
    hold_dirty_cache(190_MiB);
    hold(worker, 70_MiB);
  });
  CHECK(report.verdict == Verdict::memory_limit);
  CHECK(report.memory.need_is == NeedIs::at_least);
  CHECK(mentions(report.advice.value_or(Advice{}).text, "file cache"));
}

TEST_CASE("a runtime's last growth counts toward its heap, though no list of processes showed it") {
  const Plan plan;
  const auto evidence = std::make_unique<Evidence>();
  Measurements measured(plan, *evidence);
  Actions actions;
  measured.add(Sample{.need = 70_MiB}, Seconds(1));
  measured.add(Processes{{.pid = 1, .bytes = 60_MiB, .runtime = default_java}});
  measured.publish(Seconds(1), actions);
  measured.add(Sample{.need = 150_MiB}, Seconds(2));
  measured.publish(Seconds(2), actions);
  CHECK(evidence->clues.runtime_size == 140_MiB);
}

TEST_CASE("a high-water mark that a cgroup's faults do not explain makes the need a bound") {
  const Plan plan;
  const auto evidence = std::make_unique<Evidence>();
  evidence->enforcement = Enforcement::cgroup_v2;
  const auto peak = GENERATE(std::optional<Bytes>(), std::optional(1_MiB));
  Measurements measured(plan, *evidence);
  Actions actions;
  measured.add_death({.pid = 1, .high_water = 60_MiB});
  measured.add(Sample{.need = 1_MiB, .cache = 0_MiB, .peak = peak}, Seconds(0.1));
  measured.publish(Seconds(0.1), actions);
  measured.review(Seconds(0.1));
  // With a low peak, it was a file that somebody else had in the cache.
  CHECK(evidence->need_is_partial == !peak);
}
