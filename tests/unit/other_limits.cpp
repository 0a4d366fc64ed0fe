// The limits on time and on processes, and the totals beside memory.
#include <csignal>

#include "cgleash/settings.hpp"
#include "launcher/judge/other_limits.hpp"
#include "launcher/judge/work.hpp"
#include "launcher/output/timeline.hpp"
#include "simulated_job.hpp"

using namespace cgleash;

TEST_CASE_METHOD(Job, "time-limit: a job is warned on time, killed ten seconds later, and given no advice") {
  enforcement = GENERATE(Enforcement::cgroup_v2, Enforcement::cgroup_v1, Enforcement::poll);
  plan.time = Seconds(20);
  const Report report = after([] {});
  CHECK(report.verdict == Verdict::time_limit);
  CHECK(report.events.at(0).at.count() == Approx(20).margin(0.01));
  CHECK(report.job.wall.value_or(Seconds{}).count() == Approx(30).margin(0.02));
  CHECK((signals_sent() == 1 && !report.advice && !report.hold && !any_process_left()));
  CHECK(ending_of(report).number == 124);
}

TEST_CASE_METHOD(Job, "time-limit: a job that suddenly uses every core gets little more than its CPU time") {
  plan.cpu_time = Seconds(10);
  cores = 64;
  const Report report = after([this] { use_cores(64); });
  CHECK(mentions(report.summary, "CPU time limit of 10 s"));
  CHECK(report.events.at(0).at < Seconds(5 + 10.0 / 64 + 0.06));
}

TEST_CASE_METHOD(Job, "whatever ends a job after its warning, the verdict is its time limit") {
  plan.time = Seconds(4);
  SECTION("its own exit") {
    CHECK(after([this] { exit(0); }).verdict == Verdict::time_limit);
  }
  SECTION("its memory") {
    CHECK(after([this] { hold(worker, 300_MiB); }).verdict == Verdict::time_limit);
  }
  SECTION("the supervisor's death") {
    CHECK(after([this] { kill_supervisor(); }).verdict == Verdict::time_limit);
  }
}

TEST_CASE_METHOD(Job, "a job that crawled for lack of memory until its time was up is told both") {
  plan.time = Seconds(30);
  const Report report = after([this] {
    hold(worker, 240_MiB);
    thrash();
  });
  CHECK((report.verdict == Verdict::time_limit && mentions(report.summary, "It was stalled for")));
}

TEST_CASE_METHOD(Job, "a job that its soft limit is already stopping is not warned of its time") {
  plan.soft = 128_MiB;
  plan.on_soft = OnSoft::stop;
  plan.warn_signal = SIGUSR1;
  plan.time = Seconds(9);
  CHECK(after([this] { hold(worker, 150_MiB); }).verdict == Verdict::soft_limit);
  CHECK(signals_sent() == 1);
}

TEST_CASE_METHOD(Job, "if the main process dies of the job's own signal, the others are sent SIGTERM") {
  plan.time = Seconds(4.99);
  plan.warn_signal = SIGUSR1;
  CHECK(after([this] { crash(SIGUSR1); }).verdict == Verdict::time_limit);
  CHECK(signals_sent() == 2);
}

TEST_CASE_METHOD(Job, "a job that exits just in time is not blamed for an idle leftover") {
  plan.time = Seconds(5.1);
  const Report report = after([this] { exit(0); });
  CHECK((report.verdict == Verdict::exited && report.events.empty()));
}

TEST_CASE_METHOD(Job, "a job that the bomb guard kills is told why") {
  plan.processes = 10;
  const Report report = after([this] { kill_by_guard(25); });
  CHECK((report.verdict == Verdict::process_limit && report.job.most_processes == 25));
}

