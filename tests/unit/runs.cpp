// Whole runs under the simulated kernel: an example of each verdict, and then random ones.
#include <csignal>

#include "cgleash/report.hpp"
#include "checks.hpp"
#include "launcher/judge/evidence.hpp"
#include "simulated_job.hpp"
#include "site/verdicts.hpp"

using namespace cgleash;

TEST_CASE_METHOD(Job, "exited: status 137 alone proves nothing") {
  const Report report = after([this] { exit(137); });
  CHECK(report.verdict == Verdict::exited);
  CHECK(report.memory.need == 60_MiB);
  CHECK(report.memory.oom_killed == false);
  CHECK(report.job.leftover_processes == 1);
}

TEST_CASE_METHOD(Job, "exited: the front reads the counts if the supervisor died before its first look") {
  slowest_read = Seconds(10);
  at(0.001, [this] { exit(7); });
  at(0.015, [this] { kill_supervisor(); });
  const Report report = run();
  CHECK(launcher_was_killed());
  CHECK(report.verdict == Verdict::exited);
  CHECK(report.memory.oom_killed == false);
}

TEST_CASE_METHOD(Job, "signaled: nor does a SIGKILL, even while an ancestor runs out for another job") {
  at(4.99, [this] { kill_neighbour_at(0); });
  CHECK(after([this] { crash(SIGKILL); }).verdict == Verdict::signaled);
}

TEST_CASE_METHOD(Job, "memory-limit: a job that outgrows its limit is held, and its need is the limit") {
  enforcement = GENERATE(Enforcement::cgroup_v2, Enforcement::cgroup_v1);
  const Report report = after([this] { hold(worker, 300_MiB); });
  CHECK(report.verdict == Verdict::memory_limit);
  CHECK(report.hold);
  CHECK(report.memory.need == 256_MiB);
  CHECK(has_event(report, "oom-kill"));
}

TEST_CASE("memory-limit: a victim that dies while its job is being looked at is still the one named") {
  for (unsigned seed = 0; seed < 200; ++seed) {
    Job job(seed);
    job.enforcement = Enforcement::cgroup_v1;
    job.slowest_read = Seconds(0.02);
    for (int step = 6; step <= 25; ++step) {
      job.at(step * 0.05, [&, step] { job.hold(worker, 10_MiB * step); });
    }
    const Report report = job.run();
    INFO(seed << ": " << report.summary);
    REQUIRE(mentions(report.summary, "Largest process: worker"));
  }
}

TEST_CASE_METHOD(Job, "memory-limit: under polling, cgleash does the killing") {
  enforcement = Enforcement::poll;
  const Report report = after([this] { hold(worker, 300_MiB); });
  CHECK(report.verdict == Verdict::memory_limit);
  CHECK(has_event(report, "limit-kill"));
  CHECK_FALSE(any_process_left());
}

TEST_CASE_METHOD(Job, "memory-limit: so is a kill at the limit that the scheduler set for the request") {
  plan.allocation = Allocation{512_MiB};
  CHECK(after([this] { run_out_above(0, worker); }).verdict == Verdict::memory_limit);
}

TEST_CASE_METHOD(Job, "outer-limit: a job killed by a parent's limit is not told to ask for more") {
  const Report report = after([this] { run_out_above(1, worker); });
  CHECK(report.verdict == Verdict::outer_limit);
  CHECK(report.limits.outer.value_or(OuterLimit{}).cgroup == "/batch");
  CHECK_FALSE(report.advice);
}

TEST_CASE_METHOD(Job, "outer-limit: nor is one whose limit was only copied from its parent") {
  plan.requested = plan.hard = std::nullopt;
  const Report report = after([this] { hold(main_process, 600_MiB); });
  CHECK(report.limits.hard == 512_MiB);
  CHECK(report.verdict == Verdict::outer_limit);
}

TEST_CASE_METHOD(Job, "outer-limit: the front says so when the supervisor was the victim") {
  const Report report = after([this] { kill_supervisor_at(0); });
  CHECK(report.verdict == Verdict::outer_limit);
  CHECK(report.memory.need == 60_MiB);
  CHECK(report.memory.largest_processes.at(0).name == "worker");
  CHECK_FALSE(report.job.user_cpu);
}

TEST_CASE_METHOD(Job, "host-memory: no limit ran out, and all of them can be seen") {
  CHECK(after([this] { run_out_of_machine(worker); }).verdict == Verdict::host_memory);
}

