// What HTCondor and the site are told.
#include <sys/socket.h>
#include <sys/un.h>

#include "cgleash/files.hpp"
#include "examples.hpp"
#include "htcondor/outcome.hpp"
#include "htcondor/records.hpp"

namespace cgleash::htcondor {
namespace {

std::string as_text(const Attributes& attributes) {
  std::string text;
  for (const auto& one : attributes) text += fmt::format("{} = {}\n", one.name, one.expression);
  return text;
}

History history_of(const Job& job, std::string_view config = "") {
  return read_history(job, plan_job(site_with(config), job));
}

Attributes attributes_of(const Job& job, const Report& report, std::string_view config = "",
                         int exec_error = 0) {
  const Plan plan = plan_job(site_with(config), job);
  const History history = read_history(job, plan);
  return report.verdict == Verdict::running ? attributes_at_start(job, plan, history, report)
                                            : outcome_of(job, plan, history, report, {exec_error}).attributes;
}

Ad told(std::string_view ad, const Report& report) {
  return Ad(as_text(attributes_of(job_in(128, ad), report)));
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

TEST_CASE("a figure that was not measured is undefined, and others are rounded up") {
  Report report = report_of(Verdict::exited);
  CHECK(has(as_text(attributes_of(job_in(128, ""), report)), "ChirpCgleashNeedMB = undefined\n"));
  report.memory.need = kibibytes(1025);
  report.advice = Advice{mebibytes(24), ""};
  CHECK(told("", report).count("ChirpCgleashNeedMB") == 2);
  CHECK(told("", report).count("ChirpCgleashAdviceMB") == 24);
}

TEST_CASE("only a job under the policy and a kernel limit of ours is marked for a rerun at its start") {
  const auto is_marked = [](std::string_view ad, Enforcement how) {
    return told(ad, report_of(Verdict::running, how)).count("ChirpCgleashGuardedRun") == 1;
  };
  CHECK(is_marked(under_policy, Enforcement::cgroup_v2));
  CHECK(!is_marked(under_policy, Enforcement::poll));
  CHECK(!is_marked(under_policy, Enforcement::none));
  CHECK(!is_marked("CgleashHolds = true", Enforcement::cgroup_v2));
}

TEST_CASE("a healthy start is one update at most, also after an eviction") {
  const auto sent = [](std::string_view ad, std::string_view version, std::string_view config = "",
                       Enforcement how = Enforcement::cgroup_v2) {
    const Job job = job_in(128, under_policy + std::string(ad), version);
    return as_text(attributes_of(job, report_of(Verdict::running, how), config));
  };
  CHECK(sent("", new_version) == "ChirpCgleashGuardedRun = 1\n");
  CHECK(sent("NumShadowStarts = 2\nChirpCgleashGuardedRun = 1\nChirpCgleashRun = 1\nChirpCgleashVerdict = "
             "\"signaled\"",
             new_version) == "ChirpCgleashGuardedRun = 2\n");
  CHECK(sent("", old_version) == "ChirpCgleashStartedRun = 1\n");
  CHECK(sent("", new_version, "enforce = off", Enforcement::none).empty());
  CHECK(sent("", new_version, "", Enforcement::poll).empty());
  // There the job's own overrun ends in HTCondor's hold, which a lost verdict must not leave to be released.
  CHECK(sent("", "24.0.7") == "ChirpCgleashStartedRun = 1\n");
  CHECK(sent("", "24.7.3") == "ChirpCgleashStartedRun = 1\n");
  CHECK(sent("", "24.0.8") == "ChirpCgleashGuardedRun = 1\n");
  Job on_v1 = job_in(128, under_policy);
  on_v1.cgroup.watched_on_v1 = true;
  CHECK(attributes_of(on_v1, report_of(Verdict::running, Enforcement::cgroup_v1)).empty());
}

TEST_CASE("a trial asks for no hold and no rerun, and refuses no start") {
  const Job job = job_in(
      128, std::string(under_policy) + "ChirpCgleashOutsideKills = 9\nCgleashMostMB = 999\nCgleashTries = 4");
  CHECK(history_of(job).refusal);
  CHECK(!history_of(job, "enforce = off").refusal);
  for (const Verdict verdict : {Verdict::memory_limit, Verdict::outer_limit, Verdict::host_memory}) {
    CHECK(has(as_text(attributes_of(job, report_of(verdict), "enforce = off")), "Action = \"none\""));
  }
  const auto failed = as_text(attributes_of(job, report_of(Verdict::not_started), "enforce = off", ENOEXEC));
  CHECK(has(failed, "HoldReasonCode = 6\nHoldReasonSubCode = 8\nJobStatus = 5\n"));
}

TEST_CASE("the reason for a rerun outlasts the next run") {
  Career career{under_policy, new_version};
  career.tell(career.start(), Verdict::outer_limit);
  const Job again = career.start();
  career.tell(again, Verdict::running);
  career.tell(again, Verdict::signaled);
  CHECK(Ad(career.ad).string("ChirpCgleashRerunReason") == "Summary.");
}

TEST_CASE("a retry takes the advice up to the ceiling, and only while it can help") {
  const auto after_overrun = [](std::string_view ad, std::int64_t had,
                                std::string_view source = "slot Memory") {
    Report report = report_of(Verdict::memory_limit);
    report.limits.requested = mebibytes(had);
    report.limits.source = source;
    report.advice = Advice{mebibytes(had * 2), ""};
    const Ad sent =
        told(fmt::format("{}CgleashMostMB = 400\nCgleashTries = 3\n{}", under_policy, ad), report);
    return fmt::format("{} {}", sent.string("ChirpCgleashAction").value_or(""),
                       sent.count("ChirpCgleashRetryMB").value_or(0));
  };
  CHECK(after_overrun("", 128) == "retry 256");
  CHECK(after_overrun("ChirpCgleashRetries = 1", 256) == "retry 400");
  CHECK(after_overrun("ChirpCgleashRetries = 2", 256) == "hold 0");
  CHECK(after_overrun("", 400) == "hold 0");
  CHECK(after_overrun("RequestMemory = 100", 512) == "hold 0");
  CHECK(after_overrun("", 64, "CgleashMemory") == "hold 0");
}

TEST_CASE("kills from outside earn exactly the reruns allowed, and as many again after a release") {
  Dice dice;
  for (int round = 0; round < 100; ++round) {
    const auto reruns = dice.between(0, 5);
    Career career{fmt::format("{}CgleashReruns = {}\n", under_policy, reruns),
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
    CHECK(has(sent(Verdict::signaled), "ChirpCgleashEndedRun = 2"));
    CHECK(!has(sent(Verdict::running), "ChirpCgleashEndedRun"));
    CHECK(told(ad, report_of(Verdict::memory_limit)).count("ChirpCgleashEndedRun") == 2);
    CHECK(told(ad, report_of(Verdict::outer_limit)).count("ChirpCgleashEndedRun") == 2);
  }
  CHECK(told("NumShadowStarts = 2", report_of(Verdict::exited)).count("ChirpCgleashEndedRun") == 2);
}

TEST_CASE("a hold for disk is no kill from outside") {
  const auto after_hold = [](int subcode, std::string_view reason) {
    Career career{under_policy, new_version};
    career.tell(career.start(), Verdict::running);
    ++career.holds;
    career.ad += fmt::format("LastHoldReasonCode = 34\nLastHoldReasonSubCode = {}\nLastHoldReason = \"{}\"\n",
                             subcode, reason);
    return history_of(career.start()).outside_kills;
  };
  const char* disk = "Job has exceeded allocated disk (1 GB). Consider increasing the value of request_disk.";
  CHECK(after_hold(0, disk) == 0);
  CHECK(after_hold(0, "Job is using 2048KB of space, over the limit of 1024KB") == 0);
  CHECK(after_hold(104, disk) == 0);
  CHECK(after_hold(0, "Job has gone over cgroup memory limit of 128 megabytes.") == 1);
}

TEST_CASE("a job that an old starter requeued at its own limit is held at its next start, with its figures") {
  Career career{under_policy, old_version};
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
    const std::string line = syslog_line(ad.string("Owner"), report);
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
