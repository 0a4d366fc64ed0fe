// What is most worth doing about a fleet's memory.
#include <fmt/format.h>

#include <algorithm>
#include <tuple>

#include "report/summary/summary_output.hpp"
#include "report/text/layout.hpp"

namespace cgleash::report {
namespace {

constexpr std::size_t most_recommended = 3;
constexpr double weight_of_a_kill = 10;     // It also costs a wait, a second run and somebody's time.
constexpr double worth_of_a_repeat = 0.25;  // So that one kind of fault does not hide the others.
constexpr double least_share_unused = 0.3;  // The advice itself leaves up to this much spare.

enum class Fault { host, kills, waste };

struct Candidate {
  Fault fault;
  double gib_hours = 0;
  std::size_t jobs = 0;
  Recommendation recommendation;
};

// Only the jobs of a command or a label can share one request.
bool shares_request(GroupBy by) { return by == GroupBy::command || by == GroupBy::label; }

std::optional<Bytes> request_for_all(const Summary& summary, const Group& group) {
  return shares_request(summary.by) ? group.request : std::nullopt;
}

std::string whose(const Summary& summary, const Group& group) {
  if (group.name.empty()) return fmt::format("the jobs with no {}", name(summary.by));
  return shares_request(summary.by) ? group_text(group.name, 100)
                                    : fmt::format("{} {}", name(summary.by), group_text(group.name, 100));
}

std::string and_lost(std::optional<double> gib_hours) {
  return gib_hours > 0 ? fmt::format(", at a cost of {}", usage_text(gib_hours)) : "";
}

// What the jobs would have reserved less, had they all made this request.
double saved_by(const Group& group, Bytes request) {
  double saved = 0;
  for (const Sample& sample : group.samples) {
    if (sample.requested == Bytes{}) continue;
    saved += static_cast<double>((sample.requested - request).count) / 0x1p30 * sample.node_hours;
  }
  return saved;
}

Candidate about_host(const HostRecord& host, bool is_certain) {
  const std::size_t kills = is_certain ? host.outside_kills : host.unchecked_kills;
  const std::string count = fmt::format("{} of its {}", with_commas(kills), count_of(host.jobs, "job"));
  return {Fault::host,
          host.lost_gib_hours.value_or(0),
          kills,
          {"Check the host " + clip(host.name, 60),
           is_certain
               ? fmt::format("It killed {} through no fault of theirs{}. Larger requests will not help.",
                             count, and_lost(host.lost_gib_hours))
               : fmt::format(
                     "{} were killed, far more than on other hosts{}. Its kernel log shows by which limit.",
                     count, and_lost(host.lost_gib_hours))}};
}

std::optional<Candidate> about_kills(const Summary& summary, const Group& group) {
  const std::size_t kills = group.own_kills - group.doubtful_kills + group.earlier_kills;
  const std::string jobs = count_of(group.jobs, "job");
  if (kills == 0) {
    if (group.outside_kills != 0 && group.killing_hosts.empty()) {
      return Candidate{
          Fault::kills,
          group.killed_gib_hours.value_or(0),
          group.outside_kills,
          {"Find what ran out under " + whose(summary, group),
           fmt::format(
               "A machine, or a limit above their own, killed {} of {}{}. Larger requests will not help.",
               with_commas(group.outside_kills), jobs, and_lost(group.killed_gib_hours))}};
    }
    if (group.unexplained_kills == 0) return std::nullopt;
    return Candidate{Fault::kills,
                     0,
                     group.unexplained_kills,
                     {"Find out what kills " + whose(summary, group),
                      fmt::format("{} of {} died by SIGKILL, which is often for memory.",
                                  with_commas(group.unexplained_kills), jobs)}};
  }
  std::string what = "Raise the requests of " + whose(summary, group);
  if (const auto request = request_for_all(summary, group)) {
    // A larger request for all may reserve more than the kills cost.
    const bool retry = -saved_by(group, *request) > weight_of_a_kill * group.killed_gib_hours.value_or(0);
    what = retry ? fmt::format("Retry the killed jobs of {} with {}", whose(summary, group),
                               request_text(request))
                 : fmt::format("Ask for {} for {}", request_text(request), whose(summary, group));
  }
  // Its other kills are the host's matter.
  const double own_share = static_cast<double>(kills) / group.kills();
  const bool is_bound = !group.highest || is_lower_bound(group.highest->is);
  return Candidate{
      Fault::kills,
      group.killed_gib_hours.value_or(0) * own_share,
      kills,
      {what, fmt::format("Its {} had {} for memory{}.{}", jobs, count_of(group.kills(), "kill"),
                         and_lost(group.killed_gib_hours),
                         is_bound ? " A killed job's need is unknown, so it may take more." : "")}};
}

std::optional<Candidate> about_waste(const Summary& summary, const Group& group) {
  const double unused = group.unused_gib_hours.value_or(0);
  const double reserved = group.reserved_gib_hours.value_or(0);
  if (unused <= least_share_unused * reserved) return std::nullopt;
  const std::string facts =
      fmt::format("Its {} left {} unused, {} of what was reserved.", count_of(group.jobs, "job"),
                  usage_text(unused), percent_text(unused / reserved));
  const auto request = request_for_all(summary, group);
  const double saved = request ? saved_by(group, *request) : 0;
  if (request && saved >= unused / 4) {
    return Candidate{Fault::waste,
                     saved,
                     group.jobs,
                     {fmt::format("Ask for {} for {}", request_text(request), whose(summary, group)),
                      fmt::format("{} That request holds the newest runs, and would have freed {}.", facts,
                                  usage_text(saved))}};
  }
  // Sizing each job takes more work, and frees only a part.
  return Candidate{
      Fault::waste,
      unused / 2,
      group.jobs,
      {fmt::format("{} {}", request ? "Size each job of" : "Review the requests of", whose(summary, group)),
       fmt::format("{} The median need is {}, and the highest {}.", facts, need_text(group.median),
                   need_text(group.highest))}};
}

}  // namespace

std::vector<Recommendation> most_worth_doing(const Summary& summary) {
  std::array<double, 3> weights{weight_of_a_kill, weight_of_a_kill, 1};
  const auto worth = [&](const Candidate& one) {
    const double weight = weights.at(static_cast<std::size_t>(one.fault));
    // The worst host comes first: it kills anybody's job, and no user can mend it.
    return std::tuple(one.fault == Fault::host && weight == weight_of_a_kill, one.gib_hours * weight,
                      one.jobs);
  };
  const auto before = [&](const Candidate& a, const Candidate& b) { return worth(a) > worth(b); };

  std::array<std::vector<Candidate>, 3> best;  // For each fault.
  const auto offer = [&](std::optional<Candidate> candidate) {
    if (!candidate) return;
    auto& kept = best.at(static_cast<std::size_t>(candidate->fault));
    const auto place = std::upper_bound(kept.begin(), kept.end(), *candidate, before);
    kept.insert(place, std::move(*candidate));
    if (kept.size() > 2 * most_recommended) kept.pop_back();
  };
  for (const HostRecord& host : summary.killing_hosts) offer(about_host(host, true));
  for (const HostRecord& host : summary.suspect_hosts) offer(about_host(host, false));
  for (const Group& group : summary.groups) {
    offer(about_kills(summary, group));
    offer(about_waste(summary, group));
  }

  std::vector<Candidate> remaining;
  for (const auto& kept : best) remaining.insert(remaining.end(), kept.begin(), kept.end());
  std::vector<Recommendation> chosen;
  while (chosen.size() < most_recommended && !remaining.empty()) {
    const Candidate next = *std::min_element(remaining.begin(), remaining.end(), before);
    chosen.push_back(next.recommendation);
    weights.at(static_cast<std::size_t>(next.fault)) *= worth_of_a_repeat;
    std::erase_if(remaining,
                  [&](const Candidate& one) { return one.recommendation.what == next.recommendation.what; });
  }
  return chosen;
}

}  // namespace cgleash::report
