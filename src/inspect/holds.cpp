#include "cgleash/inspect/holds.hpp"

#include <fmt/core.h>

#include <cmath>

#include "cgleash/inspect/job_ads.hpp"
#include "cgleash/inspect/mail.hpp"
#include "cgleash/report/report.hpp"
#include "cgleash/sys/text.hpp"

namespace cgleash::inspect {
namespace {

std::string text_of(const JobAd& ad, const std::string& name) {
  const auto found = ad.find(name);
  return found == ad.end() ? "" : found->second;
}

// Rounded up, as HTCondor rounds a request of 300.5.
std::optional<std::int64_t> number_of(const JobAd& ad, const std::string& name, double unit = 1) {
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
  if (!code && lower.find("transfer") != std::string::npos) return false;
  return subcode == memory_subcode || lower.find("memory") != std::string::npos ||
         lower.find("residentsetsize") != std::string::npos;
}

std::optional<HoldMessage> memory_message(const JobAd& ad, const std::string& attribute) {
  const std::string reason = text_of(ad, attribute);
  if (reason.empty()) return std::nullopt;
  if (auto messages = find_hold_messages(reason); !messages.empty()) return std::move(messages.front());
  if (!is_memory_policy(reason, number_of(ad, attribute + "code"), number_of(ad, attribute + "subcode"))) {
    return std::nullopt;
  }
  return HoldMessage{.wording = HoldMessage::Wording::other_expression};
}

MemoryHold with_attributes(HoldMessage message, const JobAd& ad) {
  MemoryHold hold{.message = std::move(message),
                  .request = number_of(ad, "requestmemory"),
                  .provisioned = number_of(ad, "memoryprovisioned"),
                  .resident = number_of(ad, "residentsetsize_raw", 1024),
                  .request_cpus = number_of(ad, "requestcpus"),
                  .provisioned_cpus = number_of(ad, "cpusprovisioned")};
  if (!hold.request) hold.request_expression = text_of(ad, "requestmemory");
  if (const auto cluster = number_of(ad, "clusterid")) {
    const auto process = number_of(ad, "procid");
    hold.job = process ? fmt::format("{}.{}", *cluster, *process) : std::to_string(*cluster);
  }
  for (const char* name : {"lastremotehost", "remotehost"}) {
    if (hold.message.slot.empty()) hold.message.slot = text_of(ad, name);
  }
  return hold;
}

// False if the ad gives no reason at all.
bool add_hold(const JobAd& ad, Holds& holds) {
  const std::string present = text_of(ad, "holdreason");
  // A job that was evicted to run again, and not held, has at most a VacateReason.
  for (const std::string attribute : {"holdreason", "lastholdreason", "vacatereason"}) {
    auto message = memory_message(ad, attribute);
    if (!message) continue;
    MemoryHold& hold = holds.memory.emplace_back(with_attributes(std::move(*message), ad));
    hold.reason = text_of(ad, attribute);
    hold.past = attribute != "holdreason";
    if (hold.past) hold.present_hold = present;
    return true;
  }
  const std::string other = present.empty() ? text_of(ad, "lastholdreason") : present;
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
  JobAd excerpt;
  std::size_t excerpts = 0;
  find_job_ads(text, [&](const JobAd& ad) {
    if (!add_hold(ad, holds) && ++excerpts == 1) excerpt = ad;
  });
  if (!holds.memory.empty()) return holds;

  // People often paste the message, and a few attributes under it.
  auto messages = find_hold_messages(text);
  if (excerpts != 1 || messages.size() != 1) excerpt.clear();
  for (HoldMessage& message : messages) holds.memory.push_back(with_attributes(std::move(message), excerpt));
  if (holds.other_reasons.empty()) add_bare_policies(text, holds);
  return holds;
}

}  // namespace cgleash::inspect
