#include "htcondor/node/deaths.hpp"

#include "cgleash/advice.hpp"
#include "cgleash/text.hpp"

namespace cgleash::htcondor {
namespace {

Verdict verdict_of(const Traces& traces) {
  // Without the wrapper's own count, a kill just then at a limit inside the slots may have been any job's.
  const bool by_others = traces.any_kill && (traces.full_above || !traces.any_full_below);
  if (!traces.wrapper_killed.value_or(by_others)) return Verdict::lost;
  if (traces.full_slot) return Verdict::memory_limit;
  if (traces.full_above) return Verdict::outer_limit;
  return traces.limits_hidden ? Verdict::outside_memory : Verdict::host_memory;
}

std::string summary_of(const Report& record) {
  const OuterLimit outer = record.limits.outer.value_or(OuterLimit{});
  const std::string size = outer.bytes ? " of " + human(*outer.bytes) : "";
  const auto asked = record.limits.requested;
  const std::string used =
      record.memory.need
          ? fmt::format(" It had used at least {}{}.", human(*record.memory.need),
                        asked ? fmt::format(" of the {} that it asked for", human(*asked)) : "")
          : "";
  const auto from_outside = [&used](const std::string& cause) {
    return fmt::format("Killed together with cgleash {}.{} A larger request would not help.", cause, used);
  };
  switch (record.verdict) {
    case Verdict::memory_limit:
      return fmt::format("Killed together with cgleash at HTCondor's limit{} on its slot.", size);
    case Verdict::outer_limit:
      return from_outside(fmt::format("at the limit{} on {}, which is not the job's own", size,
                                      printable(outer.cgroup.value_or(""))));
    case Verdict::host_memory: return from_outside("because the machine ran out of memory");
    case Verdict::outside_memory:
      return from_outside("at a limit that cannot be seen from here, or because the machine ran out");
    default:
      return record.memory.oom_killed == false
                 ? "Killed together with cgleash, not by the kernel for memory. A hard eviction does that."
                 : "Ended together with cgleash, for a cause that the node could not see.";
  }
}

}  // namespace

Report explain_death(const NodeMessage& last, const Traces& traces) {
  Report record{.verdict = verdict_of(traces), .job = {.id = last.id, .user = last.owner}};
  record.limits.requested = last.requested;
  record.limits.hard = last.figures.hard;
  record.memory.oom_killed = traces.wrapper_killed;
  if (record.verdict != Verdict::lost) {
    record.memory.oom_killed = true;
    record.job.signal = SIGKILL;
    record.limits.outer = traces.full_slot ? traces.full_slot : traces.full_above;
  }
  // A job that has not been sampled yet shows 0.
  if (last.figures.highest_need > Bytes{}) record.memory.need = last.figures.highest_need;
  if (record.verdict == Verdict::memory_limit) {
    // With no limit of cgleash's, the slot's was the job's own, however little it had asked for.
    if (!record.limits.hard) record.limits.hard = record.limits.outer.value_or(OuterLimit{}).bytes;
    record.memory.need = limit_reached(record);
    record.advice = advise(record);
  }
  if (record.memory.need) record.memory.need_is = classify_need(record, NeedIs::at_least);
  record.summary = summary_of(record);
  if (record.advice) record.hold = Hold{.reason = record.summary + " " + record.advice->text};
  return record;
}

}  // namespace cgleash::htcondor
