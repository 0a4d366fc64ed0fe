#include "inspect/why/diagnosis.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "inspect/text/layout.hpp"
#include "judge/advice.hpp"

namespace cgleash::inspect {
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
                  : "A job can be given a fixed slot, or one that was cut for an earlier, larger job.",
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
    out.says.push_back(fmt::format(
        "The usage of {} MiB may be no measurement: "
        "HTCondor writes the slot's size there when it has no sample, and since 25.7 by default always.",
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
      "See in the job's log whether it dies on one node, which points to the node, "
      "or on all, which points to it.",
      "STARTER_ALWAYS_HOLD_ON_OOM (23.0.19, 23.10.19, 24.0.2 and later) holds such jobs instead."};
}

void explain_ours(Diagnosis& out) {
  out.says.emplace_back(
      "cgleash wrote this text. It watched the job on the node, so its cause and its figures stand as they "
      "are.");
  out.checks = {
      "If the text gives a size to try, set that in MiB with \"condor_qedit JOB RequestMemory SIZE\". "
      "If it blames memory outside the job, keep the request, and show the text to the site.",
      "\"condor_release JOB\" runs the job again."};
}

void explain_policy(const MemoryHold& hold, Diagnosis& out) {
  if (hold.message.wording == Wording::startd_policy) {
    out.says.push_back(fmt::format(
        "The node's policy HOLD_IF_MEMORY_EXCEEDED stopped the job, not the kernel. "
        "Despite its words, it compares MemoryUsage with the size of the slot{}, not with the request.",
        hold.provisioned ? fmt::format(" ({} MiB)", *hold.provisioned) : ""));
    out.causes.emplace_back("The job needs more than its slot.");
    if (const auto advised = advised_request(hold)) {
      out.checks.push_back(fmt::format("Try request_memory = {}.", *advised));
    }
  } else {
    out.says.emplace_back(
        "This is not a wording that HTCondor uses for a kill by the kernel. "
        "It comes from a policy of the site or of the submit file, "
        "which can only compare figures that were reported to it.");
    out.causes.emplace_back("The job passed the threshold of that policy, which need not be its request.");
    out.checks.emplace_back(
        "Read the policy: periodic_hold and on_exit_hold in the submit file, "
        "SYSTEM_PERIODIC_HOLD on the access point, WANT_HOLD on the node.");
  }
  explain_usage(hold, out);
  out.causes.emplace_back(
      "MemoryUsage overstates the need: it is rounded up, "
      "and on some set-ups it counts file cache, or shared pages once for each process.");
  out.unknown.emplace_back("How much memory the job would have needed to finish.");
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
  if (!message.limit || hold.request > message.limit) return std::nullopt;
  return request_above(std::max(*message.limit, message.usage.value_or(0)));
}

Diagnosis diagnose(const MemoryHold& hold) {
  Diagnosis out;
  switch (hold.message.wording) {
    case Wording::cgroup:
    case Wording::docker:
    case Wording::no_figures: explain_kill(hold, out); break;
    case Wording::worker_node: explain_eviction(out); break;
    case Wording::ours: explain_ours(out); break;
    case Wording::startd_policy:
    case Wording::other_expression: explain_policy(hold, out); break;
  }
  const bool measured = hold.message.wording == Wording::ours;
  if (!measured) explain_request(hold, out);
  if (!hold.present_hold.empty()) {
    out.says.push_back("That was earlier. The job is now held for another reason: " +
                       clip(hold.present_hold, 300));
  }
  if (measured) return out;
  out.checks.emplace_back(
      "Measure the need: run the job once with ample memory under \"cgleash -v COMMAND\", "
      "which takes no privileges.");
  return out;
}

}  // namespace cgleash::inspect
