#include "report/replay/replay.hpp"

#include <algorithm>
#include <map>
#include <stdexcept>

#include "report/text/layout.hpp"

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
  constexpr std::size_t most_jobs = 10'000'000;  // Each takes 270 bytes.
  // Not a Failure, which would only leave out this record.
  if (jobs_.size() == most_jobs) {
    throw std::length_error("there are more than the limit of " + with_commas(most_jobs) +
                            " jobs. Give fewer.");
  }
  ReplayedJob& job = jobs_.emplace_back(ReplayedJob{.label = &*labels_.insert(label_of(run)).first,
                                                    .input = run.input,
                                                    .requested = run.requested,
                                                    .started = run.started,
                                                    .wall = run.wall,
                                                    .nodes = run.nodes,
                                                    .lesson = lesson_of(run)});
  if (!run.need || !run.tells_of_need()) return;
  job.need = job.lesson && !job.lesson->succeeded() ? Need{job.lesson->need, NeedIs::more_than} : *run.need;
}

void Replay::play(Policy policy, std::optional<Bytes> usual_request) {
  // Jobs with no start are taken to have run one after the other, before the rest.
  std::vector<ReplayedJob*> by_start;
  by_start.reserve(jobs_.size());
  for (ReplayedJob& job : jobs_) by_start.push_back(&job);
  std::ranges::stable_sort(by_start, {}, &ReplayedJob::started);

  Experience experience;
  std::multimap<std::optional<Moment>, const ReplayedJob*> running;  // By their end.
  for (ReplayedJob* job : by_start) {
    for (; !running.empty() && running.begin()->first <= job->started; running.erase(running.begin())) {
      const ReplayedJob& ended = *running.begin()->second;
      if (ended.lesson) experience.add(*ended.label, *ended.lesson);
    }
    if (!job->requested) job->requested = usual_request;
    const Question question{*job->label, job->input, job->requested};
    if (const auto choice = choose_requests(experience, question, policy)) {
      job->attempts = attempts_for(*choice, job->need);
    }
    running.emplace(
        job->started ? std::optional(*job->started + job->wall.value_or(Seconds{})) : std::nullopt, job);
  }
}

}  // namespace cgleash::report
