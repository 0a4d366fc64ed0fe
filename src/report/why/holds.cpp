#include "report/why/holds.hpp"

#include <fmt/format.h>

#include <array>
#include <cmath>

#include "cgleash/report.hpp"
#include "cgleash/text.hpp"
#include "report/text/layout.hpp"
#include "report/why/passage.hpp"
#include "report/why/pasted.hpp"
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

bool reason_has(std::string_view reason, const Patterns& words) { return Paste(reason).whole().has(words); }

// A policy's reason is free text. Its code, if known, must at least be that of a policy.
bool is_memory_policy(std::string_view reason, std::optional<std::int64_t> code,
                      std::optional<std::int64_t> subcode) {
  // The job's policy and the system's, each true and undefined; the node's; and a lack of resources.
  constexpr std::array<std::int64_t, 6> policy_codes{3, 5, 26, 27, 21, Hold::out_of_resources};
  if (code && std::ranges::count(policy_codes, *code) == 0) return false;
  const Paste paste(reason);
  const Passage text = paste.whole();
  // Our holds for memory have known wordings, so this one is for a job that could not start.
  if (text.has({"cgleash:"})) return false;
  if (!code && text.has({"transfer"})) return false;
  return subcode == Hold::for_memory || text.has({"memory", "ResidentSetSize", "ImageSize"});
}

