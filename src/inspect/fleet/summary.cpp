#include "inspect/fleet/summary.hpp"

#include <algorithm>
#include <tuple>

#include "base/text.hpp"
#include "judge/advice.hpp"

namespace cgleash::inspect {
namespace {

std::string base_name(std::string_view path) { return std::string(path.substr(path.rfind('/') + 1)); }

bool is_interpreter(std::string_view program) {
  const auto unversioned = program.substr(0, program.find_last_not_of("0123456789.") + 1);
  return has_word("sh bash dash ksh zsh csh tcsh python pypy perl ruby node java julia Rscript", unversioned);
}

// A job that was killed from outside, or has not ended, stopped at a point that says nothing of its need.
bool tells_of_need(Verdict verdict) { return ended_itself(verdict) || asked_too_little(verdict); }

// The launcher's own advice knows more than the figures, but in older reports it may be unsafe.
Bytes request_for(const Report& report, Need need) {
  const auto advice = report.memory.need_is ? report.advice : advise(report);
  const Bytes fitting = request_for_need(need.bytes, report.memory.mapped.value_or(Bytes{}));
  if (!advice) return std::max(fitting, report.limits.requested.value_or(Bytes{}));
  return need.is == Need::Is::more_than ? advice->request : std::max(advice->request, fitting);
}

// It failed for some other reason, and may have got no further than its first line.
bool failed_early(const Report& report, Bytes request) {
  return !is_news(report) && report.job.exit_code != 0 &&
         request <= report.limits.requested.value_or(unlimited);
}

std::optional<double> unused_gib_hours(const Report& report, Need need) {
  if (!report.limits.requested || !report.job.wall || need.is == Need::Is::at_least) return std::nullopt;
  if (need.is == Need::Is::more_than) return 0;
  const Bytes unused = std::max(*report.limits.requested - need.bytes, Bytes{});
  return static_cast<double>(unused.count) / 0x1p30 * report.job.wall->count() / 3600;
}

// One or two kills may be bad luck, and so may a rate that every host shares, unless it is high.
bool keeps_killing(const HostRecord& host, const HostRecord& all) {
  const bool high = 10 * host.outside_kills >= host.jobs;
  const bool unusual =
      host.outside_kills * (all.jobs - host.jobs) >= 5 * (all.outside_kills - host.outside_kills) * host.jobs;
  return host.outside_kills >= 3 && (high || unusual);
}

std::vector<HostRecord> killing_hosts(const std::map<std::string, HostRecord>& hosts) {
  HostRecord all;
  for (const auto& [name, host] : hosts) {
    all.jobs += host.jobs;
    all.outside_kills += host.outside_kills;
  }
  std::vector<HostRecord> killing;
  for (const auto& [name, host] : hosts) {
    if (keeps_killing(host, all)) killing.push_back({name, host.jobs, host.outside_kills});
  }
  std::sort(killing.begin(), killing.end(), [](const HostRecord& a, const HostRecord& b) {
    return std::tie(b.outside_kills, a.name) < std::tie(a.outside_kills, b.name);
  });
  return killing;
}

}  // namespace

std::optional<std::string> command_name(const std::vector<std::string>& command) {
  if (command.empty()) return std::nullopt;
  const std::string program = base_name(command.front());
  if (!is_interpreter(program)) return program;
  const auto script = std::find_if(command.begin() + 1, command.end(),
                                   [](const std::string& word) { return !word.starts_with('-'); });
  if (script == command.end()) return program;
  // Not the code after -c or -e, nor the value of some other option.
  const bool is_name = script->find_first_of("./") != std::string::npos || *(script - 1) == "-m" ||
                       script == command.begin() + 1;
  const bool is_code =
      script->find_first_of(" \t\n;()$=") != std::string::npos && script != command.begin() + 1;
  return is_name && !is_code ? program + " " + base_name(*script) : program;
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
  return static_cast<std::size_t>(surely_within) >= rank ? found : Need{found.bytes, Need::Is::at_least};
}

void Tally::add(const Report& report) {
  const JobFacts& job = report.job;
  OpenGroup& open = groups_[by_ == GroupBy::command ? command_name(job.command)
                            : by_ == GroupBy::user  ? job.user
                                                    : job.host];
  Group& group = open.group;
  ++group.jobs;
  ++group.verdicts.at(static_cast<std::size_t>(report.verdict));

  if (job.host) {
    HostRecord& host = hosts_[*job.host];
    ++host.jobs;
    if (killed_from_outside(report.verdict)) {
      ++host.outside_kills;
      open.killed_on.insert(*job.host);
    }
  }

  const auto need = need_of(report);
  if (!need || !tells_of_need(report.verdict)) return;
  const Bytes request = request_for(report, *need);
  if (failed_early(report, request)) {
    open.failed.emplace_back(*need, request);
    return;
  }
  open.add(*need, request);
  if (const auto unused = unused_gib_hours(report, *need)) {
    group.unused_gib_hours = group.unused_gib_hours.value_or(0) + *unused;
  }
}

Summary Tally::finish() && {
  Summary summary{.by = by_, .killing_hosts = killing_hosts(hosts_)};
  std::set<std::string_view> killing;
  for (const HostRecord& host : summary.killing_hosts) killing.insert(host.name);

  summary.groups.reserve(groups_.size());
  for (auto& [name, open] : groups_) {
    // A failed run says something only if it needed more than all those that got further.
    const auto highest = percentile(open.needs, 100);
    for (const auto& [need, request] : open.failed) {
      if (!highest || need.bytes > highest->bytes) open.add(need, request);
    }
    Group& group = summary.groups.emplace_back(std::move(open.group));
    group.name = name;
    group.median = percentile(open.needs, 50);
    group.p95 = percentile(open.needs, 95);
    group.highest = percentile(open.needs, 100);
    for (const std::string& host : open.killed_on) {
      if (killing.contains(host)) group.killing_hosts.push_back(host);
    }
    summary.jobs += group.jobs;
  }
  groups_.clear();
  std::sort(summary.groups.begin(), summary.groups.end(), [](const Group& a, const Group& b) {
    return std::tie(b.unused_gib_hours, b.jobs, a.name) < std::tie(a.unused_gib_hours, a.jobs, b.name);
  });
  return summary;
}

}  // namespace cgleash::inspect
