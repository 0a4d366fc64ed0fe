#include "launcher/judge/process_limit.hpp"

#include <fmt/format.h>

#include <utility>

#include "launcher/judge/words.hpp"

namespace cgleash {

// A new refusal is put down to this limit only if the job had come to it, and no other was in the way.
bool ProcessLimit::was_refused_at(int limit, const Tasks& tasks) {
  if (tasks.refusals <= std::exchange(refusals_, tasks.refusals)) return false;
  if (tasks.now >= limit || (tasks.peak.value_or(limit) >= limit && tasks.room >= limit)) return true;
  evidence_.warn({"The job was refused a new process or thread, by a limit other than --processes."});
  return false;
}

bool ProcessLimit::apply(const Work& work, Seconds at) {
  if (!plan_.processes || passed_) return false;
  if (!work.tasks) {
    evidence_.warn({"--processes is not applied: the job's processes cannot be counted here."});
    return false;
  }
  const Tasks& tasks = *work.tasks;
  const int limit = *plan_.processes;
  const int most = std::max(tasks.now, tasks.peak.value_or(0));
  const bool refused = was_refused_at(limit, tasks);
  is_polled_ = !tasks.limited_by_kernel;
  passed_ = refused || most > limit;
  if (!passed_) return false;
  evidence_.most_tasks = std::max(evidence_.most_tasks.value_or(0), refused ? limit : most);
  const std::string deed = refused ? "asked for more than" : fmt::format("had {}, which is over", most);
  evidence_.record(at, "process-limit",
                   fmt::format("The job {} {}.", deed, describe(Cause::process_limit, plan_)));
  return plan_.enforce != Enforce::off;
}

Seconds ProcessLimit::longest_wait() const {
  constexpr Seconds while_polled{0.05};  // In this time, a fork bomb starts a few hundred on each core.
  return is_polled_ && !passed_ ? while_polled : for_ever;
}

}  // namespace cgleash
