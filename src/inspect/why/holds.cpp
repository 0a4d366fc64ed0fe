#include "inspect/why/holds.hpp"

#include <fmt/format.h>

#include <cmath>

#include "base/text.hpp"
#include "inspect/why/job_ads.hpp"
#include "inspect/why/mail.hpp"
#include "model/report.hpp"

namespace cgleash::inspect {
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
  constexpr int job_policy = 3;
  constexpr int startd_held_job = 21;
  constexpr int system_policy = 26;
  if (code && code != job_policy && code != startd_held_job && code != system_policy &&
      code != out_of_resources) {
    return false;
  }
  const std::string lower = lowercase(reason);
  // Our holds for memory have known wordings, so this one is for a job that could not start.
  if (lower.starts_with("cgleash: ")) return false;
  if (!code && lower.find("transfer") != std::string::npos) return false;
  return subcode == memory_subcode || lower.find("memory") != std::string::npos ||
         lower.find("residentsetsize") != std::string::npos;
}

// `name` is that of a reason, whose codes have names that start with it.
std::optional<HoldMessage> memory_message(const Ad& ad, const std::string& name) {
  const std::string text = text_of(ad, name);
  if (text.empty()) return std::nullopt;
  if (auto messages = find_hold_messages(text); !messages.empty()) return std::move(messages.front());
  if (!is_memory_policy(text, number_of(ad, name + "Code"), number_of(ad, name + "SubCode"))) {
    return std::nullopt;
  }
  return HoldMessage{.wording = HoldMessage::Wording::other_expression};
}

MemoryHold with_attributes(HoldMessage message, const Ad& ad) {
  MemoryHold hold{.message = std::move(message),
                  .request = number_of(ad, "RequestMemory"),
                  .provisioned = number_of(ad, "MemoryProvisioned"),
                  .resident = number_of(ad, "ResidentSetSize_RAW", 1024),
                  .request_cpus = number_of(ad, "RequestCpus"),
                  .provisioned_cpus = number_of(ad, "CpusProvisioned")};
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
  // A job that was evicted to run again, and not held, has at most a VacateReason.
  const std::string present = text_of(ad, "HoldReason");
  for (const std::string name : {"HoldReason", "LastHoldReason", "VacateReason"}) {
    auto message = memory_message(ad, name);
    if (!message) continue;
    MemoryHold& hold = holds.memory.emplace_back(with_attributes(std::move(*message), ad));
    hold.reason = text_of(ad, name);
    hold.past = name != "HoldReason";
    if (hold.past) hold.present_hold = present;
    return true;
  }
  const std::string other = present.empty() ? text_of(ad, "LastHoldReason") : present;
  if (!other.empty()) holds.other_reasons.push_back(other);
  return !other.empty();
}

// "The job attribute PeriodicHold expression '...' evaluated to TRUE", and its like for a site's macro.
void add_bare_policies(std::string_view text, Holds& holds) {
  constexpr std::string_view opening = "expression '";
  constexpr std::string_view closing = "' evaluated to";
  const std::string line = fold_blanks(text);
  for (std::size_t from = 0, end = 0; (end = line.find(closing, from)) != std::string::npos; from = end + 1) {
    const auto stretch = std::string_view(line).substr(from, end + 1 - from);
    const auto start = stretch.rfind(opening);
    if (start == std::string_view::npos || !is_memory_policy(stretch.substr(start), {}, {})) continue;
    MemoryHold& hold = holds.memory.emplace_back();
    hold.message.wording = HoldMessage::Wording::other_expression;
    hold.reason = stretch.substr(start);
  }
}

}  // namespace

Holds find_holds(std::string_view pasted) {
  const std::string text = unquote_mail(pasted);
  Holds holds;
  Ad excerpt;
  std::size_t excerpts = 0;
  find_job_ads(text, [&](const Ad& ad) {
    if (!add_hold(ad, holds) && ++excerpts == 1) excerpt = ad;
  });
  if (!holds.memory.empty()) return holds;

  // People often paste the message, and a few attributes under it.
  auto messages = find_hold_messages(text);
  if (excerpts != 1 || messages.size() != 1) excerpt = {};
  for (HoldMessage& message : messages) holds.memory.push_back(with_attributes(std::move(message), excerpt));
  if (holds.other_reasons.empty()) add_bare_policies(text, holds);
  return holds;
}

}  // namespace cgleash::inspect
