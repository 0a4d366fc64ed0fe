// What HTCondor and the site are told.
#include <sys/socket.h>
#include <sys/un.h>

#include <csignal>

#include "examples.hpp"
#include "htcondor/outcome.hpp"
#include "htcondor/records.hpp"
#include "sys/files.hpp"

namespace cgleash::htcondor {
namespace {

constexpr Ending killed{true, SIGKILL};
constexpr std::string_view retry = "TransformBody_RequestMemory = \"SET RequestMemory 400\"\n";

Report report_of(Verdict verdict, Enforcement how = Enforcement::cgroup_v2) {
  return {.verdict = verdict, .summary = "Summary.", .limits = {.enforcement = how, .hard = mebibytes(100)}};
}

std::string as_text(const Attributes& attributes) {
  std::string text;
  for (const auto& one : attributes) text += fmt::format("{} = {}\n", one.name, one.expression);
  return text;
}

History history_of(const Job& job, std::string_view config = "") {
  return read_history(job, plan_job(site_with(config), job));
}

Attributes attributes_of(const Job& job, const Report& report) {
  return job_attributes(job, history_of(job), report);
}

Ad told(std::string_view ad, const Report& report) {
  return Ad(as_text(attributes_of(job_in(128, ad), report)));
}

bool dies_by_sigkill(std::string_view ad, const Report& report, Delivery delivery = {true, false}) {
  const Ending ending = choose_ending(job_in(128, ad), report, killed, delivery);
  CHECK(ending.number == (ending.by_signal ? SIGKILL : 137));
  return ending.by_signal;
}

// A job under the shipped policy, from one start to the next.
struct Career {
  std::string ad;
  std::string_view version;
  int starts = 0;
  int holds = 0;

  Job start() {
    return job_in(128, fmt::format("{}NumShadowStarts = {}\nNumHolds = {}\n", ad, ++starts, holds), version);
  }

  // Returns the action.
  std::string tell(const Job& job, Verdict verdict) {
    const std::string attributes = as_text(attributes_of(job, report_of(verdict)));
    ad += attributes;
    return Ad(attributes).string("ChirpCgleashAction").value_or("");
  }

