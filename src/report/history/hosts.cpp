#include "report/history/hosts.hpp"

#include <algorithm>
#include <cmath>
#include <tuple>

#include "site/verdicts.hpp"

namespace cgleash::report {
namespace {

constexpr std::size_t least_kills = 3;     // One or two may be bad luck.
constexpr double high_rate = 0.1;          // Too high, whatever the other hosts do.
constexpr double times_the_others = 5;     // Less may come from the jobs that a host is given.
constexpr double noticeable_rate = 0.01;   // Below this and ...
constexpr double noticeable_kills = 20;    // ... this, nobody would take a host out of service.
constexpr double false_alarms = 0.05;      // The chance that some host of a healthy fleet is listed.
constexpr std::size_t least_commands = 3;  // Kills of fewer may be one array that asked too little.

// Chernoff's bound on the chance of so many events, where fewer are expected.
double chance_of(double events, double expected) {
  return expected == 0 ? 0 : std::exp(events - expected + events * std::log(expected / events));
}

std::vector<HostRecord> worst_first(const auto& hosts, std::size_t HostRecord::*kills, auto is_listed) {
  std::vector<HostRecord> found;
  for (const auto& [name, host] : hosts) {
    if (is_listed(host)) found.push_back(host);
  }
  std::ranges::sort(found, [&](const HostRecord& a, const HostRecord& b) {
    return std::tie(b.*kills, a.name) < std::tie(a.*kills, b.name);
  });
  return found;
}

}  // namespace

void HostTally::add(const JobRun& run, std::uint32_t group) {
  if (run.host.empty() || run.nodes > 1) return;
  const bool outside = killed_from_outside(run.verdict) && !run.met_users_limit;
  const bool unchecked = !outside && may_be_hosts_fault(run);
  HostRecord& host = hosts_[run.host];
  if (host.jobs == 0) host.name = run.host;
  for (HostRecord* record : {&host, &all_}) {
    ++record->jobs;
    record->outside_kills += outside ? 1 : 0;
    record->unchecked_kills += unchecked ? 1 : 0;
  }
  if (outside) host.groups_hit.insert(group);
  if (unchecked && host.commands_hit.size() < least_commands) host.commands_hit.insert(run.command);
  if (const auto lost = outside || unchecked ? run.gib_hours(run.held()) : std::nullopt) {
    host.lost_gib_hours = host.lost_gib_hours.value_or(0) + *lost;
  }
}

bool HostTally::stands_out(const HostRecord& host, std::size_t HostRecord::*kills) const {
  if (host.*kills < least_kills || host.jobs == all_.jobs) return false;
  const auto own = static_cast<double>(host.*kills);
  const auto jobs = static_cast<double>(host.jobs);
  const double expected =
      jobs * static_cast<double>(all_.*kills - host.*kills) / static_cast<double>(all_.jobs - host.jobs);
  return (own >= noticeable_rate * jobs || own >= noticeable_kills) && own >= times_the_others * expected &&
         chance_of(own, expected) * static_cast<double>(hosts_.size()) <= false_alarms;
}

bool HostTally::keeps_killing(const HostRecord& host) const {
  const bool high = static_cast<double>(host.outside_kills) / static_cast<double>(host.jobs) >= high_rate;
  return (high && host.outside_kills >= least_kills) || stands_out(host, &HostRecord::outside_kills);
}

std::vector<HostRecord> HostTally::killing() const {
  return worst_first(hosts_, &HostRecord::outside_kills, [&](auto& host) { return keeps_killing(host); });
}

std::vector<HostRecord> HostTally::suspect() const {
  return worst_first(hosts_, &HostRecord::unchecked_kills, [&](const HostRecord& host) {
    const bool varied = host.commands_hit.size() >= least_commands;
    return varied && stands_out(host, &HostRecord::unchecked_kills) && !keeps_killing(host);
  });
}

}  // namespace cgleash::report
