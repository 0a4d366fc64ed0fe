// What is made of samples: need, soft limits, stalls, the pace and the timeline.
#include "checks.hpp"
#include "launcher/judge/brakes.hpp"
#include "launcher/judge/hard_limit.hpp"
#include "launcher/judge/need.hpp"
#include "launcher/judge/pace.hpp"
#include "launcher/judge/stalls.hpp"
#include "launcher/output/timeline.hpp"

using namespace cgleash;

namespace {

NeedEstimate after(std::initializer_list<Sample> samples) {
  NeedEstimate estimate;
  for (const Sample& sample : samples) estimate.add(sample);
  return estimate;
}

constexpr Sample quiet{.need = 16_MiB, .cache = 10_MiB, .peak = 26_MiB, .faulted = 16_MiB};

}  // namespace

TEST_CASE("a need that was never sampled is unknown") { CHECK_FALSE(judge({}, {}).memory.need); }

TEST_CASE("a spike between two samples is read from the peak") {
  CHECK(after({quiet, {.need = 16_MiB, .cache = 10_MiB, .peak = 46_MiB, .faulted = 36_MiB}}).need() ==
        36_MiB);
}

TEST_CASE("cache that raises the peak is no need, even if it is deleted again") {
  CHECK(after({quiet, {.need = 16_MiB, .cache = 90_MiB, .peak = 106_MiB, .faulted = 99_MiB}}).need() ==
        16_MiB);
  CHECK(after({quiet, {.need = 16_MiB, .cache = 10_MiB, .peak = 106_MiB, .faulted = 16_MiB}}).need() ==
        16_MiB);
}

TEST_CASE("the faults of a file that was mapped and dropped between two samples are no need") {
  // The file has 96 MiB, and makes a fault for each 64 KiB. Pages of that size hide the difference.
  const Bytes faulted = 16_MiB + page_size() * (96 * 16L);
  CHECK(after({quiet, {.need = 16_MiB, .cache = 10_MiB, .peak = 122_MiB, .faulted = faulted}}).need() ==
        (page_size() < kibibytes(64) ? 16_MiB : 112_MiB));
}

TEST_CASE("where a fault may be a huge one, a peak that only the cgroup shows may have been a file") {
  Sample spike{.need = 16_MiB, .cache = 10_MiB, .peak = 106_MiB, .faulted = 200_MiB};
  CHECK(after({quiet, spike}).doubtful() == 0_MiB);
  spike.fault_sizes_vary = true;
  NeedEstimate estimate = after({quiet, spike});
  CHECK(estimate.doubtful() == 80_MiB);
  estimate.add_high_water(96_MiB, 0_MiB);
  CHECK(estimate.doubtful() == 0_MiB);
}

TEST_CASE("a spike below an old peak is read from the process's own mark") {
  NeedEstimate estimate =
      after({{.need = 16_MiB, .cache = 112_MiB, .peak = 128_MiB, .faulted = 16_MiB},
             {.need = 16_MiB, .cache = 92_MiB, .peak = 128_MiB, .faulted = 36_MiB, .evicted = 20_MiB}});
  CHECK(estimate.may_hide_peak());
  estimate.add_high_water(38_MiB, 2_MiB);
  CHECK(estimate.need() == 36_MiB);
}

TEST_CASE("a sample taken while the job exits does not lose its last growth") {
  NeedEstimate estimate =
      after({{.need = 60_MiB, .faulted = 60_MiB}, {.faulted = 80_MiB}, {.faulted = 80_MiB}});
  estimate.add_high_water(80_MiB, 0_MiB);
  CHECK(estimate.need() == 80_MiB);
}

TEST_CASE("a mark made by a mapped file does not count later, when the job churns") {
  NeedEstimate estimate = after({{.need = 8_MiB, .faulted = 14_MiB}});
  estimate.add_high_water(108_MiB, 100_MiB);
  estimate.add({.need = 8_MiB, .faulted = 500_MiB});
  estimate.add_high_water(108_MiB, 0_MiB);
  CHECK(estimate.need() == 8_MiB);
}

