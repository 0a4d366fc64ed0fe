// What an HTCondor policy expression objected to, and what its hold or removal does and does not say.
#include <algorithm>
#include <array>
#include <vector>

#include "cgleash/text.hpp"
#include "report/read/ads.hpp"
#include "report/text/layout.hpp"
#include "report/why/holds.hpp"
#include "report/why/passage.hpp"

namespace cgleash::report {
namespace {

using Subject = PolicyFinding::Subject;

struct UsageAttribute {
  std::string_view name;
  Subject subject;
  Bytes unit;
};

// A name stands before those that it starts with.
constexpr auto usage_attributes = std::to_array<UsageAttribute>({
    {"MemoryUsage", Subject::memory, mebibytes(1)},
    {"ResidentSetSize_RAW", Subject::memory, kibibytes(1)},
    {"ResidentSetSize", Subject::memory, kibibytes(1)},
    {"ImageSize_RAW", Subject::virtual_size, kibibytes(1)},
    {"ImageSize", Subject::virtual_size, kibibytes(1)},
    {"DiskUsage_RAW", Subject::disk, kibibytes(1)},
    {"DiskUsage", Subject::disk, kibibytes(1)},
});

// The text is in lower case.
bool mentions(std::string_view text, std::string_view word) {
  return text.find(lowercase(word)) != std::string::npos;
}

const UsageAttribute* usage_in(std::string_view text) {
  const auto* found =
      std::ranges::find_if(usage_attributes, [&](const auto& one) { return mentions(text, one.name); });
  return found == usage_attributes.end() ? nullptr : found;
}

// Without the parentheses that belong to what stands around it.
std::string_view balanced(std::string_view side) {
  std::vector<std::size_t> open;
  for (std::size_t i = 0; i < side.size(); ++i) {
    if (side[i] == '(') open.push_back(i);
    if (side[i] == ')' && open.empty()) return side.substr(0, i);
    if (side[i] == ')') open.pop_back();
  }
  return open.empty() ? side : side.substr(open.back() + 1);
}

struct Comparison {
  PolicyFinding finding;
  std::optional<bool> holds;
};

// Nothing unless it sets a usage against a threshold.
std::optional<Comparison> read_comparison(std::string_view clause, const Ad& ad) {
  const auto sign = clause.find_first_of("<>");
  if (sign == std::string_view::npos) return std::nullopt;
  const bool or_equal = clause.substr(sign + 1).starts_with('=');
  std::string_view more = balanced(clause.substr(0, sign));
  std::string_view less = balanced(clause.substr(sign + (or_equal ? 2 : 1)));
  if (clause[sign] == '<') std::swap(more, less);
  const UsageAttribute* usage = usage_in(more);
  if (usage == nullptr) return std::nullopt;

  Comparison comparison{{usage->subject, std::string(usage->name), size_in(ad, usage->name, usage->unit)}};
  const auto left = evaluate(ad, more);
  const auto right = evaluate(ad, less);
  if (left && right) comparison.holds = or_equal ? *left >= *right : *left > *right;
  if (right > 0 && right < 1e12 && same_letters(more, usage->name)) {
    comparison.finding.allowed = std::min(share_of(usage->unit, *right), unlimited);
  } else if (const auto used = comparison.finding.used; used && right > 0 && left >= right) {
    comparison.finding.allowed = share_of(*used, *right / *left);
  }
  return comparison;
}

PolicyFinding examine_expression(std::string_view expression, const Ad& ad) {
  std::vector<Comparison> comparisons;
  for (const std::string_view clause : split(expression, "|&?:,")) {
    if (auto comparison = read_comparison(clause, ad)) comparisons.push_back(std::move(*comparison));
  }
  const auto held = std::ranges::find(comparisons, std::optional(true), &Comparison::holds);
  if (held != comparisons.end()) return held->finding;
  const bool has_alternatives = expression.find("||") != std::string_view::npos;
  if (has_alternatives) {
    std::erase_if(comparisons, [](const Comparison& one) { return one.holds.has_value(); });
  }
  if (comparisons.empty()) {
    return {has_alternatives || usage_in(expression) == nullptr ? Subject::unclear
                                                                : usage_in(expression)->subject};
  }
  const PolicyFinding& first = comparisons.front().finding;
  const bool agree =
      std::ranges::all_of(comparisons, [&](const auto& one) { return one.finding.subject == first.subject; });
  return agree ? first : PolicyFinding{Subject::unclear};
}

PolicyFinding examine_broken(std::string_view expression, const Ad& ad) {
  const UsageAttribute* usage = usage_in(expression);
  return {Subject::broken, usage != nullptr && !ad.expression(usage->name) ? std::string(usage->name) : ""};
}

constexpr const char* where_policies_are =
    "Read the policy: periodic_hold, periodic_remove and on_exit_hold in the submit file, "
    "SYSTEM_PERIODIC_HOLD and SYSTEM_PERIODIC_REMOVE on the access point, WANT_HOLD on the node.";

// "due to memory usage 2441406."
void explain_bare_figure(const MemoryHold& hold, Explanation& out) {
  std::string text = hold.reason;
  std::erase(text, ' ');
  if (text.ends_with('.')) text.pop_back();
  const auto figure = to_integer(text.substr(text.find_last_not_of("0123456789") + 1));
  if (!figure || *figure < 10'000 || *figure > most_megabytes) return;
  out.says.add("The figure {} has no unit. If it is ResidentSetSize, which is in KiB, it is {}.", *figure,
               size_text(kibibytes(*figure)));
}

void explain_memory_policy(const MemoryHold& hold, Explanation& out) {
  const auto advised = advised_request(hold);
  if (hold.message.wording == HoldMessage::Wording::startd_policy) {
    out.says.add(
        "The node's policy HOLD_IF_MEMORY_EXCEEDED stopped the job, not the kernel. Despite what its message "
        "says, it compares MemoryUsage with the size of the slot{}, not with the request.",
        hold.provisioned ? fmt::format(" ({} MiB)", *hold.provisioned) : "");
    out.causes.add("The job needs more than its slot.");
    if (advised) out.checks.add("Try request_memory = {}.", *advised);
  } else {
    out.causes.add("The job passed the threshold of that policy, which need not be its request.");
    explain_bare_figure(hold, out);
    if (!limit_of(hold)) out.unknown.add("The policy's threshold, and so what to ask for.");
    out.checks.add("If the policy follows the request, {}.",
                   advised ? fmt::format("try request_memory = {}", *advised) : "raise request_memory");
    out.checks.add(where_policies_are);
  }
  out.causes.add(
      "MemoryUsage overstates the need: it is rounded up, and on some set-ups it counts file cache, or "
      "shared pages once for each process.");
  out.unknown.add(unknown_need);
}

void explain_broken_policy(const PolicyFinding& policy, Explanation& out) {
  out.says.add(
      "The expression is broken: it gave neither true nor false, and HTCondor holds a job for that. Nothing "
      "shows that the job used too much.");
  out.causes.push_back(
      policy.attribute.empty()
          ? "It uses an attribute that is misspelt, or was undefined at the time."
          : fmt::format("{} is undefined until the job has run and been measured.", policy.attribute));
  out.checks = {
      "Mend the expression so that it is never undefined, as in \"(MemoryUsage ?: 0) > RequestMemory\". Then "
      "\"condor_release JOB\".",
      where_policies_are};
}

}  // namespace

PolicyFinding examine_policy(std::string_view reason, const Ad& ad) {
  // Wrapping may have put a blank into any name, and an expression needs none.
  const Paste paste(reason.substr(0, 4000));
  reason = paste.whole().squeezed();
  if (const auto opening = paste.whole().all({"expression '"}, 1); !opening.empty()) {
    const std::string_view rest = opening[0].after.squeezed();
    const auto expression = rest.substr(0, rest.rfind('\''));
    const bool is_broken = opening[0].after.has({"' evaluated to UNDEFINED", "' evaluated to ERROR"});
    return is_broken ? examine_broken(expression, ad) : examine_expression(expression, ad);
  }
  if (mentions(reason, "disk")) {
    return examine_expression("diskusage>requestdisk||memoryusage>requestmemory", ad);
  }
  if (mentions(reason, "virtual") || mentions(reason, "imagesize")) {
    return {Subject::virtual_size, "ImageSize", size_in(ad, "ImageSize", kibibytes(1))};
  }
  return {Subject::memory, "MemoryUsage", size_in(ad, "MemoryUsage", mebibytes(1))};
}

void explain_policy(const MemoryHold& hold, Explanation& out) {
  const PolicyFinding& policy = hold.policy;
  if (policy.subject == Subject::broken) return explain_broken_policy(policy, out);
  if (hold.message.wording != HoldMessage::Wording::startd_policy) {
    out.says.add(
        "This is not a wording that HTCondor uses for a kill by the kernel. It comes from a policy of the "
        "site or of the submit file, which can only compare figures that were reported to it.");
  }
  if (policy.used) {
    out.says.add("{} is {}{}.", policy.attribute, size_text(*policy.used),
                 policy.allowed ? ", and the policy allows " + size_text(*policy.allowed) : "");
  }
  switch (policy.subject) {
    case Subject::memory: return explain_memory_policy(hold, out);
    case Subject::disk:
      out.causes.add(
          "The job wrote more into its scratch folder than the policy allows. More memory does not help.");
      out.checks.push_back(policy.allowed
                               ? "Try request_disk = " + Overrun{policy.allowed, policy.used}.request("M.")
                               : "Raise request_disk.");
      break;
    case Subject::virtual_size:
      out.causes.add("The policy tests the job's virtual size, not its real memory. {}", virtual_is_not_real);
      out.checks.add(
          "Have the policy test MemoryUsage instead. Until then only a smaller virtual size helps, or a "
          "larger request if the policy follows that.");
      break;
    case Subject::unclear:
      out.unknown.add("Which part of the policy was true. It may have nothing to do with memory.");
      out.checks.add("Give all of \"condor_q -l JOB\", which has the figures that the policy compares.");
      break;
    case Subject::broken: break;
  }
  out.checks.add(where_policies_are);
}

}  // namespace cgleash::report