TEST_CASE_METHOD(Job, "host-memory: a limit that has just been raised beyond the machine is not blamed") {
  at(4.9, [this] {
    kill_neighbour_at(1);
    ancestors.all.at(1).limit.bytes = machine * 2;
  });
  CHECK(after([this] { run_out_of_machine(worker); }).verdict == Verdict::host_memory);
}

TEST_CASE_METHOD(Job, "outside-memory: in a container, the same kill may have been a hidden limit's") {
  ancestors.hidden = true;
  CHECK(after([this] { run_out_of_machine(worker); }).verdict == Verdict::outside_memory);
}

TEST_CASE_METHOD(Job,
                 "inner-limit: a limit of the job's own making ends it only by killing the main process") {
  const auto victim = GENERATE(main_process, worker);
  const Report report = after([&] { run_out_inside(victim); });
  CHECK(report.verdict == (victim == main_process ? Verdict::inner_limit : Verdict::exited));
  CHECK(report.memory.oom_killed == true);
}

TEST_CASE_METHOD(Job, "soft-limit: a job is warned once, and stopped ten seconds later") {
  plan.soft = 128_MiB;
  plan.on_soft = OnSoft::stop;
  plan.warn_signal = SIGUSR1;
  const Report report = after([this] { hold(worker, 150_MiB); });
  CHECK(report.verdict == Verdict::soft_limit);
  CHECK(signals_sent() == 1);
  CHECK(report.job.wall >= report.events.at(0).at + Seconds(9.9));
}

TEST_CASE_METHOD(Job, "stalled: a thrashing job is ended only under a stall timeout") {
  plan.stall_timeout = GENERATE(std::optional(Seconds(20)), std::optional<Seconds>());
  const Report report = after([this] {
    hold(worker, 240_MiB);
    thrash();
  });
  CHECK(report.verdict == (plan.stall_timeout ? Verdict::stalled : Verdict::exited));
  CHECK(report.memory.stalled >= Seconds(20));
  CHECK(has_event(report, "stall"));
}

TEST_CASE_METHOD(Job, "lost: the job does not outlive either process of the launcher") {
  const auto kill = GENERATE(&Simulation::kill_front, &Simulation::kill_supervisor);
  CHECK(after([&] { (this->*kill)(); }).verdict == Verdict::lost);
  CHECK_FALSE(any_process_left());
}

TEST_CASE_METHOD(Job, "lost: without the counters, a SIGKILL has no known cause") {
  counters_readable = false;
  const Report report = after([this] { hold(worker, 300_MiB); });
  CHECK(report.verdict == Verdict::lost);
  CHECK_FALSE(report.memory.oom_killed);
}

TEST_CASE("running and not-started: nothing was measured, so no figure is given") {
  const Evidence evidence{};
  CHECK(judge({}, evidence).verdict == Verdict::running);
  const Report report = judge_not_started({}, evidence, "why");
  CHECK(report.verdict == Verdict::not_started);
  CHECK_FALSE((report.memory.need || report.job.wall || report.job.user_cpu));
}

TEST_CASE_METHOD(Job, "a kill that the job survives is not its end") {
  enforcement = GENERATE(Enforcement::cgroup_v2, Enforcement::cgroup_v1, Enforcement::poll);
  plan.on_oom = OnOom::process;
  at(8, [this] { crash(SIGKILL); });
  const Report report = after([this] { hold(worker, 300_MiB); });
  CHECK(report.verdict == Verdict::signaled);
  CHECK(report.memory.oom_killed == true);
}

TEST_CASE_METHOD(Job, "nor does such a kill explain a main process that dies with the supervisor") {
  plan.on_oom = OnOom::process;
  at(5.1, [this] { kill_supervisor(); });
  CHECK(after([this] { hold(worker, 300_MiB); }).verdict == Verdict::lost);
}

TEST_CASE_METHOD(
    Job, "on cgroup v1, an ancestor is not blamed when the job's own count died with the supervisor") {
  enforcement = Enforcement::cgroup_v1;
  at(4.5, [this] { kill_neighbour_at(1); });
  at(5.0001, [this] { kill_supervisor(); });
  CHECK(after([this] { hold(worker, 300_MiB); }).verdict == Verdict::lost);
}

