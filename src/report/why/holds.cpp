#include "report/why/holds.hpp"

#include <fmt/format.h>

#include <array>
#include <cmath>

#include "cgleash/report.hpp"
#include "cgleash/text.hpp"
#include "report/text/layout.hpp"
#include "report/why/job_ads.hpp"
#include "site/verdicts.hpp"

namespace cgleash::report {
namespace {

// Rounded up, as HTCondor rounds a request of 300.5.
std::optional<std::int64_t> number_of(const Ad& ad, std::string_view name, double unit = 1) {
  const double value = to_number(text_of(ad, name)).value_or(-1);
  const bool plausible = value >= 0 && value <= static_cast<double>(most_megabytes);
  if (!plausible) return std::nullopt;
  return static_cast<std::int64_t>(std::ceil(value / unit));
}

// A policy's reason is free text. Its code, if known, must at least be that of a policy.
bool is_memory_policy(std::string_view reason, std::optional<std::int64_t> code,
                      std::optional<std::int64_t> subcode) {
  // The job's policy and the system's, each true and undefined; the node's; and a lack of resources.
  constexpr std::array<std::int64_t, 6> policy_codes{3, 5, 26, 27, 21, Hold::out_of_resources};
  if (code && std::ranges::count(policy_codes, *code) == 0) return false;
  const std::string lower = lowercase(reason);
  // Our holds for memory have known wordings, so this one is for a job that could not start.
  if (lower.starts_with("cgleash: ")) return false;
  if (!code && lower.find("transfer") != std::string::npos) return false;
  return subcode == Hold::for_memory || lower.find("memory") != std::string::npos ||
         lower.find("residentsetsize") != std::string::npos || lower.find("imagesize") != std::string::npos;
}

// `name` is that of a reason, whose codes have names that start with it.
std::optional<HoldMessage> memory_message(const Ad& ad, const std::string& name) {
  const std::string text = text_of(ad, name);
  if (text.empty()) return std::nullopt;
  if (auto messages = find_hold_messages(text); !messages.empty()) return std::move(messages.front());
  constexpr int failed_to_start = 6;
  if (number_of(ad, name + "Code") == failed_to_start &&
      lowercase(text).find("cannot allocate memory") != std::string::npos) {
    return HoldMessage{.wording = HoldMessage::Wording::cannot_allocate};
  }
  // A person's own reason for a removal says nothing of the job.
  if (lowercase(text).starts_with("via condor_")) return std::nullopt;
  if (!is_memory_policy(text, number_of(ad, name + "Code"), number_of(ad, name + "SubCode"))) {
    return std::nullopt;
  }
  return HoldMessage{.wording = HoldMessage::Wording::other_expression};
}

MemoryHold with_attributes(HoldMessage message, std::string reason, const Ad& ad) {
  MemoryHold hold{.message = std::move(message),
                  .reason = std::move(reason),
                  .request = number_of(ad, "RequestMemory"),
                  .provisioned = number_of(ad, "MemoryProvisioned"),
                  .resident = number_of(ad, "ResidentSetSize_RAW", 1024),
                  .request_cpus = number_of(ad, "RequestCpus"),
                  .provisioned_cpus = number_of(ad, "CpusProvisioned"),
                  .measured = measured_in(ad)};
  if (hold.message.wording == HoldMessage::Wording::other_expression) {
    hold.policy = examine_policy(hold.reason, ad);
  }
  if (!hold.request) hold.request_expression = text_of(ad, "RequestMemory");
  if (hold.provisioned == 0) hold.provisioned.reset();
  if (const auto cluster = number_of(ad, "ClusterId")) {
    const auto process = number_of(ad, "ProcId");
    hold.job = process ? fmt::format("{}.{}", *cluster, *process) : std::to_string(*cluster);
  }
  if (hold.message.slot.empty()) hold.message.slot = text_of(ad, "LastRemoteHost");
  if (hold.message.slot.empty()) hold.message.slot = text_of(ad, "RemoteHost");
  return hold;
}

// False if the ad gives no reason at all.
bool add_hold(const Ad& ad, Holds& holds) {
  if (auto hold = memory_hold_in(ad)) {
    holds.memory.push_back(std::move(*hold));
    return true;
  }
  const std::string present = text_of(ad, "HoldReason");
  const std::string other = present.empty() ? text_of(ad, "LastHoldReason") : present;
  if (!other.empty()) holds.other_reasons.push_back(other);
  return !other.empty();
}

MemoryHold by_policy(std::string_view reason, const Ad& excerpt) {
  return with_attributes({.wording = HoldMessage::Wording::other_expression}, std::string(reason), excerpt);
}

// "The job attribute PeriodicHold expression '...' evaluated to TRUE", and its like for a site's macro.
void add_bare_expressions(std::string_view text, const Ad& excerpt, Holds& holds) {
  constexpr std::string_view opening = "expression '";
  constexpr std::string_view closing = "' evaluated to ";
  const std::string line = fold_blanks(text);
  const std::string lower = lowercase(line);
  for (std::size_t from = 0, end = 0; (end = lower.find(closing, from)) != std::string::npos;
       from = end + 1) {
    const auto start = std::string_view(lower).substr(from, end - from).rfind(opening);
    if (start == std::string_view::npos) continue;
    const auto after_result = std::min(line.find(' ', end + closing.size()), line.size());
    const auto reason = std::string_view(line).substr(from + start, after_result - from - start);
    if (is_memory_policy(reason, {}, {})) holds.memory.push_back(by_policy(reason, excerpt));
  }
}

// A site's own words, alone or in a row of "condor_q -hold": "3301.0 user 3/14 09:12 REASON".
void add_site_reasons(std::string_view text, const Ad& excerpt, Holds& holds) {
  while (!text.empty()) {
    std::string_view line = take_line(text).substr(0, 4000);
    const std::string lower = lowercase(line);
    if (lower.find("expression") != std::string::npos || !is_memory_policy(line, {}, {})) continue;
    const auto words = split(line);
    const bool is_row = words.size() > 4 && to_number(words[0]) && words[0].find('.') != std::string::npos &&
                        words[2].find('/') != std::string::npos && words[3].find(':') != std::string::npos;
    if (!is_row && lower.find("system_periodic_") == std::string::npos) continue;
    if (!find_hold_messages(line).empty()) continue;
    if (is_row) line = {words[4].begin(), line.end()};
    MemoryHold& hold = holds.memory.emplace_back(by_policy(fold_blanks(line), excerpt));
    if (is_row) hold.job = words[0];
  }
}

// A job's log and its ad both give one hold's message several times.
void drop_repeats(std::string_view text, std::vector<HoldMessage>& messages) {
  const std::string lower = lowercase(text);
  const auto has = [&](std::string_view words) { return lower.find(words) != std::string::npos; };
  if (!has("lastholdreason") && !has("vacatereason") && !has("job was held")) return;
  messages.erase(std::unique(messages.begin(), messages.end()), messages.end());
}

}  // namespace

std::optional<MemoryHold> memory_hold_in(const Ad& ad) {
  std::optional<MemoryHold> hold;
  // A job that was evicted to run again, and not held, has at most a VacateReason.
  for (const std::string name : {"HoldReason", "LastHoldReason", "RemoveReason", "VacateReason"}) {
    auto message = memory_message(ad, name);
    // A job is often removed because of its hold, which then tells more.
    const bool ran_again =
        name == "LastHoldReason" && ad.count("LastJobStatus") == 2 && memory_message(ad, "RemoveReason");
    if (!message || ran_again) continue;
    hold = with_attributes(std::move(*message), text_of(ad, name), ad);
    hold->removed = name == "RemoveReason";
    hold->past = name != "HoldReason";
    if (hold->past) hold->present_hold = text_of(ad, "HoldReason");
    break;
  }
  const auto ours = measured_in(ad);
  if (!ours || ended_itself(ours->verdict) || ours->verdict == Verdict::not_started ||
      ours->verdict == Verdict::lost) {
    return hold;
  }
  // Whatever the reason says, cgleash saw the kill.
  if (!hold) {
    hold = with_attributes({}, text_of(ad, "HoldReason"), ad);
    hold->past = hold->reason.empty();
  }
  hold->message.wording = HoldMessage::Wording::ours;
  return hold;
}

bool is_kernel_kill(const MemoryHold& hold) {
  using enum HoldMessage::Wording;
  const auto wording = hold.message.wording;
  return wording == cgroup || wording == docker || wording == no_figures || wording == before_start;
}

bool is_for_other_limit(const MemoryHold& hold) {
  const auto says = [&](std::string_view words) { return hold.reason.find(words) != std::string::npos; };
  const bool measured_so = hold.measured && met_other_limit(hold.measured->verdict);
  return hold.message.wording == HoldMessage::Wording::ours &&
         (measured_so ||
          std::ranges::any_of(std::array{"time limit of", "(--processes)", "its time or"}, says));
}

std::optional<Verdict> verdict_of(const MemoryHold& hold) {
  if (is_for_other_limit(hold)) return std::nullopt;
  using enum HoldMessage::Wording;
  const auto wording = hold.message.wording;
  if (wording == worker_node) return Verdict::outside_memory;
  if (wording == ours) {
    const auto says = [&](std::string_view words) { return hold.reason.find(words) != std::string::npos; };
    return says(" Try ") || says("than it asked for") || says("soft limit") ? Verdict::memory_limit
                                                                            : Verdict::outside_memory;
  }
  const bool for_memory = wording != cannot_allocate && hold.policy.subject == PolicyFinding::Subject::memory;
  return for_memory ? std::optional(Verdict::memory_limit) : std::nullopt;
}

std::optional<Megabytes> limit_of(const MemoryHold& hold) {
  if (hold.message.limit) return hold.message.limit;
  if (hold.message.wording != HoldMessage::Wording::other_expression) return hold.provisioned;
  return hold.policy.allowed ? std::optional(whole_mebibytes(*hold.policy.allowed)) : std::nullopt;
}

Holds find_holds(std::string_view text) {
  Holds holds;
  Ad excerpt;
  std::size_t excerpts = 0;
  find_job_ads(text, [&](const Ad& ad) {
    if (!add_hold(ad, holds) && ++excerpts == 1) excerpt = ad;
  });
  if (!holds.memory.empty()) return holds;

  // People often paste the message, and a few attributes under it.
  auto messages = find_hold_messages(text);
  drop_repeats(text, messages);
  if (excerpts != 1 || messages.size() > 1) excerpt = {};
  for (HoldMessage& message : messages) {
    holds.memory.push_back(with_attributes(std::move(message), "", excerpt));
  }
  if (!holds.other_reasons.empty()) return holds;
  if (!messages.empty()) excerpt = {};
  add_bare_expressions(text, excerpt, holds);
  // A whole ad has its policies, which are no reasons.
  if (excerpts <= 1 && !excerpt.expression("JobStatus")) add_site_reasons(text, excerpt, holds);
  return holds;
}

}  // namespace cgleash::report
