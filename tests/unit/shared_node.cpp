#include "shared_node.hpp"

#include <csignal>
#include <stdexcept>
#include <utility>

#include "launcher/judge/evidence.hpp"
#include "launcher/judge/lenders.hpp"

namespace cgleash {
namespace {

constexpr double bytes_a_second = 10e9;  // That one core touches, or that an ending job gives back.
constexpr int main_pid = 100;
constexpr Bytes large_machine = mebibytes(4 << 20);

}  // namespace

SharedNode::Job& SharedNode::add(Bytes limit, std::vector<std::pair<Seconds, Bytes>> wants) {
  const Plan plan{.command = {"job"}, .requested = limit, .hard = limit, .borrow = {.size = size_}};
  return all_.emplace_back(Running{{plan, std::move(wants)}, "/batch/" + std::to_string(all_.size())}).job;
}

Bytes SharedNode::spare() const {
  Bytes left = size_;
  for (const Running& one : all_) left = left - one.need;
  return left;
}

Bytes SharedNode::wanted(const Running& one) const {
  Bytes size;
  for (const auto& [from, bytes] : one.job.wants) size = from <= now_ ? bytes : size;
  const bool repays = one.job.repays_when_warned && one.job.warnings > 0;
  return one.ending ? Bytes{} : std::min(size, repays ? one.job.plan.hard.value() / 2 : unlimited);
}

Ancestors SharedNode::ancestors() const {
  const OuterLimit limit{"/batch", is_a_limit_ ? std::optional(size_) : std::nullopt};
  return {{{.limit = limit, .need = size_ - spare(), .holds_other_cgroups = true}}, false};
}

// Those that grow share all the cores. If nothing is left, they wait for a victim of the OOM killer to die.
void SharedNode::pass(Seconds span) {
  const Bytes step{static_cast<std::int64_t>(bytes_a_second * span.count())};
  const auto growing = std::ranges::count_if(all_, [&](auto& one) { return wanted(one) > one.need; });
  for (Running& one : all_) {
    one.ending = one.ending || now_ >= end;
    const Bytes brake = one.limits.brake.value_or(unlimited);
    const Bytes share = step * cores / std::max<std::int64_t>(growing, 1);
    const Bytes target = std::min(wanted(one), one.need + std::min(share, spare()));
    one.need = one.ending ? std::max(one.need - step, Bytes{}) : std::min({target, brake, *one.limits.hard});
    one.peak = std::max(one.peak, one.need);
    if (target > brake) {
      ++one.brake_hits;
      one.alarmed = true;
    } else if (target > one.limits.hard) {
      one.counts.own = one.counts.kills = 1;
      one.alarmed = one.ending = one.is_oom_victim = true;
      one.job.need_when_killed = one.need;
    }
    if (!one.ending || one.need > Bytes{} || std::exchange(one.gone, true)) continue;
    ChildEnded child{main_pid};
    (one.job.need_when_killed ? child.signal : child.exit_code) = one.job.need_when_killed ? SIGKILL : 0;
    one.ended.push_back(child);
  }
  const auto is_dying_victim = [](const Running& one) { return one.is_oom_victim && !one.gone; };
  if (spare() == Bytes{} && growing > 0 && std::ranges::none_of(all_, is_dying_victim)) {
    kernel_had_to_choose = true;
  }
  now_ += span;
}

Snapshot SharedNode::snapshot(Running& one) const {
  Snapshot now{one.readers, now_, 0, !one.gone, std::exchange(one.outcome, {}), std::exchange(one.ended, {})};
  now.counts.read = [&one] {
    one.alarmed = false;
    return one.counts;
  };
  now.sample.read = [&one] {
    return Sample{.need = one.need,
                  .cache = Bytes{},
                  .peak = one.peak,
                  .faulted = one.peak,
                  .soft_hits = one.brake_hits};
  };
  now.ancestors.read = [this] { return ancestors(); };
  now.machine.read = [this] {
    return is_a_limit_ ? Machine{large_machine, large_machine} : Machine{size_, spare()};
  };
  now.cores.read = [this] { return cores; };
  now.borrowers.read = [this, &one] {
    std::vector<Borrower> borrowers;
    for (const Running& other : all_) {
      if (&other == &one || other.shown == LoanState::none || other.gone) continue;
      borrowers.push_back({other.cgroup, other.shown, other.job.plan.hard.value(), other.need});
    }
    return borrowers;
  };
  return now;
}

void SharedNode::apply(Running& one, const Decision& decision) {
  if (decision.limits.hard) one.outcome.hard = one.limits.hard = decision.limits.hard;
  if (decision.limits.brake) one.limits.brake = decision.limits.brake;
  if (decision.loan) one.shown = *decision.loan;
  one.job.warnings += static_cast<int>(decision.signals.size());
  if (!decision.kill || one.ending) return;
  one.is_oom_victim = decision.kill->by_oom_killer;
  Bytes coming = spare();
  for (const Running& other : all_) {
    coming += other.shown == LoanState::ending && other.ending ? other.need : Bytes{};
  }
  if (coming >= reserve_of(one.job.plan, size_)) ++needless_kills;
  one.ending = true;
  one.job.need_when_killed = one.need;
}

void SharedNode::attend(Running& one) {
  while (!one.state->done && now_ >= one.free_at && (now_ < one.job.launcher_stops_at || one.gone)) {
    const auto [when, or_on_alarm] = one.state->next_look;
    const bool alarm = or_on_alarm && one.alarmed;
    if (one.ended.empty() && !one.outcome.hard && now_ < when && !alarm) return;
    one.free_at = now_ + longest_delay * std::uniform_real_distribution<>()(dice_);
    Snapshot now = snapshot(one);
    now.main = main_pid;
    now.alarm = alarm;
    apply(one, decide(*one.state, now));
  }
}

void SharedNode::run() {
  for (Running& one : all_) {
    one.readers = {.is_being_killed = [&one](int /*pid*/) { return one.job.need_when_killed.has_value(); },
                   .sample_above = [this](std::size_t /*level*/) { return Sample{.need = size_ - spare()}; },
                   .own_cpu_time = [] { return Seconds{}; }};
    one.limits = choose_limits(one.job.plan, Enforcement::cgroup_v2, ancestors()).limits;
    one.state = std::make_unique<State>(
        one.job.plan, Evidence{.limits = {one.limits, Enforcement::cgroup_v2}, .cgroup = one.cgroup});
    decide(*one.state, snapshot(one));
  }
  while (!std::ranges::all_of(all_, [](const Running& one) { return one.state->done; })) {
    if (now_ > end + Seconds(60)) throw std::runtime_error("a run never ended");
    pass(Seconds(0.001));
    for (Running& one : all_) attend(one);
  }
  for (Running& one : all_) one.job.report = judge(one.job.plan, one.state->evidence);
}

}  // namespace cgleash