TEST_CASE_METHOD(Job, "on cgroup v1, a parent that the job filled is named though the supervisor died") {
  enforcement = Enforcement::cgroup_v1;
  plan.hard = 2048_MiB;
  const Report report = after([this] {
    hold(worker, 495_MiB);
    kill_supervisor_at(0);
  });
  CHECK(report.verdict == Verdict::outer_limit);
  CHECK(report.limits.outer.value_or(OuterLimit{}).cgroup == "/batch/slot");
}

TEST_CASE(
    "on cgroup v1, a polled job that filled its allocation is told so, though the supervisor died too") {
  const auto cause = [](Bytes high_water, Bytes left_in_tmpfs = {}) {
    const Plan plan{.allocation = Allocation{64_MiB}, .hard = 64_MiB};
    const LimitFacts limits{{}, Enforcement::poll};
    const Readers readers{
        .sample_above = [&](std::size_t /*level*/) { return Sample{.need = left_in_tmpfs}; }};
    Snapshot now{readers};
    now.ancestors.read = [] { return Ancestors{{{.limit = {"/job", 64_MiB}}}, false}; };
    Kills kills;
    kills.count({.kills = 2, .launcher_kills = 2, .by_notification = true, .is_complete = false}, Seconds(1));
    kills.add_death({.signal = SIGKILL, .high_water = high_water}, true, Seconds(1));
    return kills.weigh({plan, limits, now, {}, 20_MiB, false, false, true}).fatal.value().cause;
  };
  CHECK(cause(63_MiB) == Cause::scheduler_limit);
  CHECK(cause(32_MiB, 31_MiB) == Cause::scheduler_limit);
  CHECK(cause(30_MiB) == Cause::launcher_killed);
  CHECK(cause(0_MiB, 31_MiB) == Cause::launcher_killed);
}

TEST_CASE_METHOD(Job,
                 "on cgroup v1, a job that never came near its limit is not blamed for a parent's kill") {
  enforcement = Enforcement::cgroup_v1;
  at(4, [this] { miscount_notification(); });
  CHECK(killed_from_outside(after([this] { run_out_above(0, worker); }).verdict));
}

TEST_CASE_METHOD(Job, "on cgroup v1, a kill with no notification is not put down to the machine") {
  enforcement = Enforcement::cgroup_v1;
  notifies = false;
  SECTION("at its own limit") {
    CHECK(after([this] { hold(worker, 300_MiB); }).verdict == Verdict::memory_limit);
  }
  SECTION("at a shared one") {
    CHECK(after([this] { run_out_above(0, worker); }).verdict == Verdict::outside_memory);
  }
}

TEST_CASE_METHOD(Job, "under polling, the running report tells of a limit that would kill the launcher too") {
  enforcement = Enforcement::poll;
  plan.hard = 2048_MiB;
  ancestors.all.at(0).kills_launcher = true;
  CHECK(after([this] { hold(worker, 480_MiB); }).verdict == Verdict::exited);
  CHECK(mentions(last_running_report.value_or(Report{}).summary,
                 "490 MiB, close to the limit of 512 MiB on /batch/slot"));
}

TEST_CASE_METHOD(Job, "it stops telling of that limit only once the job has stayed far below it") {
  enforcement = Enforcement::poll;
  plan.hard = 2048_MiB;
  ancestors.all.at(0).kills_launcher = true;
  const double fall = GENERATE(50.0, 99.0);
  at(fall, [this] { hold(worker, 1_MiB); });
  after([this] { hold(worker, 480_MiB); });
  CHECK(mentions(last_running_report.value_or(Report{}).summary, "close to") == (fall > 98));
}

TEST_CASE_METHOD(Job, "on cgroup v1, a kill is known even if its count went with an inner cgroup") {
  enforcement = Enforcement::cgroup_v1;
  kills_are_counted = false;
  CHECK(after([this] { hold(main_process, 300_MiB); }).verdict == Verdict::memory_limit);
}

TEST_CASE_METHOD(Job, "under polling, a kill is the job's even if its victim takes seconds to die") {
  enforcement = Enforcement::poll;
  exit_delay = Seconds(4);
  CHECK(after([this] { run_out_above(0, main_process); }).verdict == Verdict::outer_limit);
}

TEST_CASE_METHOD(Job, "under polling, a neighbour's kill is not taken for the job's") {
  enforcement = Enforcement::poll;
  const Report report = after([this] { kill_neighbour_at(0); });
  CHECK(report.verdict == Verdict::exited);
  CHECK(report.memory.oom_killed == false);
}

