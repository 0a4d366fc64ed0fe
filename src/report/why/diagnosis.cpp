#include "report/why/diagnosis.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>

#include "cgleash/advice.hpp"
#include "report/read/need.hpp"
#include "report/why/policy_diagnosis.hpp"
#include "site/verdicts.hpp"

namespace cgleash::report {
namespace {

using Wording = HoldMessage::Wording;

Megabytes request_above(Megabytes limit) { return whole_mebibytes(request_above_limit(mebibytes(limit))); }

void explain_request(const MemoryHold& hold, Diagnosis& out) {
  if (!hold.request_expression.empty()) {
    out.unknown.push_back(fmt::format(
        "The request: RequestMemory is the expression {}. \"condor_q -af RequestMemory JOB\" evaluates it.",
        clip(hold.request_expression, 200)));
  } else if (!hold.request) {
    out.unknown.emplace_back("The request. Paste all of \"condor_q -l JOB\" or \"condor_history -l JOB\".");
  } else if (!hold.message.limit) {
    out.says.push_back(fmt::format("The job requests {} MiB.", *hold.request));
  }
}

void explain_limit(const MemoryHold& hold, Megabytes limit, Diagnosis& out) {
  if (!hold.request) {
    out.says.push_back(
        fmt::format("{} MiB is the size of the slot, which may be more than the request.", limit));
  } else if (*hold.request == limit) {
    out.says.push_back(fmt::format("{} MiB is the size of the slot, which here equals the request.", limit));
  } else {
    // The default of MODIFY_REQUEST_EXPR_REQUESTMEMORY.
    constexpr Megabytes quantum = 128;
    const bool rounded = limit == (*hold.request + quantum - 1) / quantum * quantum;
    const bool more_cpus = hold.request_cpus && hold.provisioned_cpus > hold.request_cpus;
    out.says.push_back(fmt::format(
        "{} MiB is the size of the slot, not the request of {} MiB. {}{}", limit, *hold.request,
        *hold.request > limit ? "The request is the larger, so it was probably raised after this run."
        : rounded             ? "HTCondor rounds requests up, by default to a multiple of 128."
                  : "A job can be given a fixed slot, or one that was made for an earlier, larger job.",
        more_cpus ? fmt::format(" This one had {} CPUs for a request of {}.",
                                hold.provisioned_cpus.value_or(0), hold.request_cpus.value_or(0))
                  : ""));
  }
  if (hold.provisioned && *hold.provisioned != limit) {
    out.says.push_back(fmt::format(
        "MemoryProvisioned is {} MiB, so the ad's other figures are of another run.", *hold.provisioned));
  }
}

void explain_usage(const MemoryHold& hold, Diagnosis& out) {
  const HoldMessage& message = hold.message;
  const Usage kind = usage_of(hold);
  if (message.usage == 0) {
    out.says.emplace_back("A usage of 0 means that the job died before HTCondor had measured it.");
  } else if (kind == Usage::same_as_limit) {
    out.says.push_back(
        fmt::format("The usage of {} MiB may be no measurement: "
                    "HTCondor writes the slot's size there when it has no sample. Since 25.7, by default, it "
                    "always does.",
                    message.usage.value_or(0)));
  } else if (message.usage && message.usage_is_peak) {
    out.says.push_back(fmt::format(
        "{} MiB is the peak as HTCondor saw it. Depending on version and kernel, that includes file cache, "
        "or is only the highest of its samples.",
        *message.usage));
  } else if (message.usage) {
    out.says.push_back(
        fmt::format("{} MiB is only the last sample that HTCondor kept, not the usage at the kill. "
                    "It samples seconds apart and keeps the highest; a job can grow by gigabytes in between.",
                    *message.usage));
  }
  if (hold.resident && (!message.usage || kind == Usage::same_as_limit || kind == Usage::not_given)) {
    out.says.push_back(
        fmt::format("The highest sample in the ad (ResidentSetSize_RAW) is {} MiB.", *hold.resident));
  }
}

// The starter says the same after any OOM kill in the job's cgroup, whichever limit caused it.
void explain_kill(const MemoryHold& hold, Diagnosis& out) {
  const HoldMessage& message = hold.message;
  const bool docker = message.wording == Wording::docker;
  out.says.push_back(fmt::format(
      "The kernel killed a process of the job{} for lack of memory{}. "
      "HTCondor does not check which limit caused that.",
      docker ? "'s Docker container" : "", message.checkpointing ? ", while it was checkpointing" : ""));
  if (message.limit) explain_limit(hold, *message.limit, out);
  explain_usage(hold, out);

  const Usage kind = usage_of(hold);
  const std::string slot = message.limit ? fmt::format("the slot's {} MiB", *message.limit) : "its slot";
  if (kind == Usage::near_request) {
    out.causes.push_back(fmt::format(
        "A limit near the request, which the message does not name: the sample is {}% of the request. "
        "A site can set one with CGROUP_HARD_MEMORY_LIMIT_EXPR, "
        "and so can a wrapper or a pilot inside the job.",
        message.usage.value_or(0) * 100 / hold.request.value_or(1)));
  }
  if (kind == Usage::above_limit) {
    out.causes.push_back(
        fmt::format("The job outgrew {}. "
                    "The site lets jobs pass their slot, and a higher limit or the machine stopped it.",
                    slot));
  } else if (kind == Usage::near_request || kind == Usage::far_below) {
    out.causes.push_back(fmt::format("A burst: the job grew from {} MiB to {} between two samples.",
                                     message.usage.value_or(0), slot));
  } else {
    out.causes.push_back(fmt::format("The job needs more than {}. Files in /dev/shm count too.", slot));
  }
  if (kind == Usage::near_limit || kind == Usage::above_limit) {
    out.causes.emplace_back(
        "Less likely: the machine, or a cgroup above the job, ran out at the same moment.");
  } else {
    if (kind != Usage::near_request) {
      out.causes.emplace_back("A lower limit, set by the site or by a wrapper or pilot inside the job.");
    }
    out.causes.emplace_back(
        "The machine, or a cgroup above the job such as a glidein's, ran out of memory. "
        "A larger request does not cure that.");
  }
  if (!message.limit) {
    out.unknown.emplace_back("The limit: the message has no figure above 0, or was cut off before it.");
  }
  out.unknown.emplace_back("Which limit killed the job, and how much memory the job needs.");

  out.checks.emplace_back(
      "Ask the site for the kernel log of that moment (\"journalctl -k\"). "
      "On the oom-kill line, CONSTRAINT_NONE means that the machine ran out; "
      "otherwise oom_memcg names the cgroup whose limit was hit.");
  if (!docker && kind != Usage::near_limit) {
    out.checks.emplace_back(
        "On that node, \"condor_config_val -dump CGROUP\" shows whether the limit is the slot's size.");
  }
  if (kind == Usage::near_request) {
    out.checks.push_back(fmt::format("If the limit follows the request, try request_memory = {}.",
                                     request_above(hold.request.value_or(0))));
  }
  if (const auto advised = advised_request(hold)) {
    out.checks.push_back(fmt::format(
        "If the job filled its slot, try request_memory = {}. A request up to {} may get the same slot.",
        *advised, message.limit.value_or(0)));
  } else if (message.limit) {
    out.checks.emplace_back("See how the job does with the request that it has now.");
  }
}

void explain_eviction(Diagnosis& out) {
  out.says.emplace_back(
      "The kernel killed a process of the job for lack of memory "
      "while HTCondor's figure for it was under 90% of the slot. "
      "HTCondor then blames the machine, and runs the job again instead of holding it.");
  out.causes = {
      "The machine, or a cgroup above the job, ran out of memory.",
      "The job hit a limit of its own faster than HTCondor measured. It will then be rerun without end."};
  out.unknown.emplace_back("Which limit killed the job, and how much memory the job needs.");
  out.checks = {
      "See in the job's log where it dies. If that is on one node, suspect the node. "
      "If it is on every node, suspect the job.",
      "STARTER_ALWAYS_HOLD_ON_OOM (23.0.19, 23.10.19, 24.0.2 and later) holds such jobs instead."};
}

void explain_failed_start(const MemoryHold& hold, Diagnosis& out) {
  if (hold.message.wording == Wording::cannot_allocate) {
    out.says.emplace_back("The job never ran: the kernel refused the memory to start its program.");
    out.causes = {"The node was out of memory. A larger request does not cure that.",
                  "The program's own size, with its static arrays, is above a limit on virtual memory."};
    out.checks = {
        "\"condor_release JOB\" tries again. If it fails on every node, see what \"size PROGRAM\" says."};
    return;
  }
  out.says.emplace_back(
      "The job never ran: the kernel killed its process for lack of memory before it could start.");
  out.causes = {
      "The slot is too small to start any program. A request_memory without a unit is in MiB, not in GiB.",
      "The machine, or a cgroup above the job, ran out of memory. A larger request does not cure that."};
  constexpr Megabytes enough_to_start = 128;
  out.checks = {
      hold.request < enough_to_start
          ? fmt::format("Raise request_memory, to {} or more.", enough_to_start)
          : "request_memory is enough for a start, so release the job, and tell the site if it comes again."};
}

void explain_measured(const Measured& ours, Diagnosis& out) {
  out.says.push_back(fmt::format("cgleash watched the job's last run on the node, and its verdict is {}. {}",
                                 name(ours.verdict), clip(ours.summary, 1000)));
  const bool at_limit = ours.need_is == NeedIs::more_than && ours.limit;
  if (ours.need) {
    const Need need{at_limit ? *ours.limit : *ours.need, ours.need_is.value_or(NeedIs::at_least)};
    out.says.push_back(fmt::format("The job's need is {}.", in_words(need)));
  }
  if (killed_from_outside(ours.verdict)) {
    out.checks = {"Keep the request: asking for more will not help. Show the verdict to the site."};
  } else if (ours.advice) {
    out.checks.insert(out.checks.begin(),
                      fmt::format("Set request_memory = {0}, as with \"condor_qedit JOB RequestMemory {0}\".",
                                  whole_mebibytes(*ours.advice)));
  }
}

void explain_ours(const MemoryHold& hold, Diagnosis& out) {
  if (hold.reason.empty() ? !hold.measured : hold.reason.find("cgleash: ") != std::string::npos) {
    out.says.emplace_back(
        "cgleash wrote this text. It watched the job on the node, so you can trust its cause and figures.");
  } else if (!hold.reason.empty()) {
    out.says.emplace_back(
        "That text is HTCondor's, which does not check what ended a job. The ad tells more.");
  }
  if (hold.measured) {
    explain_measured(*hold.measured, out);
  } else if (!is_for_other_limit(hold)) {
    out.checks.emplace_back(
        "If the text gives a size to try, set that in MiB with \"condor_qedit JOB RequestMemory SIZE\". "
        "If it blames memory outside the job, keep the request, and show the text to the site.");
  }
  if (is_for_other_limit(hold)) {
    out.checks.emplace_back(
        "Keep request_memory. The limit is the site's: make the job fit it, or ask the site for more.");
  }
  if (!hold.past) out.checks.emplace_back("\"condor_release JOB\" runs the job again.");
}

std::string headline(const MemoryHold& hold) {
  constexpr std::array<std::string_view, 5> subjects{"for memory", "for its virtual size",
                                                     "for disk space, not for memory", "by a policy",
                                                     "by a broken expression, not for memory"};
  std::string_view subject =
      subjects.at(hold.message.wording == Wording::ours ? 0 : static_cast<std::size_t>(hold.policy.subject));
  if (is_for_other_limit(hold)) subject = "at a limit on time or processes, not for memory";
  return fmt::format("{} was {} {}{}.", job_in_words(hold.job),
                     hold.message.wording == Wording::worker_node ? "evicted"
                     : hold.removed                               ? "removed"
                     : hold.past                                  ? "stopped"
                                                                  : "held",
                     subject, hold.message.slot.empty() ? "" : " on " + clip(hold.message.slot, 100));
}

}  // namespace

Usage usage_of(const MemoryHold& hold) {
  const HoldMessage& message = hold.message;
  if (!message.limit || !message.usage || *message.usage == 0) return Usage::not_given;
  const Megabytes usage = *message.usage;
  if (usage > *message.limit) return Usage::above_limit;
  if (usage == *message.limit && !message.usage_is_peak) return Usage::same_as_limit;
  // Nine tenths is where HTCondor itself draws the line between the job's fault and the machine's.
  if (10 * usage >= 9 * *message.limit) return Usage::near_limit;
  const Megabytes request = hold.request.value_or(0);
  // Only a slot well above the request sets the two apart.
  const bool distinct = 2 * request <= *message.limit;
  return distinct && 10 * usage >= 9 * request && 4 * usage <= 5 * request ? Usage::near_request
                                                                           : Usage::far_below;
}

std::optional<Megabytes> advised_request(const MemoryHold& hold) {
  const HoldMessage& message = hold.message;
  if (message.wording == Wording::startd_policy) {
    if (!hold.provisioned) return std::nullopt;
    return request_above(std::max(*hold.provisioned, hold.resident.value_or(0)));
  }
  if (message.wording == Wording::other_expression) {
    const bool is_known = hold.policy.subject == PolicyFinding::Subject::memory && hold.policy.used;
    if (!is_known) return std::nullopt;
    return request_above(std::max(whole_mebibytes(*hold.policy.used), hold.request.value_or(0)));
  }
  if (!message.limit || hold.request > message.limit) return std::nullopt;
  return request_above(std::max(*message.limit, message.usage.value_or(0)));
}

Explanation explain_hold(const MemoryHold& hold) {
  Diagnosis out;
  switch (hold.message.wording) {
    case Wording::cgroup:
    case Wording::docker:
    case Wording::no_figures: explain_kill(hold, out); break;
    case Wording::worker_node: explain_eviction(out); break;
    case Wording::before_start:
    case Wording::cannot_allocate: explain_failed_start(hold, out); break;
    case Wording::ours: explain_ours(hold, out); break;
    case Wording::startd_policy:
    case Wording::other_expression:
      explain_policy(hold, out);
      if (hold.policy.subject != PolicyFinding::Subject::disk) explain_usage(hold, out);
      break;
  }
  const bool needs_figures = hold.message.wording != Wording::ours && verdict_of(hold);
  if (needs_figures) explain_request(hold, out);
  if (needs_figures && hold.measured) explain_measured(*hold.measured, out);
  if (!hold.present_hold.empty()) {
    out.says.push_back("That was earlier. The job is now held for another reason: " +
                       clip(hold.present_hold, 300));
  }
  if (needs_figures && !hold.measured) out.checks.emplace_back(how_to_measure);
  return {headline(hold), hold.reason, std::move(out)};
}

std::string likeness(const MemoryHold& hold) {
  const HoldMessage& message = hold.message;
  const bool free_text = message.wording == Wording::other_expression || message.wording == Wording::ours;
  const Measured ours = hold.measured.value_or(Measured{});
  const bool for_disk = hold.policy.subject == PolicyFinding::Subject::disk;
  return fmt::format("{} {} {} {} {} {} {} {} {} {}", static_cast<int>(message.wording),
                     message.limit.value_or(-1), hold.request.value_or(-1), static_cast<int>(usage_of(hold)),
                     advised_request(hold).value_or(-1), static_cast<int>(hold.policy.subject),
                     for_disk && hold.policy.used ? request_above_limit(*hold.policy.used).count : 0,
                     name(ours.verdict), ours.advice.value_or(Bytes{}).count, free_text ? hold.reason : "");
}

}  // namespace cgleash::report