  // Counts the runs until it is held for good, when each is killed from outside in one of the three ways.
  int runs_until_held(Dice& dice) {
    for (int runs = 0; runs < 100; ++runs) {
      const Job job = start();
      if (history_of(job).refusal) {
        CHECK(tell(job, Verdict::not_started) == "hold");
        ++holds;
        return runs;
      }
      tell(job, Verdict::running);
      if (version == old_version) {
        if (dice.below(2) == 0) continue;          // The kill took the wrapper along.
        tell(job, Verdict::outer_limit);           // The starter requeues it, whatever the action.
        holds += static_cast<int>(dice.below(2));  // A hold that loses the race with that is still counted.
        continue;
      }
      ++holds;
      const bool wrapper_lives = dice.below(2) == 0;
      ad += fmt::format("LastHoldReasonCode = {}\n", wrapper_lives ? 26 : 34);
      if (wrapper_lives && tell(job, Verdict::outer_limit) == "hold") return runs + 1;
    }
    return -1;
  }
};

}  // namespace

TEST_CASE("a job that asked too little gets the native hold unless ours is sure to follow") {
  const std::string policy = "CgleashHolds = true\n";
  for (const Verdict verdict : {Verdict::memory_limit, Verdict::soft_limit, Verdict::stalled}) {
    const Report report = report_of(verdict);
    CHECK(dies_by_sigkill("", report));
    CHECK(!dies_by_sigkill(policy, report));
    CHECK(dies_by_sigkill(policy, report, {false, false}));
    CHECK(dies_by_sigkill(policy, report, {true, true}));
    CHECK(dies_by_sigkill(policy + std::string(retry), report));
  }
}

TEST_CASE("a kill that a larger request would not prevent never gets the native hold") {
  for (const Verdict verdict :
       {Verdict::outer_limit, Verdict::host_memory, Verdict::outside_memory, Verdict::inner_limit}) {
    CHECK(!dies_by_sigkill("", report_of(verdict), {false, true}));
  }
  Report report = report_of(Verdict::signaled);
  CHECK(dies_by_sigkill("", report));
  report.memory.oom_killed = true;
  CHECK(!dies_by_sigkill("", report));
}

TEST_CASE("chirp never changes the status of a job that ended by itself") {
  for (int number = 0; number < 256; ++number) {
    for (const bool taken : {false, true}) {
      const bool by_signal = number > 0 && number < 32 && number % 2 == 1;
      const Report report = report_of(by_signal ? Verdict::signaled : Verdict::exited);
      const Ending ending =
          choose_ending(job_in(128, "CgleashHolds = true"), report, {by_signal, number}, {taken, false});
      REQUIRE((ending.by_signal == by_signal && ending.number == number));
    }
  }
}

TEST_CASE("a figure that was not measured is undefined, and others are rounded up") {
  Report report = report_of(Verdict::exited);
  CHECK(has(as_text(attributes_of(job_in(128, ""), report)), "ChirpCgleashNeedMB = undefined\n"));
  report.memory.need = kibibytes(1025);
  report.advice = Advice{mebibytes(24), ""};
  CHECK(told("", report).count("ChirpCgleashNeedMB") == 2);
  CHECK(told("", report).count("ChirpCgleashAdviceMB") == 24);
}

TEST_CASE("only a job under a kernel limit of ours is marked for a rerun at its start") {
  CHECK(told("", report_of(Verdict::running)).string("ChirpCgleashAction") == "rerun");
  CHECK(told("", report_of(Verdict::running, Enforcement::poll)).string("ChirpCgleashAction") == "none");
  CHECK(told("", report_of(Verdict::running, Enforcement::none)).string("ChirpCgleashAction") == "none");
}

TEST_CASE("a start sends four attributes, and replaces those of an earlier run") {
  CHECK(attributes_of(job_in(128, ""), report_of(Verdict::running)).size() == 4);
  const Job again = job_in(128, "ChirpCgleashAdviceMB = 256");
  CHECK(has(as_text(attributes_of(again, report_of(Verdict::running))), "ChirpCgleashAdviceMB = undefined"));
}

TEST_CASE("kills from outside earn exactly the reruns allowed, and as many again after a release") {
  Dice dice;
  for (int round = 0; round < 100; ++round) {
    const auto reruns = dice.between(0, 5);
    Career career{fmt::format("CgleashHolds = true\nWantRemoteUpdates = true\nCgleashReruns = {}\n", reruns),
                  round % 4 == 0 ? old_version : new_version};
    REQUIRE(career.runs_until_held(dice) == reruns + 1);
    REQUIRE(career.runs_until_held(dice) == reruns + 1);
  }
}

TEST_CASE("a run that memory did not end clears the count of kills") {
  CHECK(
      told("ChirpCgleashOutsideKills = 2", report_of(Verdict::signaled)).count("ChirpCgleashOutsideKills") ==
      0);
}

TEST_CASE("restarts alone stop a job only under an old starter with a small limit above the slot") {
  const auto gives_up = [](std::string_view ad, std::int64_t outer, std::string_view version) {
    Job job = job_in(1024, ad, version);
    job.cgroup.outer = OuterLimit{"/condor", mebibytes(outer)};
    return history_of(job).refusal.has_value();
  };
  CHECK(gives_up("NumShadowStarts = 5", 400, old_version));
  CHECK(!gives_up("NumShadowStarts = 4", 400, old_version));
  CHECK(!gives_up("NumShadowStarts = 6\nNumHolds = 1", 400, old_version));
  CHECK(!gives_up("NumShadowStarts = 5", 4000, old_version));
  CHECK(!gives_up("NumShadowStarts = 5", 400, new_version));
}

TEST_CASE("only the end of a stretch that may be a checkpoint does not count as the end of the run") {
  for (const std::string checkpoints : {"WantFTOnCheckpoint = true\n", "WantCheckpointSignal = true\n"}) {
    const std::string ad = checkpoints + "NumShadowStarts = 2\nChirpCgleashEndedRun = 1";
    const auto sent = [&](Verdict verdict) {
      return as_text(attributes_of(job_in(128, ad), report_of(verdict)));
    };
    CHECK(has(sent(Verdict::exited), "ChirpCgleashEndedRun = undefined"));
    CHECK(has(sent(Verdict::signaled), "ChirpCgleashEndedRun = undefined"));
    CHECK(!has(sent(Verdict::running), "ChirpCgleashEndedRun"));
    CHECK(told(ad, report_of(Verdict::memory_limit)).count("ChirpCgleashEndedRun") == 2);
    CHECK(told(ad, report_of(Verdict::outer_limit)).count("ChirpCgleashEndedRun") == 2);
  }
  CHECK(told("NumShadowStarts = 2", report_of(Verdict::exited)).count("ChirpCgleashEndedRun") == 2);
}

TEST_CASE("a hold for disk is no kill from outside, and a policy that mistakes it releases it only once") {
  const auto after_hold = [](int subcode, std::string_view reason) {
    Career career{"CgleashHolds = true\n", new_version};
    career.tell(career.start(), Verdict::running);
    ++career.holds;
    career.ad += fmt::format("LastHoldReasonCode = 34\nLastHoldReasonSubCode = {}\nLastHoldReason = \"{}\"\n",
                             subcode, reason);
    const Job job = career.start();
    return fmt::format("{} {}", history_of(job).outside_kills, career.tell(job, Verdict::running));
  };
  const char* disk = "Job has exceeded allocated disk (1 GB). Consider increasing the value of request_disk.";
  CHECK(after_hold(0, disk) == "0 none");
  CHECK(after_hold(0, "Job is using 2048KB of space, over the limit of 1024KB") == "0 none");
  CHECK(after_hold(104, disk) == "0 rerun");
  CHECK(after_hold(0, "Job has gone over cgroup memory limit of 128 megabytes.") == "1 rerun");
}

TEST_CASE("a job that an old starter requeued at its own limit is held at its next start, with its figures") {
  Career career{"CgleashHolds = true\n", old_version};
  career.tell(career.start(), Verdict::memory_limit);
  career.ad += "ChirpCgleashLimitMB = 124\nChirpCgleashAdviceMB = 192\n";
  const Job job = career.start();
  CHECK(history_of(job).refusal.value_or(Refusal{}).reason == "Not started again. Summary.");
  CHECK(career.tell(job, Verdict::not_started) == "hold");
  CHECK(Ad(career.ad).string("ChirpCgleashVerdict") == "memory-limit");
  CHECK(Ad(career.ad).count("ChirpCgleashAdviceMB") == 192);
  ++career.holds;
  CHECK(!history_of(career.start()).refusal);
}

TEST_CASE("a retry after a polled kill, in a larger slot or under a new starter is not refused") {
  const auto killed_at = [](int limit) {
    return fmt::format(
        "ChirpCgleashVerdict = \"memory-limit\"\nChirpCgleashHolds = 0\nChirpCgleashLimitMB = {}", limit);
  };
  Job job = job_in(128, killed_at(124), old_version);
  CHECK(history_of(job).refusal);
  CHECK(!history_of(job, "enforce = poll").refusal);
  CHECK(!history_of(job_in(128, killed_at(64), old_version)).refusal);
  CHECK(!history_of(job_in(256, killed_at(124), old_version)).refusal);
  CHECK(!history_of(job_in(128, killed_at(124), new_version)).refusal);
  job.cgroup.limit.reset();
  CHECK(!history_of(job).refusal);
}

TEST_CASE("a job's text cannot move its report or break its syslog line") {
  Dice dice;
  for (int round = 0; round < 500; ++round) {
    std::string junk = "../" + dice.text(400);
    std::erase_if(junk, [](char c) { return c == '\n' || c == '"'; });
    const Ad ad(fmt::format("GlobalJobId = \"{0}\"\nOwner = \"{0}\"\n", junk));
    const std::string name = report_name(ad);
    REQUIRE((name.starts_with("job_") && !has(name, "/") && name.size() < 250));
    Report report = report_of(Verdict::exited);
    report.summary = dice.text(100);
    const std::string line = syslog_line(ad, report);
    REQUIRE(split(line, " ").at(2) == "verdict=exited");
    REQUIRE(split(line, "\r\n").size() == 1);
  }
}

TEST_CASE("syslog gets one datagram, and a daemon that reads none does not block") {
  const Folder folder;
  const std::string path = folder.path + "/log";
  sockaddr_un address{.sun_family = AF_UNIX};
  path.copy(static_cast<char*>(address.sun_path), sizeof address.sun_path - 1);
  const Fd server(socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0));
  REQUIRE(bind(server.get(), reinterpret_cast<const sockaddr*>(&address), sizeof address) == 0);
  for (int line = 0; line < 2000; ++line) send_to_syslog("hello", path);
  std::string got(100, '\0');
  const auto size = recv(server.get(), got.data(), got.size(), 0);
  REQUIRE(size > 0);
  got.resize(static_cast<std::size_t>(size));
  CHECK((got.starts_with("<14>cgleash[") && got.ends_with("]: hello")));
}

}  // namespace cgleash::htcondor
