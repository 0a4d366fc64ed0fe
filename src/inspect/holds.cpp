#include "cgleash/inspect/holds.hpp"

#include <fmt/core.h>

#include <cmath>

#include "cgleash/inspect/job_ads.hpp"
#include "cgleash/inspect/mail.hpp"
#include "cgleash/report/report.hpp"
#include "cgleash/sys/text.hpp"

namespace cgleash::inspect {
namespace {

// Rounded up, as HTCondor rounds a request of 300.5.
std::optional<std::int64_t> number_of(std::string_view attribute, double unit = 1) {
  const double value = to_number(attribute).value_or(-1);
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

struct StatedReason {
  std::string_view text;
  std::string_view code;
  std::string_view subcode;
  bool past = false;
};

std::optional<HoldMessage> memory_message(const StatedReason& stated) {
  if (stated.text.empty()) return std::nullopt;
  if (auto messages = find_hold_messages(stated.text); !messages.empty()) return std::move(messages.front());
  if (!is_memory_policy(stated.text, number_of(stated.code), number_of(stated.subcode))) return std::nullopt;
  return HoldMessage{.wording = HoldMessage::Wording::other_expression};
}

MemoryHold with_attributes(HoldMessage message, const JobAd& ad) {
  MemoryHold hold{.message = std::move(message),
                  .request = number_of(ad.request_memory),
                  .provisioned = number_of(ad.memory_provisioned),
                  .resident = number_of(ad.resident_kib, 1024),
                  .request_cpus = number_of(ad.request_cpus),
                  .provisioned_cpus = number_of(ad.cpus_provisioned)};
  if (!hold.request) hold.request_expression = ad.request_memory;
  if (hold.provisioned == 0) hold.provisioned.reset();
  if (const auto cluster = number_of(ad.cluster_id)) {
    const auto process = number_of(ad.proc_id);
    hold.job = process ? fmt::format("{}.{}", *cluster, *process) : std::to_string(*cluster);
  }
  if (hold.message.slot.empty()) hold.message.slot = ad.last_remote_host;
  if (hold.message.slot.empty()) hold.message.slot = ad.remote_host;
  return hold;
}

// False if the ad gives no reason at all.
bool add_hold(const JobAd& ad, Holds& holds) {
  // A job that was evicted to run again, and not held, has at most a VacateReason.
  for (const StatedReason& stated : {
           StatedReason{ad.hold_reason, ad.hold_code, ad.hold_subcode, false},
           StatedReason{ad.last_hold_reason, ad.last_hold_code, ad.last_hold_subcode, true},
           StatedReason{ad.vacate_reason, ad.vacate_code, ad.vacate_subcode, true},
       }) {
    auto message = memory_message(stated);
    if (!message) continue;
    MemoryHold& hold = holds.memory.emplace_back(with_attributes(std::move(*message), ad));
    hold.reason = stated.text;
    hold.past = stated.past;
    if (hold.past) hold.present_hold = ad.hold_reason;
    return true;
  }
  const std::string& other = ad.hold_reason.empty() ? ad.last_hold_reason : ad.hold_reason;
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
  if (excerpts != 1 || messages.size() != 1) excerpt = {};
  for (HoldMessage& message : messages) holds.memory.push_back(with_attributes(std::move(message), excerpt));
  if (holds.other_reasons.empty()) add_bare_policies(text, holds);
  return holds;
}

}  // namespace cgleash::inspect
