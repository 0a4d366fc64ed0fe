// The rules of a budget, for a stream of jobs whose runs are stopped and killed at random moments.
#include <list>
#include <random>

#include "checks.hpp"
#include "fit/rules.hpp"

namespace cgleash::fit {
namespace {

constexpr Bytes budget = 1024_MiB;
constexpr Seconds tick{0.05};
constexpr Seconds longest_job{4};
constexpr Seconds longest_stop{5};
constexpr std::size_t callers = 12;  // As with xargs -P, each starts its next run when the last has ended.

struct Run {
  Claim claim;
  Bytes peak;
  Seconds length{};
  Seconds rise{};  // It grows for this long.
  Seconds arrived{};
  Seconds stopped_until{};
  std::optional<Seconds> killed_at;  // Its claim stands until another run notices.
  Use use;
  int times_given_way = 0;
};

class Budget {
 public:
  Seconds longest_stay{};
  int finished = 0;
  int killed = 0;
  int gave_way = 0;

  Budget(unsigned seed, double overbooked) : dice_(seed), overbooked_(overbooked) {}

  void play(int jobs) {
    for (; jobs > 0 || !runs_.empty(); now_ += tick) {
      for (; jobs > 0 && runs_.size() < callers; --jobs) arrive();
      disturb();
      while (const auto ticket = next()) start(*ticket);
      work();
      for (const Run& run : runs_) longest_stay = std::max(longest_stay, now_ - run.arrived);
      if (longest_stay > Seconds(10'000)) FAIL("a job never ended");
    }
  }

 private:
  double between(double low, double high) { return std::uniform_real_distribution(low, high)(dice_); }

  // One job in 30 needs most of the budget, and the others are small.
  void arrive() {
    const Bytes peak = share_of(budget, between(0, 30) < 1 ? between(0.6, 1) : between(0.01, 0.2));
    Run run{.peak = peak, .length = longest_job * between(0.1, 1), .arrived = now_};
    run.rise = run.length * between(0.01, 1);
    run.claim = {.ticket = ++tickets_,
                 .may_give_way = between(0, 1) < overbooked_,
                 .limit = std::min(share_of(peak, between(1, 3)), budget)};
    run.use.expected = 64_MiB;
    ask(runs_.emplace_back(run));
  }

  static void ask(Run& run) {
    Claim& claim = run.claim;
    claim.is_running = false;
    claim.may_give_way = claim.may_give_way && run.times_given_way < most_times_to_give_way;
    claim.booked = claim.may_give_way ? std::min(run.use.expected, claim.limit) : claim.limit;
  }

  void disturb() {
    std::erase_if(runs_, [&](const Run& run) { return now_ > run.killed_at.value_or(for_ever) + tick * 5; });
    for (Run& run : runs_) {
      if (!run.killed_at && between(0, 1000) < 1) run.killed_at = now_, ++killed;
      if (!run.claim.is_running && between(0, 2000) < 1) run.stopped_until = now_ + longest_stop;
      if (acts(run)) run.claim.due = now_;
    }
  }

  [[nodiscard]] bool acts(const Run& run) const { return !run.killed_at && now_ >= run.stopped_until; }

  [[nodiscard]] Claims claims() const {
    Claims all;
    for (const Run& run : runs_) all.push_back(run.claim);
    return all;
  }

  Run& run_of(std::uint64_t ticket) {
    return *std::ranges::find(runs_, ticket, [](const Run& run) { return run.claim.ticket; });
  }

  std::optional<std::uint64_t> next() {
    const Claims all = claims();
    const Claim* chosen = next_to_start(all, budget, now_);
    const auto first = std::ranges::find_if(all, [&](const Claim& one) { return one.waits(now_); });
    const bool first_fits = first != all.end() && of_running(all, &Claim::booked) + first->booked <= budget;
    if (first_fits && chosen != &*first) FAIL("the first in line has room, and does not start");
    if (chosen == nullptr || !acts(run_of(chosen->ticket))) return std::nullopt;
    if (of_running(all, &Claim::booked) + chosen->booked > budget) FAIL("a job starts without room");
    return chosen->ticket;
  }

  void start(std::uint64_t ticket) {
    Claim& claim = run_of(ticket).claim;
    now_ += Seconds(1e-6);
    std::tie(claim.is_running, claim.need, claim.started) = std::tuple(true, Bytes{}, now_);
  }

  void work() {
    for (Run& run : runs_) {
      Claim& claim = run.claim;
      if (!claim.is_running || run.killed_at) continue;
      const Seconds age = now_ - claim.started;
      claim.need = share_of(run.peak, std::min(age / run.rise, 1.0));
      if (claim.may_give_way) {
        claim.booked = std::min(run.use.booking(claim.need, claim.need, age), claim.limit);
      }
    }
    const Claims all = claims();
    Bytes held;
    Seconds oldest_that_went = for_ever;
    for (Run& run : runs_) {
      if (!run.claim.is_running || run.killed_at) continue;
      if (!must_give_way(run.claim, all, budget, now_, {})) {
        held += run.claim.need;
        continue;
      }
      oldest_that_went = std::min(oldest_that_went, run.claim.started);
      run.use = {run.claim.need * 2 + 1_MiB, run.claim.need};
      ++run.times_given_way;
      ++gave_way;
      ask(run);
    }
    if (held > budget) FAIL("the jobs that stay hold more than the budget");
    finished += static_cast<int>(std::erase_if(runs_, [&](const Run& run) {
      if (!run.claim.is_running || run.killed_at) return false;
      if (run.claim.may_give_way && run.claim.started > oldest_that_went) FAIL("an older job gave way first");
      return now_ - run.claim.started >= run.length;
    }));
  }

  std::mt19937 dice_;
  double overbooked_;
  std::list<Run> runs_;
  std::uint64_t tickets_ = 0;
  Seconds now_{1};
};

Claim running(std::uint64_t ticket, Bytes booked) { return {ticket, true, false, booked, booked, booked}; }
Claim waiting(std::uint64_t ticket, Bytes booked) { return {ticket, false, false, booked, booked}; }

std::uint64_t next_of(const Claims& claims, Seconds now = {}) {
  const Claim* next = next_to_start(claims, budget, now);
  return next != nullptr ? next->ticket : 0;
}

}  // namespace

TEST_CASE("every job that is not killed ends in time, and no room is lost or given twice") {
  constexpr int jobs = 1500;
  const double overbooked = GENERATE(0.0, 0.5, 1.0);
  const unsigned seed = GENERATE(range(0U, 30U));
  CAPTURE(overbooked, seed);
  Budget simulated(seed, overbooked);
  simulated.play(jobs);
  CHECK(simulated.finished + simulated.killed == jobs);
  CHECK(simulated.killed > 20);
  CHECK((simulated.gave_way > 0) == (overbooked > 0));
  // No longer than if all the runs before it had run one by one. The whole stream takes many times that.
  CHECK(simulated.longest_stay < longest_job * callers + longest_stop);
}

TEST_CASE("a small job passes a large one only with room that the large one will not need") {
  CHECK(next_of({running(1, 600_MiB), waiting(2, 800_MiB), waiting(3, 200_MiB)}) == 3);
  CHECK(next_of({running(1, 600_MiB), waiting(2, 800_MiB), waiting(3, 300_MiB)}) == 0);
  CHECK(next_of({running(1, 500_MiB), waiting(2, 800_MiB), running(3, 200_MiB), waiting(4, 50_MiB)}) == 0);
}

TEST_CASE("nobody passes a job that waits only for those that came later") {
  CHECK(next_of({running(1, 600_MiB), waiting(2, 300_MiB), running(3, 200_MiB), waiting(4, 10_MiB)}) == 0);
}

TEST_CASE("a run that is stopped is passed over") {
  Claims claims{waiting(1, 1024_MiB), waiting(2, 1024_MiB)};
  claims[1].due = Seconds(10);
  CHECK(next_of(claims, Seconds(1)) == 1);
  CHECK(next_of(claims, Seconds(10)) == 2);
}

TEST_CASE("jobs whose requests fit the budget together never give way, however full it is") {
  Claims claims{running(1, 512_MiB), running(2, 512_MiB)};
  std::tie(claims[1].may_give_way, claims[1].started) = std::pair(true, Seconds(1));
  CHECK_FALSE(must_give_way(claims[1], claims, budget, {}, {}));
  claims[1].limit = 600_MiB;
  CHECK(must_give_way(claims[1], claims, budget, {}, {}));
  CHECK_FALSE(must_give_way(claims[0], claims, budget, {}, {}));
}

}  // namespace cgleash::fit
