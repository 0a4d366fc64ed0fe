// How the wrapper ends, and what condor-docker makes of that.
#include <csignal>

#include "examples.hpp"
#include "htcondor/docker.hpp"
#include "htcondor/ending.hpp"

namespace cgleash::htcondor {
namespace {

constexpr Ending killed{true, SIGKILL};
constexpr std::string_view retry = "TransformBody_RequestMemory = \"SET RequestMemory 400\"\n";
constexpr std::string_view new_shadow = "ShadowVersion = \"$CondorVersion: 25.4.0 2025-11-01 $\"\n";
constexpr std::array own_verdicts{Verdict::memory_limit, Verdict::soft_limit, Verdict::stalled};
constexpr std::array outside_verdicts{Verdict::outer_limit, Verdict::host_memory, Verdict::outside_memory};
constexpr std::array receipts{Receipt::none, Receipt::by_starter, Receipt::by_schedd};

// As "signal 9", or "exit 137, ours" if the access point then holds the job with our reason.
std::string exit_of(const Job& job, const Report& report, Delivery delivery, Ending ending = killed,
                    std::string_view config = "") {
  const auto [chosen, has_our_reason, note] =
      choose_exit(job, plan_job(site_with(config), job), report, ending, delivery);
  constexpr std::array notes{"", ", policy", ", memory", ", outside", ", other limit", ", not started"};
  return fmt::format("{} {}{}{}", chosen.by_signal ? "signal" : "exit", chosen.number,
                     has_our_reason ? ", ours" : "", notes.at(static_cast<std::size_t>(note)));
}

Job with(std::string_view policy, std::string_view more = "") {
  return job_in(128, fmt::format("{}{}", policy, more));
}

Job in_docker(std::string_view policy) {
  Job job = with(policy);
  job.in_docker = true;
  return job;
}

std::string inspected(int exit_code, std::string_view error, bool oom_killed) {
  return fmt::format("Running=false\nExitCode={}\nDockerError=\"{}\"\nOOMKilled=\"{}\"\n", exit_code, error,
                     oom_killed);
}

}  // namespace

TEST_CASE("a job that asked too little gets the native hold unless ours is sure to follow") {
  for (const Verdict verdict : own_verdicts) {
    const Report report = report_of(verdict);
    CHECK(exit_of(with(""), report, {Receipt::by_starter}) == "signal 9");
    CHECK(exit_of(with(under_policy), report, {Receipt::by_schedd}) == "exit 137, ours");
    CHECK(exit_of(with(under_policy), report, {Receipt::by_schedd, true}) == "signal 9");
    CHECK(exit_of(with(under_policy, new_shadow), report, {Receipt::by_schedd, true}) == "exit 137, ours");
    CHECK(exit_of(with(under_policy, retry), report, {Receipt::by_schedd}) == "signal 9");
    CHECK(exit_of(with("CgleashHolds = true"), report, {Receipt::by_schedd}) == "signal 9");
    CHECK(exit_of(with(under_policy, "OnExitHold = ExitCode == 1"), report, {Receipt::by_schedd}) ==
          "signal 9");
    CHECK(exit_of(with(under_policy, "WantRemoteUpdates = false"), report, {Receipt::none}) == "signal 9");
  }
}

TEST_CASE("a limit on time or processes never leads to a hold for memory") {
  for (const auto& [verdict, ending, status] :
       {std::tuple(Verdict::time_limit, Ending{false, 124}, "exit 124"),
        std::tuple(Verdict::process_limit, killed, "exit 137")}) {
    const Report report = report_of(verdict);
    CHECK(exit_of(with(under_policy, retry), report, {Receipt::by_schedd, true}, ending) == status);
    CHECK(exit_of(in_docker(under_policy), report, {Receipt::by_schedd}, ending) ==
          fmt::format("{}, policy", status));
    CHECK(exit_of(with(under_policy), report, {Receipt::none}, ending) == "signal 63");
    CHECK(exit_of(with(""), report, {Receipt::none}, ending) == status);
    CHECK(exit_of(in_docker(""), report, {Receipt::none}, ending) == fmt::format("{}, other limit", status));
  }
}

TEST_CASE("until the schedd has a killed job's verdict, its status says whose fault it was") {
  for (const Receipt receipt : {Receipt::none, Receipt::by_starter}) {
    for (const bool outputs_missing : {false, true}) {
      for (const auto more : {std::string_view(), retry}) {
        const Job job = with(under_policy, more);
        const Delivery delivery{receipt, outputs_missing};
        const std::string ours = receipt == Receipt::by_starter && !outputs_missing ? ", ours" : "";
        for (const Verdict verdict : own_verdicts) {
          CHECK(exit_of(job, report_of(verdict), delivery) == "signal 61" + (more == retry ? "" : ours));
        }
        for (const Verdict verdict : outside_verdicts) {
          CHECK(exit_of(job, report_of(verdict), delivery) == "signal 62" + ours);
        }
        CHECK(exit_of(job, report_of(Verdict::not_started), delivery, {false, 127}) == "signal 60" + ours);
      }
    }
  }
}

TEST_CASE("a kill that a larger request would not prevent never gets the native hold") {
  for (const Verdict verdict : outside_verdicts) {
    CHECK(exit_of(with(""), report_of(verdict), {Receipt::none, true}) == "exit 137");
  }
  CHECK(exit_of(with(""), report_of(Verdict::inner_limit), {}) == "exit 137");
  Report report = report_of(Verdict::signaled);
  CHECK(exit_of(with(""), report, {}) == "signal 9");
  report.memory.oom_killed = true;
  CHECK(exit_of(with(""), report, {}) == "exit 137");
}

TEST_CASE("chirp never changes the status of a job that ended by itself") {
  for (int number = 0; number < 256; ++number) {
    for (const Receipt receipt : receipts) {
      const bool by_signal = number > 0 && number < 32 && number % 2 == 1;
      const Report report = report_of(by_signal ? Verdict::signaled : Verdict::exited);
      REQUIRE(exit_of(with(under_policy), report, {receipt}, {by_signal, number}) ==
              fmt::format("{} {}", by_signal ? "signal" : "exit", number));
    }
  }
}

TEST_CASE("a trial ends as the job's main process did, whatever killed it") {
  for (const Receipt receipt : receipts) {
    Report report = report_of(Verdict::outer_limit, Enforcement::none);
    CHECK(exit_of(with(under_policy), report, {receipt}, killed, "enforce = off") == "signal 9");
    report.job.exit_code = 137;
    CHECK(exit_of(with(under_policy), report, {receipt}, killed, "enforce = off") == "exit 137");
  }
}

TEST_CASE("where the starter's own hold would come first, the policy is not counted on for the reason") {
  const auto ends = [](bool on_v1, std::int64_t limit, std::string_view version = new_version) {
    Job job = job_in(128, under_policy, version);
    job.cgroup.watched_on_v1 = on_v1;
    Report report = report_of(Verdict::memory_limit, on_v1 ? Enforcement::cgroup_v1 : Enforcement::cgroup_v2);
    report.limits.hard = mebibytes(limit);
    report.memory.oom_killed = true;
    return exit_of(job, report, {Receipt::by_schedd});
  };
  CHECK(ends(true, 100) == "exit 137, ours");
  CHECK(ends(true, 128) == "exit 137");
  CHECK(ends(false, 125) == "exit 137, ours");
  CHECK(ends(false, 125, old_version) == "exit 137");

  Report polled = report_of(Verdict::memory_limit, Enforcement::poll);
  polled.memory.oom_killed = true;
  CHECK(exit_of(job_in(128, under_policy, old_version), polled, {Receipt::by_schedd}) == "exit 137, ours");
}

TEST_CASE("a job that allows updates is held as it exits, unless it has a rule or retries of its own") {
  const auto ends = [](std::string_view more, Receipt receipt = Receipt::by_schedd) {
    return exit_of(on_node_that_holds(with("WantIOProxy = true\n", more)), report_of(Verdict::memory_limit),
                   {receipt});
  };
  CHECK(ends("") == "exit 137, ours");
  CHECK(ends(fmt::format("OnExitHold = {}", exit_rule)) == "exit 137, ours");
  CHECK(ends("", Receipt::by_starter) == "signal 9");
  CHECK(ends("OnExitHold = ExitCode == 1") == "signal 9");
  CHECK(ends(retry) == "signal 9");
}

TEST_CASE("the node is not counted on if a later line has replaced one of its rules") {
  CHECK(on_node_that_holds(with("")).node_can_hold());
  CHECK(!with("").node_can_hold());
  for (const char* rule :
       {"PREEMPT", "WANT_HOLD", "MaxJobRetirementTime", "WANT_SUSPEND", "PREEMPT_VANILLA"}) {
    Job job = on_node_that_holds(with(""));
    job.machine.set(rule, "KeyboardIdle < 60");
    CHECK(!job.node_can_hold());
  }
}

TEST_CASE("a Docker job that memory ended tells condor-docker which hold it is to get") {
  const Report own = report_of(Verdict::memory_limit, Enforcement::poll);
  const Report outside = report_of(Verdict::outside_memory, Enforcement::poll);
  for (const Receipt receipt : receipts) {
    const bool heard = receipt == Receipt::by_schedd;
    CHECK(exit_of(in_docker(""), own, {receipt}) == "exit 137, memory");
    CHECK(exit_of(in_docker(""), outside, {receipt}) == "exit 137, outside");
    CHECK(exit_of(in_docker(under_policy), own, {receipt}) ==
          (heard ? "exit 137, policy" : "exit 137, memory"));
    CHECK(exit_of(in_docker(under_policy), outside, {receipt}) ==
          (heard ? "exit 137, policy" : "exit 137, outside"));
  }
  const Report not_started = report_of(Verdict::not_started);
  CHECK(exit_of(in_docker(""), not_started, {}, {false, 127, ENOENT}) == "exit 127");
  CHECK(exit_of(in_docker(""), not_started, {}, {false, 125}) == "exit 125, not started");
}

TEST_CASE("no exit code or signal of a Docker job is taken for a word from the wrapper") {
  for (int number = 0; number < 256; ++number) {
    REQUIRE(corrected_ending(inspected(number, "", false), DockerNote::none) == inspected(number, "", false));
    REQUIRE(exit_of(in_docker(under_policy), report_of(Verdict::exited), {}, {false, number}) ==
            fmt::format("exit {}", number));
  }
  CHECK(exit_of(in_docker(under_policy), report_of(Verdict::signaled), {}, {true, 61}) == "signal 61");
}

TEST_CASE("a job's own death by one of the policy's signals is never left for the policy to mistake") {
  const Report report = report_of(Verdict::signaled);
  for (const char* config : {"", "enforce = off"}) {
    for (const int signal : {60, 61, 62, 63}) {
      const auto ends = [&](const char* policy, Receipt receipt) {
        return exit_of(with(policy), report, {receipt}, {true, signal}, config);
      };
      CHECK(ends(under_policy, Receipt::none) == fmt::format("exit {}", 128 + signal));
      CHECK(ends(under_policy, Receipt::by_starter) == fmt::format("signal {}", signal));
      CHECK(ends("", Receipt::none) == fmt::format("signal {}", signal));
    }
  }
}

TEST_CASE("condor-docker corrects Docker's answer as the wrapper's note says") {
  CHECK(corrected_ending(inspected(137, "", true), DockerNote::none) == inspected(137, "", true));
  CHECK(corrected_ending(inspected(137, "", false), DockerNote::memory) == inspected(137, "", true));
  CHECK(corrected_ending(inspected(137, "", true), DockerNote::policy) == inspected(137, "", false));
  const Ad outside(corrected_ending(inspected(137, "", true), DockerNote::outside));
  CHECK(outside.string("OOMKilled") == "false");
  CHECK(has(outside.string("DockerError").value_or(""), "A larger request would not help"));
}

}  // namespace cgleash::htcondor
