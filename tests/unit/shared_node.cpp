#include "shared_node.hpp"

#include <csignal>
#include <stdexcept>
#include <utility>

#include "launcher/judge/judge.hpp"

namespace cgleash {
namespace {

constexpr double bytes_a_second = 10e9;  // That one core touches, or that an ending job gives back.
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
    ChildEnded child{{.is_main = true}};
    (one.job.need_when_killed ? child.signal : child.exit_code) = one.job.need_when_killed ? SIGKILL : 0;
    one.news.push_back({now_, child});
  }
  const auto is_dying_victim = [](const Running& one) { return one.is_oom_victim && !one.gone; };
  if (spare() == Bytes{} && growing > 0 && std::ranges::none_of(all_, is_dying_victim)) {
    kernel_had_to_choose = true;
  }
  now_ += span;
}

Observation SharedNode::read(Running& one, const Look& look) const {
  const Sample sample{.need = one.need,
                      .cache = Bytes{},
                      .peak = one.peak,
                      .faulted = one.peak,
                      .soft_hits = one.brake_hits,
                      .soft_limit_throttles = true};
  switch (look.what) {
    case Look::At::counters:
      return {
          now_,
          Counters{one.counts, std::exchange(one.alarmed, false), {one.job.need_when_killed.has_value()}}};
    case Look::At::usage: return {now_, Usage{.sample = sample, .ancestors = ancestors()}};
    case Look::At::processes: return {now_, Processes{}};
    case Look::At::activity: return {now_, Activity{}};
    case Look::At::leftovers: return {now_, Leftovers{!one.gone}};
    case Look::At::spare: break;
  }
  const Machine machine =
      is_a_limit_ ? Machine{large_machine, large_machine, cores} : Machine{size_, spare(), cores};
  Spare seen{.ancestors = ancestors(), .machine = machine, .sample = sample};
  if (!look.with_borrowers) return {now_, seen};
  auto& borrowers = seen.borrowers.emplace();
  for (const Running& other : all_) {
    if (&other == &one || other.shown == LoanState::none || other.gone) continue;
    borrowers.push_back({other.cgroup, other.shown, other.job.plan.hard.value(), other.need});
  }
  return {now_, seen};
}

void SharedNode::perform(Running& one, const Action& action) {
  if (const auto* set = std::get_if<SetLimits>(&action)) {
    if (set->changed.hard) one.limits.hard = set->changed.hard;
    if (set->changed.brake) one.limits.brake = set->changed.brake;
    one.news.push_back({now_, LimitsSet{one.limits.hard}});
  }
  if (const auto* loan = std::get_if<ShowLoan>(&action)) one.shown = loan->state;
  if (std::holds_alternative<WarnJob>(action)) ++one.job.warnings;
  const auto* kill = std::get_if<KillJob>(&action);
  if (kill == nullptr || one.ending) return;
  one.is_oom_victim = kill->by_oom_killer;
  Bytes coming = spare();
  for (const Running& other : all_) {
    coming += other.shown == LoanState::ending && other.ending ? other.need : Bytes{};
  }
  if (coming >= reserve_of(one.job.plan, size_)) ++needless_kills;
  one.ending = true;
  one.job.need_when_killed = one.need;
}

void SharedNode::attend(Running& one) {
  while (!one.watch->done() && now_ >= one.free_at && (now_ < one.job.launcher_stops_at || one.gone)) {
    const Look look = one.watch->next_look();
    if (one.news.empty() && now_ < look.when && !(look.or_on_alarm && one.alarmed)) return;
    const Observation seen = one.news.empty() ? read(one, look) : one.news.front();
    if (one.news.empty()) one.free_at = now_ + longest_delay * std::uniform_real_distribution<>()(dice_);
    if (!one.news.empty()) one.news.erase(one.news.begin());
    for (const Action& action : one.watch->step({now_, seen.what})) perform(one, action);
  }
}

void SharedNode::run() {
  for (Running& one : all_) {
    one.watch = std::make_unique<Watch>(one.job.plan, *one.evidence);
    one.limits = choose_limits(one.job.plan, Enforcement::cgroup_v2, ancestors()).limits;
    one.watch->enclose(Enforcement::cgroup_v2, one.cgroup, ancestors(), one.limits);
    one.watch->start({});
  }
  while (!std::ranges::all_of(all_, [](const Running& one) { return one.watch->done(); })) {
    if (now_ > end + Seconds(60)) throw std::runtime_error("a watch never ended");
    pass(Seconds(0.001));
    for (Running& one : all_) attend(one);
  }
  for (Running& one : all_) one.job.report = judge(one.job.plan, *one.evidence);
}

}  // namespace cgleash
