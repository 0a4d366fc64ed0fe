#include "report/advise/experience.hpp"

#include <algorithm>

namespace cgleash::report {
namespace {

std::optional<double> share_used(std::span<const Lesson> lessons) {
  std::optional<double> most;
  std::size_t successes = 0;
  for (auto run = lessons.rbegin(); run != lessons.rend() && successes < glanced_runs; ++run) {
    if (run->succeeded()) ++successes;
    const Bytes requested = run->requested.value_or(Bytes{});
    if (!run->is_measured() || requested == Bytes{}) continue;
    most = std::max(most.value_or(0), ratio(std::max(run->high, run->least_request), requested));
  }
  return most;
}

}  // namespace

void Record::add(const Lesson& lesson) {
  const auto first = [&] { return lessons_.begin() + static_cast<std::ptrdiff_t>(forgotten_); };
  if (successes_ == remembered_runs && lesson.started < first()->started) return;
  const bool is_newest = lessons_.empty() || lesson.started >= lessons_.back().started;
  lessons_.insert(
      is_newest ? lessons_.end()
                : std::ranges::upper_bound(first(), lessons_.end(), lesson.started, {}, &Lesson::started),
      lesson);
  if (lesson.succeeded()) ++successes_;
  // The other runs are counted apart, so that they never push out a run that needed much.
  // Where nothing tells which run is old, the smallest goes too.
  if (lessons().size() - (lesson.has_order ? successes_ : 0) > remembered_runs) {
    const auto least = std::ranges::min_element(first(), lessons_.end(), {}, [](const Lesson& one) {
      return std::tuple(one.has_order && one.succeeded(), one.has_gap, one.low);
    });
    if (least->succeeded()) --successes_;
    lessons_.erase(least);
  }
  while (successes_ > remembered_runs || (successes_ == remembered_runs && !first()->succeeded())) {
    if (first()->succeeded()) --successes_;
    ++forgotten_;
  }
  if (forgotten_ < remembered_runs / 4) return;
  lessons_.erase(lessons_.begin(), first());
  forgotten_ = 0;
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

const Record& Experience::record(const std::string& label) const {
  static const Record empty;
  const auto found = records_.find(label);
  return found == records_.end() ? empty : found->second;
}

std::vector<double> Experience::shares_used() const {
  std::vector<double> shares;
  for (const Record* record : latest_) {
    if (const auto share = share_used(record->lessons())) shares.push_back(*share);
  }
  return shares;
}

}  // namespace cgleash::report
