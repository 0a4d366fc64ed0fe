// Advice must be safe to follow.
#include "cgleash/advice.hpp"

#include "launcher/judge/measurements.hpp"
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
    CHECK(advised(report, {{.files_in_use = 200_MiB}}) == 384_MiB);
    CHECK(advised(report, {{.files_in_use = 1'000'000_MiB}}) == 2048_MiB);
  }
  SECTION("under somebody else's") { CHECK_FALSE(advise(report, {{.files_in_use = 200_MiB}})); }
}

TEST_CASE("a heap that is a share of the limit still holds what it held") {
  CHECK(advised(roomy(), {.runtime = default_java, .runtime_size = 100_MiB}) == 512_MiB);
  CHECK(advised(roomy(), {.runtime = default_java, .runtime_size = 600_MiB}) == 2048_MiB);
  CHECK(advised(roomy(), {.runtime = {Runtime::Kind::node, 0.5}, .runtime_size = 100_MiB}) == 640_MiB);
  CHECK(advised(roomy(), {.runtime = {Runtime::Kind::go}, .runtime_size = 100_MiB}) == 224_MiB);
  CHECK(advised(roomy(1), {.runtime = default_java, .runtime_size = 100_MiB, .heap_may_be_full = true}) ==
        4096_MiB);
}

TEST_CASE("a runtime is known by its name or its library") {
  CHECK(identify_runtime("java", {}).heap_share == 0.25);
  CHECK(identify_runtime("R", {.maps = "/lib/server/libjvm.so\n"}).kind == Runtime::Kind::java);
  CHECK(identify_runtime("npm test", {.maps = "/usr/bin/node\n"}).kind == Runtime::Kind::node);
  CHECK(identify_runtime("app", {.maps = "/usr/lib/dotnet/libcoreclr.so\n"}).heap_share == 0.75);
  CHECK(identify_runtime("python3", {.maps = "/usr/bin/python3\n"}).kind == Runtime::Kind::none);
}

TEST_CASE("a heap's size is taken only from where its runtime reads it") {
  const auto share = [](std::string_view name, std::string environment, std::string arguments) {
    for (std::string* text : {&environment, &arguments}) std::ranges::replace(*text, '|', '\0');
    return identify_runtime(name, {"/libjvm.so\n", environment, arguments}).heap_share;
  };
  CHECK_FALSE(share("java", "", "java|-cp|lib|-Xmx4g|Main|"));
  CHECK_FALSE(share("java", "A=b|JAVA_TOOL_OPTIONS=-ea -Xmx1g|", "java|Main|"));
  CHECK(share("R", "_JAVA_OPTIONS=-XX:MaxRAMPercentage=75.0|", "R|") == 0.75);
  CHECK(share("java", "JAVA_OPTS=-Xmx4g|OLD_JAVA_TOOL_OPTIONS=-Xmx4g|", "java|Main|") == 0.25);
  CHECK(share("java", "", "java|-jar|tool.jar|-Xmx4g|") == 0.25);
  CHECK(share("R", "JDK_JAVA_OPTIONS=-Xmx4g|", "R|-Xmx4g|") == 0.25);
  using namespace std::string_literals;
  CHECK(identify_runtime("node",
                         {"", "FLAGS=--max-old-space-size=9\0"s, "node\0a.js\0--max-old-space-size=9\0"s})
            .heap_share == 0.5);
  CHECK_FALSE(identify_runtime("node", {"", "NODE_OPTIONS=--max-old-space-size=9\0"s, ""}).heap_share);
}

TEST_CASE("Node.js is never sent to a limit at which its heap would be no larger") {
  const auto node_under = [](Bytes limit) { return Runtime{Runtime::Kind::node, 0.5, limit}; };
  Report report = roomy(134);
  SECTION("after it failed") {
    report.limits.requested = 4096_MiB;
    const auto advice =
        advise(report, {.runtime = node_under(4096_MiB), .runtime_size = 2100_MiB, .heap_may_be_full = true});
    CHECK(mentions(advice.value_or(Advice{}).text, "give it --max-old-space-size=4096 and ask for 6 GiB"));
  }
  SECTION("after it succeeded with no limit") {
    report = {.verdict = Verdict::exited, .job = {.exit_code = 0}, .memory = {.need = 2400_MiB}};
    const auto advice = advise(report, {.runtime = node_under(65536_MiB), .runtime_size = 2400_MiB});
    CHECK(advice.value_or(Advice{}).request == 16384_MiB);
    CHECK(mentions(advice.value_or(Advice{}).text, "--max-old-space-size"));
  }
}

