// The pure parts of cgleash-report, by example.
#include "cgleash/text.hpp"
#include "checks.hpp"
#include "report/chart/chart.hpp"
#include "report/history/job_run.hpp"
#include "report/read/reports.hpp"
#include "report/show/show.hpp"
#include "report/why/holds.hpp"
#include "report/why/pasted.hpp"

using namespace cgleash;
using namespace cgleash::report;
using Wording = HoldMessage::Wording;

namespace {

Timeline rows(const std::string& lines) {
  return parse_timeline("seconds,need_bytes,cache_bytes,limit_bytes\n" + lines);
}

HoldMessage only_message(std::string_view text) {
  const auto messages = find_hold_messages(text);
  REQUIRE(messages.size() == 1);
  return messages.front();
}

MemoryHold only_hold(std::string_view text) {
  const Holds holds = find_holds(unquote_mail(text));
  REQUIRE(holds.memory.size() == 1);
  return holds.memory.front();
}

}  // namespace

TEST_CASE("every field of a report reaches its own place") {
  const Report report = parse_report(R"({"format": 1, "verdict": "stalled", "summary": "s", "timeline": "/t",
    "hold": {"code": 1, "subcode": 2, "reason": "r"}, "advice": {"request_bytes": 3, "text": "a"},
    "job": {"command": ["x", "y"], "id": "i", "user": "u", "host": "h", "started": "t", "wall_seconds": 4.5,
            "user_seconds": 5, "system_seconds": 6, "exit_code": 7, "signal": 8, "leftover_processes": 9},
    "limits": {"enforcement": "poll", "cgroup": "/c", "source": "o", "requested_bytes": 10, "hard_bytes": 11,
               "soft_bytes": 12, "swap_bytes": 13, "protect_bytes": 14, "outer": {"cgroup": "/", "bytes": 15},
               "changed_by_job": true},
    "memory": {"need_bytes": 16, "peak_bytes": 17, "shared_bytes": 18, "oom_killed": false,
               "stalled_seconds": 19, "largest_processes": [{"pid": 20, "name": "n", "bytes": 21}]},
    "events": [{"seconds": 22, "event": "stall", "detail": "d"}], "warnings": ["w"]})");
  const JobFacts& job = report.job;
  const Limits& limits = report.limits;
  const MemoryFacts& memory = report.memory;
  const Hold hold = report.hold.value_or(Hold{});
  const Advice advice = report.advice.value_or(Advice{});
  const OuterLimit outer = limits.outer.value_or(OuterLimit{});
  const ProcessSize& process = memory.largest_processes.at(0);
  const Event& event = report.events.at(0);

  CHECK((report.verdict == Verdict::stalled && report.summary == "s" && report.timeline == "/t"));
  CHECK((hold.code == 1 && hold.subcode == 2 && hold.reason == "r"));
  CHECK((advice.request == Bytes{3} && advice.text == "a"));
  CHECK(job.command == std::vector<std::string>{"x", "y"});
  CHECK((job.id == "i" && job.user == "u" && job.host == "h" && job.started == "t"));
  CHECK((job.wall == Seconds(4.5) && job.user_cpu == Seconds(5) && job.system_cpu == Seconds(6)));
  CHECK((job.exit_code == 7 && job.signal == 8 && job.leftover_processes == 9));
  CHECK((limits.enforcement == Enforcement::poll && limits.cgroup == "/c" && limits.source == "o"));
  CHECK((limits.requested == Bytes{10} && limits.hard == Bytes{11} && limits.soft == Bytes{12}));
  CHECK((limits.swap == Bytes{13} && limits.protect == Bytes{14} && limits.changed_by_job));
  CHECK((outer.cgroup == "/" && outer.bytes == Bytes{15}));
  CHECK((memory.need == Bytes{16} && memory.peak == Bytes{17} && memory.shared == Bytes{18}));
  CHECK((memory.oom_killed == false && memory.stalled == Seconds(19)));
  CHECK((process.pid == 20 && process.name == "n" && process.bytes == Bytes{21}));
  CHECK((event.at == Seconds(22) && event.name == "stall" && event.detail == "d"));
  CHECK(report.warnings == std::vector<std::string>{"w"});
}

TEST_CASE("an unknown field cannot pass for a known one") {
  const Report report =
      parse_report(R"({"format": 1, "verdict": "exited", "job.host": "a", "": {"summary": "b"},
    "events[]": {"seconds": 1}, "new": {"verdict": "lost", "format": 9}})");
  CHECK(report.verdict == Verdict::exited);
  CHECK((!report.job.host && report.summary.empty() && report.events.empty()));
}

