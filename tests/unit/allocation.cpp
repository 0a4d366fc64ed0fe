// A command that shares its scheduler's allocation with other steps and ranks.
#include "checks.hpp"
#include "simulation.hpp"

using namespace cgleash;

namespace {

// The command holds 10 MiB, and from its second second on the allocation holds 200 of its 1024.
struct InAllocation : Simulation {
  InAllocation() {
    enforcement = Enforcement::poll;
    plan.requested = plan.hard = 1024_MiB;
    plan.allocation = Allocation{1024_MiB, SIZE_MAX, "/slurm/job", true, "--mem"};
    plan.shared_with = "4 tasks share its request";
    ancestors.all = {{0, {"/slurm/job/step"}}, {1, {"/slurm/job", 1024_MiB}}, {2, {"/slurm", 4096_MiB}}};
    at(0.5, [this] { hold(main_process, 10_MiB); });
    at(1, [this] { ancestors.all.at(1).need = 200_MiB; });
  }

  Report exits_with(int code, double seconds = 100) {
    at(seconds, [this, code] { exit(code); });
    return run();
  }

  Report is_cancelled_at(double seconds) {
    at(seconds, [this] {
      send(SIGTERM);
      crash(SIGTERM);
    });
    return run();
  }
};

std::string option_in(const Report& report) { return report.advice.value_or(Advice{}).option.value_or(""); }
AllocationFacts allocation_in(const Report& report) { return report.allocation.value_or(AllocationFacts{}); }

}  // namespace

TEST_CASE_METHOD(InAllocation, "the advice is for the allocation, in the user's own option") {
  std::string option = "--mem=256M";
  SECTION("for each node") {}
  SECTION("for each CPU") {
    plan.allocation = Allocation{1024_MiB, SIZE_MAX, "/slurm/job", true, "--mem-per-cpu", 3};
    option = "--mem-per-cpu=86M";
  }
  SECTION("where Slurm sets no limit") { ancestors.all.at(1).limit.bytes.reset(); }
  const Report report = exits_with(0);
  CHECK((report.memory.need == 10_MiB && allocation_in(report).need == 200_MiB));
  CHECK((option_in(report) == option && report.advice.value_or(Advice{}).request == 256_MiB));
}

TEST_CASE_METHOD(InAllocation, "nodes that were not seen keep the request, though this one's need is known") {
  plan.job.nodes = 2;
  const Report report = exits_with(0);
  CHECK(option_in(report) == "--mem=1024M");
  CHECK((allocation_in(report).need_is == NeedIs::sampled && allocation_in(report).fitting == 256_MiB));
}

TEST_CASE_METHOD(InAllocation, "an allocation whose cgroup cannot be found lowers no request") {
  ancestors.all.clear();
  ancestors.all.push_back({0, {"/elsewhere"}});
  ancestors.all.push_back({1, {"/"}});
  const Report report = exits_with(0);
  CHECK((!report.allocation && option_in(report) == "--mem=1024M"));
}

TEST_CASE_METHOD(InAllocation,
                 "a kill elsewhere in the allocation never ends the command, and the advice rises") {
  enforcement = GENERATE(Enforcement::poll, Enforcement::cgroup_v2);
  const int code = GENERATE(0, 1);
  at(5, [this] { kill_neighbour_at(1); });
  const Report report = exits_with(code);
  CHECK(report.job.exit_code == code);
  CHECK(report.verdict == (code == 0 ? Verdict::exited : Verdict::memory_limit));
  CHECK(allocation_in(report).need_is == NeedIs::more_than);
  CHECK(report.advice.value_or(Advice{}).request > 1024_MiB);
}

TEST_CASE_METHOD(InAllocation,
                 "a kill at a limit above or below the allocation's is not put down to the request") {
  SECTION("above") {
    at(5, [this] { kill_neighbour_at(2); });
  }
  SECTION("below") {
    at(5, [this] { kill_neighbour_below_all(); });
  }
  const Report report = exits_with(1);
  CHECK((report.verdict == Verdict::exited && option_in(report) == "--mem=1024M"));
}

TEST_CASE_METHOD(InAllocation,
                 "a step that has its CPU's share needs the same for every CPU, and its kill counts") {
  plan.allocation = Allocation{1024_MiB, SIZE_MAX, "/slurm/job", true, "--mem-per-cpu", 4};
  steps = {{256_MiB, 120_MiB}};
  SECTION("it fits") { CHECK(option_in(exits_with(0)) == "--mem-per-cpu=160M"); }
  SECTION("it is killed") {
    at(5, [this] { kill_neighbour_below_all(); });
    CHECK(exits_with(1).verdict == Verdict::memory_limit);
  }
}

TEST_CASE_METHOD(InAllocation, "a job that is cancelled long after a kill has not failed of that") {
  at(5, [this] { kill_neighbour_at(1); });
  SECTION("at once") { CHECK(is_cancelled_at(6).verdict == Verdict::memory_limit); }
  SECTION("an hour later") { CHECK(is_cancelled_at(3600).verdict == Verdict::signaled); }
}

TEST_CASE_METHOD(InAllocation, "only a SIGTERM at Slurm's time limit is put down to it") {
  plan.scheduler_time = Seconds(600);
  const double seconds = GENERATE(590.0, 601.0, 629.0, 1200.0);
  const bool is_due = seconds > 600 && seconds < 700;
  CHECK(is_cancelled_at(seconds).verdict == (is_due ? Verdict::time_limit : Verdict::signaled));
}

TEST_CASE_METHOD(InAllocation,
                 "the running report follows a rise of a tenth, seconds apart, and no steady job") {
  for (int tenth = 0; tenth < 200; ++tenth) {
    at(50 + tenth / 10.0, [this, tenth] { ancestors.all.at(1).need = mebibytes(200 + 4 * tenth); });
  }
  exits_with(0, 1000);
  REQUIRE(rewrites.size() > 4);
  for (std::size_t i = 1; i < rewrites.size(); ++i) {
    CHECK(rewrites[i] - rewrites[i - 1] >= Seconds(3) - slowest_read * 5);
  }
  CHECK(std::ranges::none_of(
      rewrites, [](Seconds at) { return (at > Seconds(5) && at < Seconds(50)) || at > Seconds(75); }));
  CHECK(allocation_in(last_running_report.value_or(Report{})).need > 996_MiB * 10 / 11);
}