TEST_CASE_METHOD(Job, "nor is it if the job held most of that limit, and then frees its memory or ends") {
  enforcement = Enforcement::poll;
  plan.hard = 1024_MiB;
  at(1, [this] { hold(worker, 400_MiB); });
  Verdict verdict = Verdict::exited;
  SECTION("frees") {
    at(5.7, [this] { hold(worker, 1_MiB); });
  }
  SECTION("exits") {
    at(5.7, [this, code = GENERATE(0, 137)] { exit(code); });
  }
  SECTION("is killed by somebody") {
    at(5.7, [this] { crash(SIGKILL); });
    verdict = Verdict::signaled;
  }
  const Report report = after([this] { kill_neighbour_at(0); });
  CHECK(report.verdict == verdict);
  CHECK(report.memory.oom_killed == false);
}

TEST_CASE_METHOD(Job, "under polling, a worker that is seen to die of a kill ends the job") {
  enforcement = Enforcement::poll;
  exit_delay = Seconds(0.05);
  CHECK(after([this] { run_out_above(0, worker); }).verdict == Verdict::outer_limit);
}

TEST_CASE_METHOD(Job, "a worker that ends unseen at a kill leaves the job alone, and the report in doubt") {
  enforcement = Enforcement::poll;
  exit_delay = Seconds(0.001);
  const Report report = after([this] {
    kill_neighbour_at(0);
    end_worker();
  });
  CHECK(report.verdict == Verdict::exited);
  CHECK_FALSE((report.memory.oom_killed || report.job.lost_processes));
  CHECK(report.memory.need_is == NeedIs::at_least);
  CHECK(mentions(report.warnings.at(0), "cannot be told"));
}

TEST_CASE_METHOD(Job, "a job with no memory limit outlives a kill of its worker") {
  enforcement = GENERATE(Enforcement::cgroup_v2, Enforcement::cgroup_v1, Enforcement::poll);
  plan.requested = plan.hard = std::nullopt;
  plan.on_oom = OnOom::process;
  exit_delay = Seconds(0.05);
  const Report report = after([this] { run_out_above(0, worker); });
  CHECK(report.verdict == Verdict::exited);
  CHECK(report.job.lost_processes == 1);
}

TEST_CASE_METHOD(Job, "nor is it given a limit below one that kills as a group") {
  plan.requested = plan.hard = std::nullopt;
  ancestors.all.at(0).kills_launcher = true;
  CHECK(after([this] { hold(worker, 501_MiB); }).verdict == Verdict::exited);
}

TEST_CASE_METHOD(Job,
                 "a machine that has room is not blamed for a kill that came long after a limit ran out") {
  available = 4096_MiB;
  at(1, [this] { kill_neighbour_at(1); });
  CHECK(after([this] { run_out_of_machine(worker); }).verdict == Verdict::outside_memory);
}

TEST_CASE_METHOD(Job, "on cgroup v1, a notification alone never blames a job that was far from its limit") {
  enforcement = Enforcement::cgroup_v1;
  at(4.9, [this] { miscount_notification(); });
  CHECK_FALSE(asked_too_little(after([this] { crash(SIGKILL); }).verdict));
}

TEST_CASE_METHOD(Job, "on cgroup v1, such notifications never end a job either") {
  enforcement = Enforcement::cgroup_v1;
  for (int tenth = 0; tenth < 100; ++tenth) at(5 + tenth / 10.0, [this] { miscount_notification(); });
  CHECK(after([] {}).verdict == Verdict::exited);
}