TEST_CASE("an empty field of a timeline is not 0") {
  const TimelineRow row = rows("1.5,,0,\n").at(0);
  CHECK((row.at == Seconds(1.5) && !row.need && row.cache == Bytes{0} && !row.limit));
}

TEST_CASE("a timeline's last line counts only if it is whole") {
  for (const std::string cut : {"2", "2,2", "2,20,", "2,20,5,", "2,20,5,6"}) {
    CHECK(rows("1,10,5,64\n" + cut).size() == 1);
  }
  CHECK(rows("1,10,5,64\n2,20,5,64").size() == 2);
}

TEST_CASE("a timeline's columns are found by name") {
  const auto timeline =
      parse_timeline("Job 7\n\nLimit_Bytes,new,\"seconds\", cache_bytes,need_bytes\r4,x,1,3,2\r");
  const TimelineRow& row = timeline.at(0);
  CHECK((row.at == Seconds(1) && row.need == Bytes{2} && row.cache == Bytes{3} && row.limit == Bytes{4}));
}

TEST_CASE("a timeline with an impossible row is refused") {
  for (const char* bad : {"1,2,3\n", "1,-2,3,4\n", "nan,2,3,4\n", "1,1e30,3,4\n", "1,2.5,3,4\n",
                          "1,2 MB,3,4\n", "2,1,1,1\n1,1,1,1\n", ",1,1,1\n"}) {
    CHECK_THROWS_AS(rows(bad), Failure);
  }
}

TEST_CASE("a sparkline joins uneven rows, keeps a spike and leaves a gap blank") {
  CHECK(sparkline(rows("0,0,,\n7,70,,\n"), 7) == "▂▃▄▅▆▇█");
  CHECK(sparkline(rows("0,0,,\n150,0,,\n150.1,70,,\n150.2,0,,\n300,0,,\n"), 3) == "▁█▁");
  CHECK(sparkline(rows("0,7,,\n1,,,\n3,7,,\n"), 3) == "█ █");
  CHECK(sparkline(rows("0,,,\n"), 3).empty());
}

TEST_CASE("an axis counts in the unit that suits its length") {
  CHECK(time_axis(Seconds(1)).ticks.at(1).label == "0.2 s");
  CHECK(time_axis(Seconds(600)).ticks.back().label == "10 min");
  CHECK(time_axis(Seconds(7 * 86400)).ticks.back().label == "7 d");
  CHECK(memory_axis(mebibytes(64)).ticks.back().label == "60 MiB");
  CHECK(memory_axis(mebibytes(16384)).ticks.back().label == "15 GiB");
}

TEST_CASE("times are rounded before they are split into units") {
  CHECK(duration(Seconds(0.2504)) == "0.25 s");
  CHECK(duration(Seconds(59.97)) == "1 min");
  CHECK(duration(Seconds(3599.9)) == "1 h");
  CHECK(duration(Seconds(7 * 86400 - 3600)) == "6 d 23 h");
}

TEST_CASE("text is measured and clipped in columns, between characters") {
  CHECK(width_of("é日本") == 5);
  CHECK(clip("日本語日本語", 8) == "日本...");
  CHECK(clip("12345678", 8) == "12345678");
  CHECK(clip_name("日本語日本語日本語", 15) == "日...本語日本語");
  CHECK(table({{"日本", "1"}, {"a", "22"}}, "<>") == "日本   1\na     22\n");
}

TEST_CASE("a command is named by its program, and by its script or subcommand if it has one") {
  const auto name = [](std::string_view line) { return command_name(shell_commands(line).front()); };
  for (const auto& [line, expected] : std::initializer_list<std::pair<const char*, const char*>>{
           {"/opt/bin/athena run.py", "athena"},
           {"/usr/bin/python3.11 -u /a/train.py seven", "python3.11 train.py"},
           {"python -m pytest", "python pytest"},
           {"python3 -c pass", "python3"},
           {"bash wrapper 7", "bash wrapper"},
           {"java -Xmx1g -jar gatk.jar HaplotypeCaller", "java gatk.jar HaplotypeCaller"},
           {"java -cp . Main input", "java Main"},
           {"samtools sort in.bam", "samtools sort"},
           {"samtools view in.bam", "samtools view"},
           {"sim run7", "sim"},
           {"env -u A B=1 timeout -s KILL 1h nice -n 5 /bin/bwa mem", "bwa mem"},
           {"apptainer exec -B /data tools.sif conda run -n bio STAR --runMode x", "STAR"},
           {"conda install numpy", "conda install"},
           {"cgleash -m 1G -v -- xz -9", "xz"},
           {"sh -c 'cat a.txt | sort'", "sort"},
           {"bash -euo pipefail -c 'cd \"$(dirname x)\"; module load a && T=1 exec ./sim >log 2>&1'", "sim"},
           {"bash -lc 'for i in 1 2; do python3 fit.py $i; done'", "python3 fit.py"},
           {"sh -c 'sleep 5'", "sleep"},
           {"sh -c '\"$@\"' - sim", "sh"},
           {"env", "env"},
           {"", ""}}) {
    CHECK(name(line) == expected);
  }
}