// `name` is that of a reason, whose codes have names that start with it.
std::optional<HoldMessage> memory_message(const Ad& ad, const std::string& name) {
  const std::string text = text_of(ad, name);
  if (text.empty()) return std::nullopt;
  if (auto messages = find_hold_messages(text); !messages.empty()) return std::move(messages.front());
  constexpr int failed_to_start = 6;
  if (number_of(ad, name + "Code") == failed_to_start && reason_has(text, {"Cannot allocate memory"})) {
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

// Under cgleash's limit, only a kill from outside the job can end the wrapper before it gives its verdict.
bool wrapper_vanished(const Ad& ad) {
  const auto guarded = ad.count("ChirpCgleashGuardedRun");
  const std::int64_t status = ad.count("JobStatus").value_or(0);
  const bool runs_or_completed = status == 2 || status == 4;
  return guarded && guarded == ad.count("NumShadowStarts") && !runs_or_completed && !measured_in(ad);
}

// A hold outside an ad.
struct BareHold {
  HoldMessage message{.wording = HoldMessage::Wording::other_expression};
  std::string reason;
  std::string job;
};

// "The job attribute PeriodicHold expression '...' evaluated to TRUE", and its like for a site's macro.
void add_bare_expressions(const Passage& text, std::vector<BareHold>& holds) {
  for (const Match& match :
       text.all({"' evaluated to TRUE", "' evaluated to UNDEFINED", "' evaluated to ERROR"})) {
    const auto openings = match.before.all({"expression '"});
    if (openings.empty()) continue;
    const std::string reason = "expression '" + openings.back().after.text() + match.text;
    if (is_memory_policy(reason, {}, {})) holds.push_back({.reason = reason});
  }
}

// A site's own words in a row of "condor_q -hold": "3301.0 user 3/14 09:12 REASON". A row that was wrapped
// goes on up to the next one, or to an empty line.
void add_listed_reasons(std::string_view text, std::vector<BareHold>& holds) {
  std::vector<BareHold> rows;
  for (bool in_row = false; !text.empty();) {
    const std::string_view line = take_line(text);
    const auto words = split(line);
    const bool is_row = words.size() > 3 && to_number(words[0]) && words[0].find('.') != std::string::npos &&
                        words[2].find('/') != std::string::npos && words[3].find(':') != std::string::npos;
    in_row = is_row || (in_row && !words.empty());
    if (is_row) rows.push_back({.job = std::string(words[0])});
    if (in_row) rows.back().reason.append(is_row ? words[3].end() : line.begin(), line.end()).append("\n");
  }
  std::ranges::copy_if(rows, std::back_inserter(holds), [](const BareHold& row) {
    return is_memory_policy(row.reason, {}, {}) && !reason_has(row.reason, {"expression '"}) &&
           find_hold_messages(row.reason).empty();
  });
}

// People write about holds in the words that sites use for them, so only these wordings and places count.
void add_site_reasons(const Passage& text, std::vector<BareHold>& holds) {
  for (const Match& match : text.all(
           {"Job was held. {*} Code {#} Subcode", "by SYSTEM_PERIODIC_{} due to memory usage {#}",
            "by SYSTEM_PERIODIC_{} due to memory", "exceeded the amount of requested memory",
            "exceeded {} requested memory", "exceeded {} request_memory", "exceeded {} RequestMemory"})) {
    if (is_memory_policy(match.text, {}, {})) holds.push_back({.reason = match.text});
  }
}

}  // namespace

std::optional<MemoryHold> memory_hold_in(const Ad& ad) {
  std::optional<MemoryHold> hold;
  // A job that was evicted to run again, and not held, has at most a VacateReason.
  for (const std::string name : {"HoldReason", "LastHoldReason", "RemoveReason", "VacateReason"}) {
    auto message = memory_message(ad, name);
    // A job is often removed because of its hold, which then tells more.
    const bool ran_again = name == "LastHoldReason" && ad.count("LastJobStatus") == 2;
    if (!message || (ran_again && memory_message(ad, "RemoveReason"))) continue;
    hold = with_attributes(std::move(*message), text_of(ad, name), ad);
    hold->removed = name == "RemoveReason";
    hold->past = name != "HoldReason";
    if (hold->past) hold->present_hold = text_of(ad, "HoldReason");
    hold->took_wrapper_along = !ran_again && is_kernel_kill(*hold) &&
                               hold->message.wording != HoldMessage::Wording::before_start &&
                               wrapper_vanished(ad);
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
  const bool measured_so = hold.measured && met_other_limit(hold.measured->verdict);
  return hold.message.wording == HoldMessage::Wording::ours &&
         (measured_so || reason_has(hold.reason, {"time limit of", "(--processes)", "its time or"}));
}

std::optional<Verdict> verdict_of(const MemoryHold& hold) {
  if (is_for_other_limit(hold)) return std::nullopt;
  using enum HoldMessage::Wording;
  const auto wording = hold.message.wording;
  if (wording == worker_node || hold.took_wrapper_along) return Verdict::outside_memory;
  if (wording == ours) {
    const bool too_little = hold.reason.find(" Try ") != std::string::npos ||
                            reason_has(hold.reason, {"than it asked for", "soft limit"});
    return too_little ? Verdict::memory_limit : Verdict::outside_memory;
  }
  const bool for_memory = wording != cannot_allocate && hold.policy.subject == PolicyFinding::Subject::memory;
  return for_memory ? std::optional(Verdict::memory_limit) : std::nullopt;
}

std::optional<Megabytes> sample_of(const MemoryHold& hold) {
  const HoldMessage& message = hold.message;
  if (hold.policy.used && !hold.resident) return whole_mebibytes(*hold.policy.used);
  if (message.usage > 0 && (message.usage != message.limit || message.usage_is_peak)) return message.usage;
  const bool of_another_run = message.limit && hold.provisioned && hold.provisioned != message.limit;
  return of_another_run ? std::nullopt : hold.resident;
}

bool died_near_request(const MemoryHold& hold) {
  const Megabytes slot = hold.message.limit.value_or(hold.provisioned.value_or(0));
  const Megabytes request = hold.request.value_or(0);
  const Megabytes sample = sample_of(hold).value_or(0);
  return is_kernel_kill(hold) && request > 0 && 2 * request <= slot && 10 * sample >= 9 * request &&
         4 * sample <= 5 * request;
}

std::optional<Megabytes> limit_of(const MemoryHold& hold) {
  if (died_near_request(hold)) return hold.request;
  if (hold.message.limit) return hold.message.limit;
  if (hold.message.wording != HoldMessage::Wording::other_expression) return hold.provisioned;
  if (hold.policy.allowed) return whole_mebibytes(*hold.policy.allowed);
  const Megabytes request = hold.request.value_or(0);
  const bool passed_request = sample_of(hold).value_or(0) >= request || reason_has(hold.reason, {"request"});
  return request > 0 && passed_request ? hold.request : std::nullopt;
}

Holds find_holds(std::string_view text, bool is_explained) {
  Holds holds;
  const Paste paste(text);
  // Our report has a HoldReason too, in its form as a ClassAd.
  if (paste.whole().has({"Verdict = \"{}\" Summary = \""})) return holds;
  Ad excerpt;
  std::size_t excerpts = 0;
  find_job_ads(text, [&](const Ad& ad) {
    if (!add_hold(ad, holds) && ++excerpts == 1) excerpt = ad;
  });
  if (!holds.memory.empty()) return holds;

  auto messages = find_hold_messages(text);
  // A job's log and its ad both give one hold's message several times.
  if (paste.whole().has({"LastHoldReason", "VacateReason", "Job was held"})) {
    messages.erase(std::unique(messages.begin(), messages.end()), messages.end());
  }
  std::vector<BareHold> bare(messages.size());
  std::ranges::transform(messages, bare.begin(), [](const HoldMessage& one) { return BareHold{one}; });
  if (holds.other_reasons.empty()) {
    add_bare_expressions(paste.whole(), bare);
    add_listed_reasons(text, bare);
    // A whole ad has its policies, which are no reasons.
    const bool has_whole_ad = excerpts > 1 || excerpt.expression("JobStatus");
    if (bare.empty() && !has_whole_ad && !is_explained) add_site_reasons(paste.whole(), bare);
  }
  // People often paste one message, and a few attributes under it.
  if (excerpts != 1 || bare.size() > 1) excerpt = {};
  for (const auto& [message, reason, job] : bare) {
    holds.memory.push_back(with_attributes(message, fold_blanks(reason), excerpt));
    if (!job.empty()) holds.memory.back().job = job;
  }
  return holds;
}

}  // namespace cgleash::report
