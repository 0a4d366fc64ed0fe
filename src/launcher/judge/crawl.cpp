#include "launcher/judge/crawl.hpp"

#include "launcher/judge/stalls.hpp"

namespace cgleash {

void Crawl::add(const Sample& before, const Sample& after, Seconds span) {
  const std::int64_t faults = after.major_faults - before.major_faults;
  // Pages are taken from its mappings as fast as it reads them in.
  const bool gains_nothing =
      after.mapped - before.mapped < page_size() * faults / 2 + (after.evicted - before.evicted) / 2;
  if (static_cast<double>(faults) < thrashing_faults * span.count() || !gains_nothing) return;
  time_ += span;
  faults_ += faults;
  mapped_ = std::max(mapped_, after.mapped);
}

std::optional<Bytes> Crawl::files_in_use(const Sample& last, Seconds age) const {
  constexpr std::int64_t fewest_faults = 100;  // Starting a program from a cold disk can make fewer.
  constexpr double least_share_of_time = 0.1;
  const Bytes read_again = page_size() * faults_ / 2;
  const bool crawled = faults_ >= fewest_faults && time_ >= age * least_share_of_time &&
                       last.evicted >= read_again && last.refaulted.value_or(unlimited) >= read_again;
  if (!crawled) return std::nullopt;
  return mapped_ + std::max(last.evicted - last.refaulted.value_or(last.evicted), Bytes{});
}

}  // namespace cgleash
