// A summary as metrics.
#include <fmt/format.h>

#include <algorithm>
#include <set>
#include <utility>

#include "cgleash/text.hpp"
#include "report/summary/summary_output.hpp"
#include "report/text/metrics.hpp"

namespace cgleash::report {
namespace {

constexpr std::size_t most_wasteful = 40;
constexpr std::size_t most_killed = 10;  // Beside those.
constexpr std::size_t most_hosts = 50;

std::optional<double> byte_seconds(std::optional<double> gib_hours) {
  return gib_hours ? std::optional(*gib_hours * 0x1p30 * 3600) : std::nullopt;
}

using Labelled = std::vector<std::pair<std::string, const Group*>>;

// Two long names may be cut to the same, and one series twice would spoil the whole file.
Labelled chosen_groups(const Summary& summary) {
  std::vector<const Group*> groups;
  for (const Group& group : summary.groups) {
    if (groups.size() < most_wasteful || group.kills() != 0) groups.push_back(&group);
  }
  cut_to_worst(groups, most_wasteful, most_killed);
  std::set<std::string> seen;
  Labelled chosen;
  for (const Group* group : groups) {
    std::string labels = label_pair(name(summary.by), group->name);
    if (seen.insert(labels).second) chosen.emplace_back(std::move(labels), group);
  }
  return chosen;
}

void add_totals(Metrics& metrics, const std::string& prefix, const auto& all) {
  const auto joined = [](const std::string& labels, const std::string& more) {
    return labels + (labels.empty() ? "" : ",") + more;
  };
  const auto each = [&](const char* name, std::string_view help, auto figure) {
    metrics.begin(prefix + name, help);
    for (const auto& [labels, totals] : all) metrics.add(labels, figure(*totals));
  };
  metrics.begin(prefix + "jobs", "Jobs by why they ended.");
  for (const auto& [labels, totals] : all) {
    for (std::size_t i = 0; i < verdict_names.size(); ++i) {
      if (totals->verdicts.at(i) == 0 && !labels.empty()) continue;
      metrics.add(joined(labels, label_pair("verdict", verdict_names.at(i))), totals->verdicts.at(i));
    }
  }
  each("kills", "Runs that memory ended.", [](const Totals& one) { return one.kills(); });
  each("reserved_byte_seconds", "Request times run time, of the jobs whose need is known.",
       [](const Totals& one) { return byte_seconds(one.reserved_gib_hours); });
  each("unused_byte_seconds", "Request minus need, times run time.",
       [](const Totals& one) { return byte_seconds(one.unused_gib_hours); });
  each("lost_byte_seconds", "Request times run time, of the runs that memory ended.",
       [](const Totals& one) { return byte_seconds(one.lost_gib_hours()); });
  each("cpu_efficiency_ratio", "Processor time over run time and requested processors.",
       [](const Totals& one) { return one.cpu_efficiency(); });
}

void add_needs(Metrics& metrics, const Labelled& chosen) {
  metrics.begin("group_need_bytes",
                "The need by rank, and whether the figure is exact, sampled or a lower bound.");
  for (const auto& [labels, group] : chosen) {
    for (const auto& [rank, need] :
         {std::pair("median", group->median), {"p95", group->p95}, {"highest", group->highest}}) {
      if (!need) continue;
      metrics.add(fmt::format("{},rank=\"{}\",is=\"{}\"", labels, rank, name(need->is)),
                  static_cast<double>(need->bytes.count));
    }
  }
  metrics.begin("group_advised_request_bytes", "The request that advise gives the largest label.");
  for (const auto& [labels, group] : chosen) {
    if (group->request) metrics.add(labels, static_cast<double>(group->request->count));
  }
}

void add_hosts(Metrics& metrics, const std::string& prefix, std::string_view help,
               const std::vector<HostRecord>& hosts, std::size_t HostRecord::*kills) {
  std::map<std::string, const HostRecord*> chosen;
  for (std::size_t i = 0; i < std::min(hosts.size(), most_hosts); ++i) {
    chosen.emplace(label_pair("host", hosts[i].name), &hosts[i]);
  }
  metrics.begin(prefix + "s", help);
  metrics.add("", static_cast<double>(hosts.size()));
  metrics.begin(prefix + "_kills", "The kills that the host is listed for.");
  for (const auto& [labels, host] : chosen) metrics.add(labels, static_cast<double>(host->*kills));
  metrics.begin(prefix + "_jobs", "All the jobs of the listed host.");
  for (const auto& [labels, host] : chosen) metrics.add(labels, static_cast<double>(host->jobs));
}

}  // namespace

std::string summary_prometheus(const Summary& summary) {
  Metrics metrics;
  add_totals(metrics, "", std::array{std::pair(std::string(), &summary.all)});

  const Labelled chosen = chosen_groups(summary);
  add_totals(metrics, "group_", chosen);
  add_needs(metrics, chosen);
  metrics.begin("groups_left_out", "Groups that have no series of their own.");
  metrics.add("", static_cast<double>(summary.groups.size() - chosen.size()));

  add_hosts(metrics, "killing_host", "Hosts that keep killing jobs from outside.", summary.killing_hosts,
            &HostRecord::outside_kills);
  add_hosts(metrics, "suspect_host", "Hosts where a scheduler records unusually many kills.",
            summary.suspect_hosts, &HostRecord::unchecked_kills);
  return std::move(metrics).text();
}

}  // namespace cgleash::report