TEST_CASE("page cache never trips a soft limit, and a job is not left held at it") {
  const auto outcome = [](const Sample& sample) {
    SoftLimit soft{64_MiB};
    const bool reached = soft.add(sample, Seconds(1));
    return fmt::format("{}, {}", reached ? "reached" : "not reached",
                       soft.brake == unlimited ? "lifted" : "kept");
  };
  CHECK(outcome({.need = 16_MiB, .cache = 48_MiB, .soft_hits = 900}) == "not reached, kept");
  CHECK(outcome({.need = 16_MiB, .cache = 48_MiB, .refaulted = 64_MiB, .soft_hits = 900}) ==
        "not reached, lifted");
  CHECK(outcome({.need = 60_MiB, .cache = 4_MiB, .soft_hits = 1}) == "not reached, lifted");
  CHECK(outcome({.need = 64_MiB}) == "reached, lifted");
}

TEST_CASE("thrashing differs from streaming by its faults") {
  const Sample before{.refaulted = 0_MiB};
  const auto refaulting = [&](const Sample& sample) { return is_refaulting(before, sample, Seconds(1)); };
  CHECK(refaulting({.cache = 4_MiB, .evicted = 20_MiB, .refaulted = 18_MiB, .major_faults = 200}));
  CHECK(refaulting({.cache = 4_MiB, .mapped = 4_MiB, .evicted = 20_MiB, .refaulted = 18_MiB}));
  CHECK_FALSE(refaulting({.cache = 48_MiB, .evicted = 170_MiB, .refaulted = 170_MiB, .major_faults = 2}));
  CHECK_FALSE(refaulting(
      {.cache = 4_MiB, .mapped = 4_MiB, .evicted = 90_MiB, .refaulted = 0_MiB, .major_faults = 90}));
}

TEST_CASE("a stall is named once, after three seconds, and a short one is not counted") {
  StallClock clock;
  int named = 0;
  for (const char second : std::string_view("xx..xx.xxx...")) {
    named += clock.add(second == 'x', Seconds(1)) ? 1 : 0;
  }
  CHECK(named == 1);
  CHECK(clock.total() == Seconds(6));
  CHECK(clock.current() == Seconds(0));
}

TEST_CASE("a flat job on a cgroup is looked at less than once a second") {
  Pace pace(true);
  Seconds wait{};
  for (int look = 0; look < 10; ++look) {
    wait = pace.next({.at = Seconds(look), .need = 16_MiB, .kernel_keeps_peak = true});
  }
  CHECK(wait > Seconds(1));
}

TEST_CASE("one dear look does not leave a polled job alone for long") {
  const auto wait_beside = [](std::size_t processes) {
    Pace pace(false);
    pace.next({.at = Seconds(8)});
    return pace.next(
        {.at = Seconds(9), .own_cpu = Seconds(0.3), .processes_polled = processes, .polled_limit = 1024_MiB});
  };
  CHECK(wait_beside(1000) < lasting_peak);
  CHECK(wait_beside(10) < Seconds(0.25));
}

TEST_CASE("near its limit, a large job is looked at often whatever earlier looks have cost") {
  const auto wait_at = [](Bytes need) {
    Pace pace(false);
    Seconds wait{};
    for (int look = 1; look < 10; ++look) {
      const Seconds cpu = Seconds(look == 1 ? 0 : 1) + Seconds(0.005) * look;
      wait = pace.next({.at = Seconds(look),
                        .own_cpu = cpu,
                        .need = need,
                        .processes_polled = 100,
                        .polled_limit = 1024_MiB});
    }
    return wait;
  };
  CHECK(wait_at(100_MiB) > Seconds(0.5));
  CHECK(wait_at(800_MiB) <= Seconds(0.2));
  CHECK(wait_at(1100_MiB) <= Seconds(0.02));
}

