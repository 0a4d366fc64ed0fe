// What one memory hold does and does not say.
#include <array>

#include "report/why/holds.hpp"
#include "site/verdicts.hpp"

namespace cgleash::report {
namespace {

using Wording = HoldMessage::Wording;

// How the message's usage stands to its limit.
enum class Usage { not_given, near_request, far_below, near_limit, same_as_limit, above_limit };

Usage usage_in_message(const HoldMessage& message) {
  if (!message.limit || !message.usage || *message.usage == 0) return Usage::not_given;
  if (*message.usage > *message.limit) return Usage::above_limit;
  if (message.usage == message.limit && !message.usage_is_peak) return Usage::same_as_limit;
  // Nine tenths is where HTCondor itself draws the line between the job's fault and the machine's.
  return 10 * *message.usage >= 9 * *message.limit ? Usage::near_limit : Usage::far_below;
}

void explain_request(const MemoryHold& hold, Explanation& out) {
  if (!hold.request_expression.empty()) {
    out.unknown.add(
        "The request: RequestMemory is the expression {}. \"condor_q -af RequestMemory JOB\" evaluates it.",
        clip(hold.request_expression, 200));
  } else if (!hold.request) {
    out.unknown.add("The request. Paste all of \"condor_q -l JOB\" or \"condor_history -l JOB\".");
  } else if (!hold.message.limit) {
    out.says.add("The job requests {} MiB.", *hold.request);
  }
}

void explain_limit(const MemoryHold& hold, Megabytes limit, Explanation& out) {
  if (!hold.request) {
    out.says.add("{} MiB is the size of the slot, which may be more than the request.", limit);
  } else if (*hold.request == limit) {
    out.says.add("{} MiB is the size of the slot, which here equals the request.", limit);
  } else {
    // The default of MODIFY_REQUEST_EXPR_REQUESTMEMORY.
    constexpr Megabytes quantum = 128;
    const bool rounded = limit == (*hold.request + quantum - 1) / quantum * quantum;
    const bool more_cpus = hold.request_cpus && hold.provisioned_cpus > hold.request_cpus;
    out.says.add(
        "{} MiB is the size of the slot, not the request of {} MiB. {}{}", limit, *hold.request,
        *hold.request > limit ? "The request is the larger, so it was probably raised after this run."
        : rounded             ? "HTCondor rounds requests up, by default to a multiple of 128."
                  : "A job can be given a fixed slot, or one that was made for an earlier, larger job.",
        more_cpus ? fmt::format(" This one had {} CPUs for a request of {}.",
                                hold.provisioned_cpus.value_or(0), hold.request_cpus.value_or(0))
                  : "");
  }
  if (hold.provisioned && *hold.provisioned != limit) {
    out.says.add("MemoryProvisioned is {} MiB, so the ad's other figures are of another run.",
                 *hold.provisioned);
  }
}

void explain_usage(const MemoryHold& hold, Explanation& out) {
  const HoldMessage& message = hold.message;
  const Usage kind = usage_in_message(message);
  if (message.usage == 0) {
    out.says.add("A usage of 0 means that the job died before HTCondor had measured it.");
  } else if (kind == Usage::same_as_limit) {
    out.says.add(
        "The usage of {} MiB may be no measurement: HTCondor writes the slot's size there when it has no "
        "sample. Since 25.7, by default, it always does.",
        message.usage.value_or(0));
  } else if (message.usage && message.usage_is_peak) {
    out.says.add(
        "{} MiB is the peak as HTCondor saw it. Depending on version and kernel, that includes file cache, "
        "or is only the highest of its samples.",
        *message.usage);
  } else if (message.usage) {
    out.says.add(
        "{} MiB is only the last sample that HTCondor kept, not the usage at the kill. It samples seconds "
        "apart and keeps the highest; a job can grow by gigabytes in between.",
        *message.usage);
  }
  if (hold.resident && (kind == Usage::same_as_limit || kind == Usage::not_given)) {
    out.says.add("The highest sample in the ad (ResidentSetSize_RAW) is {} MiB.", *hold.resident);
  }
}

// The starter says the same after any OOM kill in the job's cgroup, whichever limit caused it.
void explain_kill(const MemoryHold& hold, Explanation& out) {
  const HoldMessage& message = hold.message;
  const bool docker = message.wording == Wording::docker;
  out.says.add(
      "The kernel killed a process of the job{} for lack of memory{}. HTCondor does not check which limit "
      "caused that.",
      docker ? "'s Docker container" : "", message.checkpointing ? ", while it was checkpointing" : "");
  if (message.limit) explain_limit(hold, *message.limit, out);
  explain_usage(hold, out);

  const Usage kind = died_near_request(hold) ? Usage::near_request : usage_in_message(message);
  const std::string slot = message.limit ? fmt::format("the slot's {} MiB", *message.limit) : "its slot";
  if (kind == Usage::near_request) {
    out.causes.add(
        "A limit near the request, which the message does not name: the sample is {}% of the request. A site "
        "can set one with CGROUP_HARD_MEMORY_LIMIT_EXPR, and so can a wrapper or a pilot inside the job.",
        sample_of(hold).value_or(0) * 100 / hold.request.value_or(1));
  }
  if (kind == Usage::above_limit) {
    out.causes.add(
        "The job outgrew {}. The site lets jobs pass their slot, and a higher limit or the machine stopped "
        "it.",
        slot);
  } else if (kind == Usage::near_request || kind == Usage::far_below) {
    out.causes.add("A burst: the job grew from {} MiB to {} between two samples.",
                   sample_of(hold).value_or(0), slot);
  } else {
    out.causes.add("The job needs more than {}. Files in /dev/shm count too.", slot);
  }
  if (kind == Usage::near_limit || kind == Usage::above_limit) {
    out.causes.add("Less likely: the machine, or a cgroup above the job, ran out at the same moment.");
  } else {
    if (kind != Usage::near_request) {
      out.causes.add("A lower limit, set by the site or by a wrapper or pilot inside the job.");
    }
    out.causes.add(
        "The machine, or a cgroup above the job such as a glidein's, ran out of memory. A larger request "
        "does not cure that.");
  }
  if (!limit_of(hold)) {
    out.unknown.add("The limit: the message has no figure above 0, or was cut off before it.");
  }
  out.unknown.add("Which limit killed the job, and how much memory the job needs.");

  out.checks.add(how_to_find_the_limit);
  if (!docker && kind != Usage::near_limit) {
    out.checks.add(
        "On that node, \"condor_config_val -dump CGROUP\" shows whether the limit is the slot's size.");
  }
  const auto advised = advised_request(hold);
  if (advised && kind == Usage::near_request) {
    out.checks.add("If the limit follows the request, try request_memory = {}.", *advised);
  } else if (advised) {
    out.checks.add(
        "If the job filled its slot, try request_memory = {}. A request up to {} may get the same slot.",
        *advised, limit_of(hold).value_or(0));
  } else if (message.limit) {
    out.checks.add("See how the job does with the request that it has now.");
  }
}

void explain_vanished_wrapper(Explanation& out) {
  out.says = {
      "cgleash was limiting the job (ChirpCgleashGuardedRun), and was killed with it before it gave a "
      "verdict. The job's own limit cannot do that, so it is not the job's fault."};
  out.causes = {"The machine, or a cgroup above the slot, ran out of memory."};
  out.checks = {keep_the_request, how_to_find_the_limit};
}

void explain_eviction(Explanation& out) {
  out.says.add(
      "The kernel killed a process of the job for lack of memory while HTCondor's figure for it was under "
      "90% of the slot. HTCondor then blames the machine, and runs the job again instead of holding it.");
  out.causes = {
      "The machine, or a cgroup above the job, ran out of memory.",
      "The job hit a limit of its own faster than HTCondor measured. It will then be rerun without end."};
  out.unknown.add("Which limit killed the job, and how much memory the job needs.");
  out.checks = {
      "See in the job's log where it dies. If that is on one node, suspect the node. If it is on every node, "
      "suspect the job.",
      "STARTER_ALWAYS_HOLD_ON_OOM (23.0.19, 23.10.19, 24.0.2 and later) holds such jobs instead."};
}

void explain_failed_start(const MemoryHold& hold, Explanation& out) {
  if (hold.message.wording == Wording::cannot_allocate) {
    out.says.add("The job never ran: the kernel refused the memory to start its program.");
    out.causes = {"The node was out of memory. A larger request does not cure that.",
                  "The program's own size, with its static arrays, is above a limit on virtual memory."};
    out.checks = {
        "\"condor_release JOB\" tries again. If it fails on every node, see what \"size PROGRAM\" says."};
    return;
  }
  out.says.add("The job never ran: the kernel killed its process for lack of memory before it could start.");
  out.causes = {
      "The slot is too small to start any program. A request_memory without a unit is in MiB, not in GiB.",
      "The machine, or a cgroup above the job, ran out of memory. A larger request does not cure that."};
  constexpr Megabytes enough_to_start = 128;
  out.checks = {
      hold.request.value_or(0) < enough_to_start
          ? fmt::format("Raise request_memory, to {} or more if it is less.", enough_to_start)
          : "request_memory is enough for a start, so release the job, and tell the site if it comes again."};
}

void explain_measured(const Measured& ours, Explanation& out) {
  out.says.add("cgleash watched the job's last run on the node, and its verdict is {}. {}",
               name(ours.verdict), clip(ours.summary, 1000));
  const bool at_limit = ours.need_is == NeedIs::more_than && ours.limit;
  if (ours.need) {
    const Need need{at_limit ? *ours.limit : *ours.need, ours.need_is.value_or(NeedIs::at_least)};
    out.says.add("The job's need is {}.", in_words(need));
  }
  if (killed_from_outside(ours.verdict)) {
    out.checks = {keep_the_request};
  } else if (ours.advice) {
    out.checks.insert(out.checks.begin(),
                      fmt::format("Set request_memory = {0}, as with \"condor_qedit JOB RequestMemory {0}\".",
                                  whole_mebibytes(*ours.advice)));
  }
}

void explain_ours(const MemoryHold& hold, Explanation& out) {
  if (hold.reason.empty() ? !hold.measured : hold.reason.find("cgleash: ") != std::string::npos) {
    out.says.add(
        "cgleash wrote this text. It watched the job on the node, so you can trust its cause and figures.");
  } else if (!hold.reason.empty()) {
    out.says.add("That text is HTCondor's, which does not check what ended a job. The ad tells more.");
  }
  if (hold.measured) {
    explain_measured(*hold.measured, out);
  } else if (!is_for_other_limit(hold)) {
    out.checks.add(
        "If the text gives a size to try, set that in MiB with \"condor_qedit JOB RequestMemory SIZE\". If "
        "it blames memory outside the job, keep the request, and show the text to the site.");
  }
  if (is_for_other_limit(hold)) {
    out.checks.add(
        "Keep request_memory. The limit is the site's: make the job fit it, or ask the site for more.");
  }
  if (!hold.past) out.checks.add("\"condor_release JOB\" runs the job again.");
}

std::string headline(const MemoryHold& hold) {
  constexpr std::array<std::string_view, 5> subjects{"for memory", "for its virtual size",
                                                     "for disk space, not for memory", "by a policy",
                                                     "by a broken expression, not for memory"};
  std::string_view subject =
      subjects.at(hold.message.wording == Wording::ours ? 0 : static_cast<std::size_t>(hold.policy.subject));
  if (hold.took_wrapper_along) subject = "for a lack of memory outside it";
  if (is_for_other_limit(hold)) subject = "at a limit on time or processes, not for memory";
  return fmt::format("{} was {} {}{}.", job_in_words(hold.job),
                     hold.message.wording == Wording::worker_node ? "evicted"
                     : hold.removed                               ? "removed"
                     : hold.past                                  ? "stopped"
                                                                  : "held",
                     subject, hold.message.slot.empty() ? "" : " on " + clip(hold.message.slot, 100));
}

}  // namespace

std::optional<Megabytes> advised_request(const MemoryHold& hold) {
  const auto limit = limit_of(hold);
  if (!limit || verdict_of(hold) != Verdict::memory_limit) return std::nullopt;
  const Megabytes advised =
      whole_mebibytes(request_above_limit(mebibytes(*limit), mebibytes(sample_of(hold).value_or(0))));
  return advised > hold.request.value_or(0) ? std::optional(advised) : std::nullopt;
}

Explanation explain_hold(const MemoryHold& hold) {
  Explanation out{.job = hold.job, .headline = headline(hold), .quote = hold.reason, .noun = "hold"};
  const bool free_text =
      hold.message.wording == Wording::other_expression || hold.message.wording == Wording::ours;
  out.kind = fmt::format("{} {} {} {} {}", hold.message.limit.value_or(0), hold.request.value_or(0),
                         static_cast<int>(usage_in_message(hold.message)),
                         name(hold.measured.value_or(Measured{}).verdict), free_text ? hold.reason : "");
  switch (hold.message.wording) {
    case Wording::cgroup:
    case Wording::docker:
    case Wording::no_figures:
      hold.took_wrapper_along ? explain_vanished_wrapper(out) : explain_kill(hold, out);
      break;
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
  const bool needs_figures =
      hold.message.wording != Wording::ours && verdict_of(hold) && !hold.took_wrapper_along;
  if (needs_figures) explain_request(hold, out);
  if (needs_figures && hold.measured) explain_measured(*hold.measured, out);
  if (!hold.present_hold.empty()) {
    out.says.add("That was earlier. The job is now held for another reason: {}",
                 clip(hold.present_hold, 300));
  }
  if (needs_figures && !hold.measured) out.checks.add(how_to_measure);
  return out;
}

}  // namespace cgleash::report
