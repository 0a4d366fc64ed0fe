#include "report/advise/experience.hpp"

#include <algorithm>

#include "report/read/figures.hpp"

namespace cgleash::report {
namespace {

std::optional<double> share_used(const std::vector<Lesson>& lessons) {
  std::optional<double> most;
  std::size_t successes = 0;
  for (auto run = lessons.rbegin(); run != lessons.rend() && successes < glanced_runs; ++run) {
    if (run->succeeded()) ++successes;
    const Bytes requested = run->requested.value_or(Bytes{});
    if (run->kind != Lesson::Kind::measured || requested == Bytes{}) continue;
    most = std::max(most.value_or(0), ratio(std::max(run->need, run->least_request), requested));
  }
  return most;
}

}  // namespace

void Record::add(const Lesson& lesson) {
  lessons_.insert(std::ranges::upper_bound(lessons_, lesson.started, {}, &Lesson::started), lesson);
  if (lesson.succeeded()) ++successes_;
  // Kills are counted apart, so that they never push out a run that needed much.
  if (lessons_.size() - successes_ > remembered_runs) {
    lessons_.erase(std::ranges::find(lessons_, false, &Lesson::succeeded));
  }
  while (successes_ > remembered_runs || (successes_ == remembered_runs && !lessons_.front().succeeded())) {
    if (lessons_.front().succeeded()) --successes_;
    lessons_.erase(lessons_.begin());
  }
}

void Experience::add(const std::string& label, const Lesson& lesson) {
  constexpr std::size_t most_compared = 100;  // A history may have a new name for every job.
  Record& record = records_[label];
  record.add(lesson);
  if (!lesson.succeeded() || std::ranges::count(latest_, &record) != 0) return;
  latest_.push_back(&record);
  if (latest_.size() <= most_compared) return;
  const auto last_start = [](const Record* one) { return one->lessons().back().started; };
  latest_.erase(std::ranges::min_element(latest_, {}, last_start));
}

std::vector<double> Experience::shares_used() const {
  std::vector<double> shares;
  for (const Record* record : latest_) {
    if (const auto share = share_used(record->lessons())) shares.push_back(*share);
  }
  return shares;
}

}  // namespace cgleash::report
