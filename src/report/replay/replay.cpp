#include "report/replay/replay.hpp"

#include <algorithm>
#include <map>

namespace cgleash::report {
namespace {

std::vector<Bytes> attempts_for(const Choice& choice, std::optional<Need> need) {
  std::vector<Bytes> attempts{choice.request(1)};
  if (!need) return attempts;
  const Bytes least = std::min(need->bytes + Bytes{need->is == NeedIs::more_than ? 1 : 0}, unlimited);
  while (attempts.back() < least) attempts.push_back(choice.request(attempts.size() + 1));
  return attempts;
}

}  // namespace

void Replay::add(const JobRun& run) {
  ReplayedJob& job = jobs_.emplace_back(ReplayedJob{.label = &*labels_.insert(label_of(run)).first,
                                                    .input = run.input,
                                                    .requested = run.requested,
                                                    .chosen = run.submitted,
                                                    .started = run.started,
                                                    .wall = run.wall,
                                                    .nodes = run.nodes,
                                                    .lesson = lesson_of(run)});
  if (!run.need || !run.tells_of_need()) return;
  job.need = job.lesson && job.lesson->covers == Covers::until_limit
                 ? Need{job.lesson->low, NeedIs::more_than}
                 : *run.need;
}

void Replay::play(Policy policy, std::optional<Bytes> usual_request, bool at_start) {
  std::vector<ReplayedJob*> in_order;
  in_order.reserve(jobs_.size());
  for (ReplayedJob& job : jobs_) {
    if (at_start || !job.chosen || !job.started) {
      job.chosen = job.started;
      ++chosen_at_start_;
    }
    job.chosen = std::min(job.chosen, job.started);  // Two machines' clocks may differ.
    in_order.push_back(&job);
  }
  // Jobs with no start are taken to have run one after the other, before the rest.
  std::ranges::stable_sort(in_order, {}, &ReplayedJob::chosen);

  Experience experience;
  std::multimap<std::optional<Moment>, const ReplayedJob*> unfinished;  // By their end.
  for (ReplayedJob* job : in_order) {
    while (!unfinished.empty() && unfinished.begin()->first <= job->chosen) {
      const ReplayedJob& ended = *unfinished.extract(unfinished.begin()).mapped();
      if (ended.lesson) experience.add(*ended.label, *ended.lesson);
    }
    if (!job->requested) job->requested = usual_request;
    const Choice choice =
        choose_requests(experience.record(*job->label), {job->input, job->requested}, policy, experience);
    if (choice.has_advice()) job->attempts = attempts_for(choice, job->need);
    unfinished.emplace(
        job->started ? std::optional(*job->started + job->wall.value_or(Seconds{})) : std::nullopt, job);
  }
}

}  // namespace cgleash::report