TEST_CASE("Java is not sent below the limit at which its collector would hold less than it held") {
  using namespace std::string_literals;
  const auto advice_for = [](const std::string& options, Bytes size) {
    Report report = roomy();
    report.limits.requested = 3072_MiB;
    Runtime java = identify_runtime("java", {.arguments = "java\0"s + options + "\0Main\0"s});
    java.memory = 3072_MiB;
    return advised(report, {.runtime = java, .runtime_size = size});
  };
  CHECK(advice_for("-Xmx400m", 330_MiB) == 2048_MiB);
  CHECK(advice_for("-Xmx400m\0-XX:+UseG1GC"s, 330_MiB) == 768_MiB);
  CHECK(advice_for("-Xmx1G", 330_MiB) == 768_MiB);
  CHECK(advice_for("-XX:MaxRAMFraction=8", 180_MiB) == 2048_MiB);
}

TEST_CASE("three quarters of the request that .NET is advised hold what it held") {
  CHECK(advised(roomy(), {.runtime = {Runtime::Kind::dotnet, 0.75}, .runtime_size = 100_MiB}) * 3 / 4 >
        150_MiB);
}

TEST_CASE("a polled runtime is warned of unless the limit is where it looks") {
  const auto is_warned = [](Runtime::Kind kind, std::optional<Bytes> on_own_cgroup) {
    LimitFacts limits{{.hard = 512_MiB}, Enforcement::poll};
    limits.tightest_above = 512_MiB;
    limits.on_launcher = on_own_cgroup;
    Clues clues;
    Decision decision;
    note_runtime({kind, 0.25, 65536_MiB}, 50_MiB, limits, clues, decision);
    return !decision.warnings.empty();
  };
  for (const auto kind : {Runtime::Kind::java, Runtime::Kind::node}) {
    CHECK(is_warned(kind, std::nullopt));
    CHECK_FALSE(is_warned(kind, 512_MiB));
  }
  CHECK_FALSE(is_warned(Runtime::Kind::dotnet, std::nullopt));
}

TEST_CASE_METHOD(Job, "a run that may not have shown all of the work lowers no request, and says why") {
  std::string reason;
  SECTION("one of several ranks") { plan.unseen_work = reason = "4 tasks share its request"; }
  SECTION("a client") {
    plan.command = {"/usr/bin/mpiexec.hydra"};
    reason = "it ran mpiexec";
  }
  SECTION("a job that obeyed a signal") {
    at(99, [this] { send(SIGUSR1); });
    reason = "it was sent SIGUSR1";
  }
  const Report report = after([this] { end_worker(); });
  CHECK(report.memory.need_is == NeedIs::at_least);
  CHECK(report.advice.value_or(Advice{}).request == 256_MiB);
  CHECK(mentions(report.advice.value_or(Advice{}).text, reason));
}

TEST_CASE("a job is taken for a client only if it both waited and held next to nothing") {
  const auto [held, cores, advice] =
      GENERATE(table<Bytes, int, Bytes>({{4_MiB, 0, 800_MiB}, {4_MiB, 1, 24_MiB}, {100_MiB, 0, 160_MiB}}));
  Simulation job;
  job.plan.requested = job.plan.hard = 800_MiB;
  job.use_cores(cores);
  job.at(0, [&job, bytes = held] { job.hold(main_process, bytes); });
  job.at(5, [&] { job.send(SIGWINCH); });
  job.at(10, [&] { job.exit(0); });
  CHECK(job.run().advice.value_or(Advice{}).request == advice);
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
  const Bytes cache = GENERATE(190_MiB, 30_MiB);
  const Report report = after([&] {
    hold_dirty_cache(cache);
    hold(worker, 260_MiB - cache);
  });
  CHECK(report.verdict == Verdict::memory_limit);
  CHECK(report.memory.need_is == NeedIs::at_least);
  CHECK(mentions(report.advice.value_or(Advice{}).text, "file cache"));
  CHECK(mentions(report.summary, "Unwritten file cache"));
}

TEST_CASE("a runtime's last growth counts toward its heap, though no list of processes showed it") {
  const LimitFacts limits;
  Evidence evidence;
  Measurements measured(limits, evidence.memory);
  Decision decision;
  measured.add(Sample{.need = 70_MiB}, Seconds(1));
  measured.add(Processes{{.pid = 1, .bytes = 60_MiB, .runtime = default_java}}, decision);
  measured.publish(decision);
  measured.add(Sample{.need = 150_MiB}, Seconds(2));
  measured.publish(decision);
  CHECK(measured.figures.clues.runtime_size == 140_MiB);
}

TEST_CASE("a high-water mark that a cgroup's faults do not explain makes the need a bound") {
  const LimitFacts limits{{}, Enforcement::cgroup_v2};
  const auto peak = GENERATE(std::optional<Bytes>(), std::optional(1_MiB));
  Evidence evidence;
  Measurements measured(limits, evidence.memory);
  Decision decision;
  measured.add_death({.pid = 1, .high_water = 60_MiB});
  measured.add(Sample{.need = 1_MiB, .cache = 0_MiB, .peak = peak}, Seconds(0.1));
  measured.publish(decision);
  measured.review(decision);
  // With a low peak, it was a file that somebody else had in the cache.
  CHECK((measured.figures.need_is == NeedIs::at_least) == !peak);
}
