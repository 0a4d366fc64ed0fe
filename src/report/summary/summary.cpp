#include "report/summary/summary.hpp"

#include <algorithm>
#include <tuple>
#include <utility>

#include "report/advise/choice.hpp"
#include "site/verdicts.hpp"

namespace cgleash::report {
namespace {

// A group's request is what advise gives the largest of its labels.
void advise_on(Group& group, const Record& record) {
  const Choice choice = choose_requests(record, {}, Policy::careful);
  group.is_blind = group.is_blind || choice.is_blind;
  if (choice.has_advice()) group.request = std::max(group.request.value_or(Bytes{}), choice.request(1));
}

void learn(Group& group, const std::string& label, const Lesson& lesson) {
  constexpr std::size_t most_labels = 100;  // With more, nearly every job has a name of its own.
  if (group.records.size() < most_labels || group.records.contains(label)) {
    return group.records[label].add(lesson);
  }
  Record alone;
  alone.add(lesson);
  advise_on(group, alone);
}

bool killed_at_own_limit(Verdict verdict) {
  return asked_too_little(verdict) || verdict == Verdict::inner_limit;
}

void add_to(std::optional<double>& sum, std::optional<double> figure) {
  if (figure) sum = sum.value_or(0) + *figure;
}

void add_run(Totals& totals, const JobRun& run) {
  ++totals.jobs;
  ++totals.verdicts.at(static_cast<std::size_t>(run.verdict));
  const bool own = killed_at_own_limit(run.verdict);
  const bool outside = killed_from_outside(run.verdict);
  totals.own_kills += own ? 1 : 0;
  totals.outside_kills += outside ? 1 : 0;
  totals.unexplained_kills += run.unexplained_kill && !own && !outside ? 1 : 0;
  totals.earlier_kills += static_cast<std::uint32_t>(run.earlier_kills);
  if (own || outside) add_to(totals.killed_gib_hours, run.gib_hours(run.held()));
  add_to(totals.killed_gib_hours, run.earlier_gib_hours);

  if (!run.wall) return;
  add_to(totals.wall_hours, run.wall->count() / 3600);
  if (run.cpu) {
    totals.cpu_used += run.cpu->count();
    totals.cpu_reserved += run.wall->count() * std::max(run.cpus.value_or(1), 1.0);
  }
  if (!run.tells_of_need() || !run.requested) return;
  const Need need = run.need.value_or(Need{});
  if (need.is == NeedIs::at_least) return;
  const Bytes unused =
      need.is == NeedIs::more_than ? Bytes{} : std::max(*run.requested - need.bytes, Bytes{});
  add_to(totals.unused_gib_hours, run.gib_hours(unused));
  add_to(totals.reserved_gib_hours, run.gib_hours(run.requested));
}

void finish_needs(Group& group) {
  std::erase_if(group.samples, [](const Sample& sample) { return sample.is_doubtful; });
  // A failed run says something only if it needed more than all those that got further.
  std::optional<Bytes> highest;
  for (const Sample& sample : group.samples) {
    if (!sample.failed_early) highest = std::max(highest, std::optional(sample.need));
  }
  std::erase_if(group.samples,
                [&](const Sample& sample) { return sample.failed_early && sample.need <= highest; });

  std::vector<Need> needs;
  needs.reserve(group.samples.size());
  for (const Sample& sample : group.samples) needs.push_back({sample.need, sample.need_is});
  group.median = percentile(needs, 50);
  group.p95 = percentile(needs, 95);
  group.highest = percentile(std::move(needs), 100);
  for (const auto& [label, record] : std::exchange(group.records, {})) advise_on(group, record);
  if (group.is_blind) group.request.reset();
}

}  // namespace

void cut_to_worst(std::vector<const Group*>& groups, std::size_t by_waste, std::size_t by_kills) {
  if (groups.size() <= by_waste) return;
  std::stable_sort(groups.begin() + static_cast<std::ptrdiff_t>(by_waste), groups.end(),
                   [](const Group* a, const Group* b) { return a->kills() > b->kills(); });
  groups.resize(std::min(groups.size(), by_waste + by_kills));
}

std::optional<Need> percentile(std::vector<Need> needs, std::size_t percent) {
  if (needs.empty()) return std::nullopt;
  const std::size_t rank = std::max<std::size_t>((needs.size() * percent + 99) / 100, 1);
  const auto ranked = needs.begin() + static_cast<std::ptrdiff_t>(rank - 1);
  std::nth_element(needs.begin(), ranked, needs.end(),
                   [](Need a, Need b) { return std::tie(a.bytes, a.is) < std::tie(b.bytes, b.is); });
  const Need found = *ranked;
  if (is_lower_bound(found.is)) return found;
  const auto surely_within = std::count_if(needs.begin(), needs.end(), [&](Need need) {
    return !is_lower_bound(need.is) && need.bytes <= found.bytes;
  });
  return static_cast<std::size_t>(surely_within) >= rank ? found : Need{found.bytes, NeedIs::at_least};
}

std::uint32_t Tally::place_of(const JobRun& run) {
  constexpr std::array keys{&JobRun::command, &JobRun::user,   &JobRun::host,
                            &JobRun::label,   &JobRun::folder, &JobRun::group};
  const std::string& key = run.*keys.at(static_cast<std::size_t>(summary_.by));
  if (const auto found = places_.find(key); found != places_.end()) return found->second;
  Group& group = summary_.groups.emplace_back();
  group.name = key;
  return places_[group.name] = static_cast<std::uint32_t>(summary_.groups.size() - 1);
}

void Tally::add_to_calendar(const JobRun& run, Moment end) {
  summary_.first_end = std::min(summary_.first_end.value_or(end), end);
  summary_.last_end = std::max(summary_.last_end.value_or(end), end);
  const bool own = killed_at_own_limit(run.verdict);
  const bool outside = killed_from_outside(run.verdict);
  if (!own && !outside && !run.unexplained_kill) return;
  KillCounts& counts = summary_.kills_by_hour[static_cast<std::int64_t>(end.count() / 3600)];
  ++(own ? counts.own : outside ? counts.outside : counts.unexplained);
}

void Tally::add(const JobRun& run) {
  const auto end = run.end();
  if (since_ && !end) ++summary_.undated;
  if (since_ && end < since_) return;
  if (end) add_to_calendar(run, *end);

  const std::uint32_t place = place_of(run);
  Group& group = summary_.groups[place];
  add_run(group, run);
  add_run(summary_.all, run);
  summary_.by_scheduler += run.by_scheduler ? 1 : 0;
  summary_.unmeasured += ended_itself(run.verdict) && !run.need ? 1U : 0U;
  hosts_.add(run, place);
  if (run.wall) wall_times_.emplace_back(place, static_cast<float>(run.wall->count()));
  const auto lesson = lesson_of(run);
  if (!lesson) return;
  // A death by SIGKILL has a note of its own.
  if (lesson->has_gap && !run.unexplained_kill) {
    constexpr std::size_t most_gaps = 5;
    ++summary_.jobs_with_gaps;
    if (summary_.gaps.size() < most_gaps) summary_.gaps.insert(run.gap);
  }
  if (may_be_hosts_fault(run)) {
    const bool is_blamed = run.need && asked_too_little(run.verdict);
    unchecked_kills_[run.host].push_back(
        {place, is_blamed ? std::optional(group.samples.size()) : std::nullopt, label_of(run), *lesson});
  } else {
    learn(group, label_of(run), *lesson);
  }
  if (!run.need || !run.tells_of_need()) return;
  if (!run.by_scheduler && run.need->bytes >= group.highest_watched) {
    std::tie(group.highest_watched, group.peak_step, group.peak_step_share) =
        std::tie(run.need->bytes, run.peak_step, run.peak_step_share);
  }
  group.samples.push_back({.need = run.need->bytes,
                           .requested = run.requested.value_or(Bytes{}),
                           .input_bytes = static_cast<float>(run.input.value_or(Bytes{}).count),
                           .node_hours = static_cast<float>(run.gib_hours(mebibytes(1024)).value_or(0)),
                           .need_is = run.need->is,
                           .failed_early = lesson->covers == Covers::until_failure});
}

// One sick host would otherwise raise the advice for every kind of job.
void Tally::doubt_kills_on_suspect_hosts() {
  for (const HostRecord& host : summary_.suspect_hosts) {
    for (const UncheckedKill& kill : std::exchange(unchecked_kills_[host.name], {})) {
      if (!kill.sample) continue;
      summary_.groups[kill.place].samples[*kill.sample].is_doubtful = true;
      ++summary_.groups[kill.place].doubtful_kills;
    }
  }
  for (const auto& [host, kills] : unchecked_kills_) {
    for (const UncheckedKill& kill : kills) learn(summary_.groups[kill.place], kill.label, kill.lesson);
  }
}

Summary Tally::finish() && {
  summary_.killing_hosts = hosts_.killing();
  summary_.suspect_hosts = hosts_.suspect();
  doubt_kills_on_suspect_hosts();
  places_ = {};
  auto& groups = summary_.groups;
  for (Group& group : groups) finish_needs(group);

  std::sort(wall_times_.begin(), wall_times_.end());
  for (auto first = wall_times_.begin(); first != wall_times_.end();) {
    const auto end =
        std::find_if(first, wall_times_.end(), [&](auto one) { return one.first != first->first; });
    // Rounded to the milliseconds of a report, which a float cannot hold exactly.
    const Seconds median(first[(end - first - 1) / 2].second);
    groups[first->first].median_wall = std::chrono::round<std::chrono::milliseconds>(median);
    first = end;
  }

  for (const HostRecord& host : summary_.killing_hosts) {
    for (const std::uint32_t place : host.groups_hit) groups[place].killing_hosts.push_back(host.name);
  }
  for (Group& group : groups) std::sort(group.killing_hosts.begin(), group.killing_hosts.end());
  std::sort(groups.begin(), groups.end(), [](const Group& a, const Group& b) {
    return std::tie(b.unused_gib_hours, b.jobs, a.name) < std::tie(a.unused_gib_hours, a.jobs, b.name);
  });
  return std::move(summary_);
}

}  // namespace cgleash::report