namespace {

// A job with random timings, whose end is drawn from all that can happen to one.
class RandomJob : public Job {
 public:
  explicit RandomJob(unsigned seed) : Job(seed), dice_(seed) {
    enforcement = one_of({Enforcement::cgroup_v2, Enforcement::cgroup_v1, Enforcement::poll});
    ancestors.hidden = one_of({false, true});
    plan.on_oom = one_of({OnOom::job, OnOom::process});
    if (one_of({false, true})) plan.allocation = Allocation{512_MiB, 1};
    alarm_delay = Seconds(between(0.001, 3));
    kill_delay = Seconds(between(0.0001, 0.5));
    exit_delay = Seconds(between(0.0001, 3));
    slowest_read = Seconds(between(0.0001, 0.05));

    const double end = between(0.001, 12);
    at(end / 2, [this, bytes = mebibytes(one_of({1, 100, 200}))] { hold(worker, bytes); });
    const bool unmistakable = choose_ending(end);
    at(end + 15, [this] { exit(0); });
    const double death = std::max(end + one_of({-1, 1}) * between(0.0001, 2), 0.0);
    if (one_of({false, true})) {
      at(death, [this, kill = one_of({&Job::kill_front, &Job::kill_supervisor})] { (this->*kill)(); });
    }
    // No counter tells for whom an ancestor ran out. Just before a kill from outside, it gets the blame.
    constexpr double too_close = 3.5;
    const double latest = unmistakable && by_kernel(enforcement) ? end + 1 : std::min(end, death) - too_close;
    for (int left = latest > 0 ? one_of({0, 1, 5}) : 0; left > 0; --left) {
      at(latest - between(0.0001, latest), [this, level = one_of({0U, 1U})] { kill_neighbour_at(level); });
    }
  }

 private:
  // Returns whether this ending is known by something other than the ancestors' counters.
  bool choose_ending(double end) {
    // Polling cannot see who killed a small process that is not its child.
    const auto victim = by_kernel(enforcement) ? one_of({main_process, worker}) : main_process;
    const std::size_t level = one_of({0U, 1U});
    const int ending = one_of({0, 1, 2, 3, 4, 5, 6});
    at(end, [=, this, code = one_of({0, 1, 137}), signal = one_of({SIGKILL, SIGSEGV})] {
      if (ending == 0) exit(code);
      if (ending == 1) crash(signal);
      if (ending == 2) hold(victim, 300_MiB);
      if (ending == 3 && by_kernel(enforcement)) run_out_inside(victim);
      if (ending == 4) run_out_above(level, victim);
      if (ending == 5) run_out_of_machine(victim);
      if (ending == 6) kill_supervisor_at(1);
    });
    return ending <= 3;
  }

  template <typename Value>
  Value one_of(std::initializer_list<Value> values) {
    return values.begin()[dice_() % values.size()];
  }

  // Each order of magnitude is as likely as any other.
  double between(double low, double high) {
    return low * std::pow(high / low, static_cast<double>(dice_()) / std::mt19937::max());
  }

  std::mt19937 dice_;
};

// Whether this verdict says no more than can be known of such a run.
bool admits_it_cannot_tell(const Job& job, Verdict verdict) {
  // Cgroup v1 may fail to tell of any ancestor that has ever been full.
  const bool counts_may_lack = job.enforcement == Enforcement::cgroup_v1 &&
                               std::ranges::any_of(job.ancestors.all, &Ancestor::was_full);
  if (verdict == Verdict::lost) return job.launcher_was_killed();
  return verdict == Verdict::outside_memory && killed_from_outside(job.truth()) &&
         (job.ancestors.hidden || counts_may_lack);
}

}  // namespace

TEST_CASE("in any order of events, the verdict is the true cause or admits that it cannot tell") {
  const char* wanted = getenv("CGLEASH_SIMULATED_RUNS");
  const auto runs = to_integer(wanted != nullptr ? wanted : "20000").value_or(0);
  std::map<Verdict, int> exact;
  for (unsigned seed = 0; seed < runs; ++seed) {
    RandomJob job(seed);
    const Report report = job.run();
    if (report.verdict == job.truth()) ++exact[report.verdict];
    std::string_view fault;
    if (report.verdict != job.truth() && !admits_it_cannot_tell(job, report.verdict)) fault = "wrong verdict";
    if (report.memory.need > job.true_need()) fault = "the need is overstated";
    if (job.any_process_left()) fault = "a process was left behind";
    if (fault.empty()) continue;
    UNSCOPED_INFO(render(report, Format::text));
    FAIL_CHECK(fmt::format("seed {}, {}: {}. It was {}, and the report says {}.", seed, name(job.enforcement),
                           fault, name(job.truth()), name(report.verdict)));
  }
  // A judge that never committed itself would pass the checks above.
  for (const Verdict verdict :
       {Verdict::exited, Verdict::signaled, Verdict::memory_limit, Verdict::outer_limit, Verdict::host_memory,
        Verdict::inner_limit, Verdict::lost}) {
    CAPTURE(name(verdict));
    CHECK(exact[verdict] > runs / 100);
  }
}