TEST_CASE("polling kills as many processes as it takes, and none for a victim that is slow to die") {
  VictimChoice choice;
  Processes workers;
  for (int pid = 1; pid <= 24; ++pid) workers.push_back({.pid = pid, .bytes = 60_MiB});
  const Processes victims = choice.choose(1440_MiB, 400_MiB, workers);
  CHECK(victims.size() == 18);
  CHECK(std::ranges::count(victims, 1, &Process::pid) == 0);
  CHECK(choice.choose(1440_MiB, 400_MiB, workers).empty());
}

TEST_CASE("a writer is held just below its limit only while the disk is behind, and never below its need") {
  WriteBrake writes;
  const auto brake_at = [&](const Sample& sample) {
    writes.add(sample, 256_MiB);
    return writes.brake;
  };
  CHECK(brake_at({.need = 16_MiB, .cache = 240_MiB, .unwritten = 1_MiB}) == unlimited);
  CHECK(brake_at({.need = 16_MiB, .cache = 240_MiB, .unwritten = 40_MiB}) == 248_MiB);
  CHECK(brake_at({.need = 232_MiB, .cache = 24_MiB, .unwritten = 24_MiB}) == 240_MiB);
  CHECK(brake_at({.need = 247_MiB, .cache = 5_MiB, .unwritten = 5_MiB}) == 250_MiB);
  CHECK(brake_at({.need = 200_MiB, .cache = 48_MiB, .unwritten = 5_MiB, .refaulted = 30_MiB}) == unlimited);
}

TEST_CASE("a slow start does not delay the second look") {
  CHECK(Pace(true).next({.at = Seconds(0.02), .own_cpu = Seconds(2), .kernel_keeps_peak = true}) <
        Seconds(0.1));
}

TEST_CASE("polling is faster nearer the limit") {
  const auto wait_at = [](Bytes need) {
    Pace pace(false);
    Seconds wait{};
    for (int look = 0; look < 10; ++look) {
      wait = pace.next({.at = Seconds(look), .need = need, .polled_limit = 1024_MiB});
    }
    return wait;
  };
  CHECK(wait_at(1000_MiB) * 10 < wait_at(100_MiB));
}

TEST_CASE("a week's timeline keeps its peak and stays under 1 MB") {
  Thinning thinning;
  std::string rows;
  const Bytes peak = 3'000'000_MiB;
  Seconds at{};
  for (std::int64_t i = 0; at < std::chrono::hours(24 * 7);
       ++i, at += Seconds(at < Seconds(600) ? 0.01 : 0.25)) {
    rows += thinning.add(
        {at, i == 1'234'567 ? peak : 2'000'000_MiB + mebibytes(i * 7919 % 1000), peak, peak * 2});
  }
  rows += thinning.finish();
  CHECK(rows.size() < 1'000'000);
  CHECK(mentions(rows, fmt::format(",{0},{0},", peak.count)));
}

TEST_CASE("statistics that stand still above a busy cgroup give way to those below") {
  Sample own{.need = 100_MiB, .cache = 50_MiB, .totals = {{150_MiB, 150_MiB}}};
  const Readers readers{.sample_above = [&](std::size_t /*level*/) { return own; },
                        .sum_of_leaves = [](std::size_t /*level*/) { return Sample{.need = 140_MiB}; }};
  Snapshot now{readers};
  now.ancestors.read = [] { return Ancestors{{{0, {"/batch", 1024_MiB}}}}; };
  OuterNeeds needs;
  CHECK(needs.read(now).all.at(0).need == 100_MiB);
  SECTION("the total has moved") { own.totals = {190_MiB, 190_MiB}; }
  SECTION("the limit has been hit") { ++own.hard_hits; }
  CHECK(needs.read(now).all.at(0).need == 140_MiB);
}

TEST_CASE("only a hard limit that was lowered makes a kill the job's own doing") {
  const auto is_lowered = [](const char* found) {
    Tampering tampering;
    Decision decision;
    tampering.add({{"memory.max", "2000", found, true}}, decision);
    CHECK(mentions(decision.events.at(0).detail, "has been restored"));
    return tampering.take_lowering(Bytes{2000}, Bytes{2000});
  };
  CHECK(is_lowered("1000"));
  CHECK_FALSE((is_lowered("3000") || is_lowered("max")));
}