TEST_CASE("a refused task ends the job only if its own limit refused it") {
  const auto ends = [](Tasks tasks) {
    const Plan plan{.processes = 10};
    Decision decision;
    return ProcessLimit(plan).apply(tasks, decision).has_value();
  };
  CHECK_FALSE(ends({.now = 10, .peak = 10}));
  CHECK(ends({.now = 11}));
  CHECK(ends({.now = 0, .peak = 11}));
  CHECK(ends({.now = 10, .refusals = 1, .room = 5}));
  CHECK(ends({.now = 0, .peak = 10, .refusals = 1}));
  CHECK(ends({.now = 0, .refusals = 1}));
  CHECK_FALSE(ends({.now = 0, .peak = 8, .refusals = 1}));
  CHECK_FALSE(ends({.now = 7, .refusals = 1, .room = 7}));
  CHECK_FALSE(ends({.now = 7, .peak = 10, .refusals = 1, .room = 7}));
}

TEST_CASE("a process's CPU time counts once, whether or not its parent waits for it") {
  constexpr CpuTime one_second{std::chrono::seconds(1)};
  std::map<int, ProcessStat> living{{1, {.threads = 1}}, {2, {.parent = 1, .cpu = one_second, .threads = 3}}};
  const Plan plan;
  WorkFigures figures;
  Work work(plan, figures);
  const Readers readers{
      .cpu_time = [&](int pid) { return living.contains(pid) ? std::optional(Seconds{}) : std::nullopt; }};
  int readings = 0;
  const auto members = [&] {
    Members all;
    for (const auto& [pid, stat] : living) all[pid] = {stat, {}, ++readings};
    return all;
  };
  const auto wait_for_child = [&] {
    living.erase(2);
    living[1].children_cpu = one_second;
    living[1].children_faults = 1;
  };
  Members listed = members();
  const auto read = [&] {
    Snapshot now{.read = readers};
    now.members.kept = &listed;
    Decision decision;
    work.read(now, decision);
  };
  read();
  CHECK(work.tasks->now == 4);
  bool unwaited = false;
  SECTION("it does not") {
    living.erase(2);
    listed = members();
    unwaited = true;
  }
  SECTION("it waits after it was read, and before the child is") {
    listed.erase(2);
    wait_for_child();
    read();
    listed = members();
  }
  SECTION("it waits after the child was read, and before it is") {
    wait_for_child();
    listed[1] = members()[1];
  }
  read();
  CHECK(work.figures.cpu.total() == Seconds(1));
  CHECK(work.tasks->now == 1);

  work.add_death({.pid = 1, .cpu = living[1].children_cpu});
  Decision decision;
  work.review(decision);
  CHECK(work.figures.cpu.total() == Seconds(1));
  CHECK(decision.warnings.size() == (unwaited ? 1 : 0));
}

TEST_CASE("a thinned timeline keeps the most processes, and the last totals") {
  Thinning thinning({.cpu = true, .processes = true});
  std::string rows;
  for (int i = 0; i < 5; ++i) {
    rows += thinning.add({.at = Seconds(1 + i * 0.01), .cpu = Seconds(i), .tasks = i == 2 ? 9 : 1});
  }
  CHECK(rows + thinning.finish() ==
        "1.000,0,,,0.000,1\n1.010,0,,,1.000,1\n1.020,0,,,2.000,9\n1.040,0,,,4.000,1\n");
}

TEST_CASE("a duration may be written as a scheduler has it") {
  CHECK(parse_duration("1:30:00") == Seconds(5400));
  CHECK(parse_duration(" 100:00:05 ") == Seconds(360'005));
  CHECK(parse_duration("2-00:00:00") == Seconds(172'800));
  CHECK(parse_duration("1-12") == parse_duration("36h"));
  CHECK(parse_duration("0-1:30") == parse_duration("90m"));
  CHECK_FALSE(parse_time_limit("MAX"));
  CHECK_THROWS_WITH(parse_duration("1:30"), Catch::Contains("1:30:00 or 0:1:30"));
  for (const char* bad :
       {"0:00:00", "1::00", "1:2:3:4", "1:00:00h", "1:00-00", "1-", "1.5:00:00", "9999999999-00"}) {
    CHECK_THROWS_AS(parse_duration(bad), Failure);
  }
  for (const char* bad : {"0", "-1", "1.5", "1k", "", "4194305"}) {
    CHECK_THROWS_AS(parse_process_limit(bad), Failure);
  }
}