TEST_CASE("each of HTCondor's wordings is known") {
  CHECK(only_message("Job has gone over memory limit of 128 megabytes. Peak usage: 120 megabytes.") ==
        HoldMessage{Wording::cgroup, 128, 120, true});
  CHECK(only_message(
            "Error from slot1@N1: Job has gone over cgroup memory limit of 256 megabytes. Last measured "
            "usage: 9 megabytes.  Consider resubmitting with a higher request_memory.  This occurred "
            "while the job was checkpointing.") ==
        HoldMessage{Wording::cgroup, 256, 9, false, true, "slot1@N1"});
  CHECK(only_message("Docker job has gone over memory limit of 2048 Mb") ==
        HoldMessage{Wording::docker, 2048});
  CHECK(only_message("Job has encountered an out-of-memory event.") == HoldMessage{Wording::no_figures});
  CHECK(only_message("Worker node is out of memory") == HoldMessage{Wording::worker_node});
  CHECK(only_message("memory usage exceeded request_memory") == HoldMessage{Wording::startd_policy});
}

TEST_CASE("a figure that was cut off or is impossible is not believed") {
  CHECK_FALSE(only_message("Job has gone over cgroup memory limit of 160").limit);
  CHECK_FALSE(only_message("Job has gone over cgroup memory limit of 9000000000000000000 megabytes.").limit);
}

TEST_CASE("a wrapped line inside a string is not an attribute") {
  const MemoryHold hold =
      only_hold("HoldReason = \"Too much memory:\nRequestMemory = 5 was passed\"\nRequestMemory = 7\n");
  CHECK(hold.request == 7);
  CHECK(hold.reason == "Too much memory: RequestMemory = 5 was passed");
}

TEST_CASE("a comparison that was wrapped is not taken for quoting") {
  for (const char* text : {"HoldReason = \"MemoryUsage\n> 50\"\nProcId = 0\n",
                           "> HoldReason = \"MemoryUsage\n> > 50\"\n> ProcId = 0\n"}) {
    CHECK(only_hold(text).reason == "MemoryUsage > 50");
  }
}

TEST_CASE("a string that lost its end does not swallow what follows") {
  CHECK(
      only_hold("Args = \"a b\nHoldReason = \"Worker node is out of memory\"\nRequestMemory = 7\n").request ==
      7);
}

TEST_CASE("a request that is an expression is not taken for its first number") {
  for (const std::string wrapped : {"2000 * RequestCpus", "2000 *\nRequestCpus", "2000\n* RequestCpus"}) {
    const MemoryHold hold =
        only_hold("Worker node is out of memory\nRequestMemory = " + wrapped + "\nThanks\n");
    CHECK_FALSE(hold.request);
    CHECK(hold.request_expression == "2000 * RequestCpus");
  }
  CHECK(only_hold("Worker node is out of memory\nRequestMemory = 300.5\nThanks\n").request == 301);
}

TEST_CASE("one job's attributes never reach another's hold") {
  const MemoryHold hold = only_hold(
      "ClusterId = 1\nRequestMemory = 7\n\nHoldReason = \"Worker node is out of memory\"\nClusterId = 2\n");
  CHECK(hold.job == "2");
  CHECK_FALSE(hold.request);
}

TEST_CASE("a hold that the wrapper wrote is known for ours, whatever ended the job") {
  for (int cause = 0; cause < static_cast<int>(Cause::launcher_killed); ++cause) {
    const std::string reason = "cgleash: " + report_for(static_cast<Cause>(cause)).summary;
    CAPTURE(reason);
    HoldMessage expected{.wording = Wording::ours};
    if (reason.find("at its memory limit of 256 MiB") != std::string::npos) {
      expected.limit = 256;
    }
    if (reason.find("at its memory limit of 1 GiB") != std::string::npos) {
      expected.limit = 1024;
    }
    CHECK(find_hold_messages(reason) == std::vector{expected});
  }
}
