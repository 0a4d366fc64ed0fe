// What a hold or removal by a policy does and does not say.
#include "cgleash/text.hpp"
#include "report/why/diagnosis.hpp"

namespace cgleash::report {
namespace {

using Subject = PolicyFinding::Subject;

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
