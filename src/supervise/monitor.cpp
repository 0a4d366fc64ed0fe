#include "cgleash/supervise/monitor.hpp"

#include <algorithm>
#include <thread>

namespace cgleash {

Monitor::Monitor(Watch watch, TimelineFile* timeline)
    : watch_(watch),
      kills_(watch),
      memory_(watch, timeline),
      soft_(watch),
      polled_(watch, memory_),
      stalls_(watch),
      pace_(by_kernel(watch.enclosure.limits().enforcement)),
      next_look_(now() + pace_.first()) {}

// Returns whether the hard limit was found lowered.
bool Monitor::keep_limits() {
  bool lowered = false;
  for (const auto& change : watch_.enclosure.restore_limits()) {
    watch_.journal.record("limit-changed", change.text);
    watch_.journal.warn({change.text});
    lowered = lowered || change.hard_limit_lowered;
    if (change.hard_limit_outgrown && !watch_.ledger.job_status) {
      watch_.journal.count_victim();
      watch_.journal.record("limit-kill", "cgleash killed the job, which had grown past its limit.");
      watch_.journal.strike(Blow::polled_limit);
    }
  }
  for (const Warning& warning : watch_.enclosure.take_warnings()) watch_.journal.warn(warning);
  watch_.journal.evidence.limits = watch_.enclosure.limits();
  was_lowered_ = was_lowered_ || lowered;
  return lowered;
}

// Returns whether there is a new sample.
bool Monitor::observe() {
  // Counted first: a limit that was lowered before a kill is then still seen to be.
  kills_.count();
  // A victim stops being one a moment before its pages are free. Allocating then would make us the next.
  if (kills_.shortage_is_shared() && !watch_.ledger.job_status) std::this_thread::sleep_for(Seconds(0.1));
  const bool lowered = keep_limits();
  const bool measured = memory_.measure();
  const auto peak = watch_.ledger.need.last().peak;
  const auto hard = watch_.enclosure.limits().hard;
  kills_.settle(lowered || (was_lowered_ && peak && hard && *peak < *hard - *hard / 50));
  return measured;
}

void Monitor::look(bool alarmed) {
  const Seconds cpu_before = own_cpu_time();
  const Sample& sample = watch_.ledger.need.last();
  const bool measured = observe();
  if (measured && !watch_.journal.evidence.blow) {
    soft_.check(sample);
    polled_.check(sample);
    stalls_.check(sample);
  }
  if (!measured && polled_.guard()) {
    watch_.journal.warn({"The job could not be measured, so its limit is not applied."});
  }
  memory_.publish();
  watch_.journal.speak(false);

  const auto guard = soft_.guard() ? soft_.guard() : polled_.guard();
  Seconds wait = pace_.next({.at = watch_.journal.elapsed(),
                             .cost = own_cpu_time() - cpu_before,
                             .need = sample.need,
                             .busy = alarmed || watch_.ledger.need.may_hide_peak(),
                             .guard = guard});
  muted_ = alarmed;
  if (muted_ && soft_.armed()) wait = std::min(wait, Seconds(0.1));
  if (kills_.expecting()) wait = std::min(wait, Seconds(0.02));
  next_look_ = now() + wait;
}

void Monitor::died(const Death& death) {
  kills_.died(death);
  memory_.died(death);
}

void Monitor::abandon() {
  if (!watch_.journal.evidence.blow) observe();
  kills_.abandon();
}

void Monitor::conclude() {
  Evidence& evidence = watch_.journal.evidence;
  // After a blow the limits and counters show what we did ourselves.
  if (evidence.blow) {
    memory_.measure();
  } else {
    observe();
    soft_.job_ended();
  }
  memory_.publish();
  if (by_kernel(evidence.limits.enforcement) && !evidence.memory.stalled) evidence.memory.stalled = Seconds{};

  // Only a raised limit lets the kernel's peak pass it by more than a dying job's last pages.
  const auto hard = evidence.limits.hard;
  if (!hard || evidence.blow || evidence.memory.oom_killed == true) return;
  if (const auto peak = evidence.memory.peak;
      peak && *peak > *hard + *hard / 50 + mebibytes(2) && !watch_.enclosure.binding_outer_limit()) {
    evidence.limits.changed_by_job = true;
    watch_.journal.warn(
        {fmt::format("The limit must have been raised for a time: the job held {}.", human(*peak))});
  } else if (const auto need = evidence.memory.need; polled_.guard() && need && *need > *hard) {
    watch_.journal.warn({fmt::format("The job reached {} between two samples, over its limit of {}.",
                                     human(*need), human(*hard))});
  }
}

}  // namespace cgleash
