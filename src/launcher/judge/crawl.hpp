// Noticing that a job which finished was slow, because its mapped files did not fit. Unlike a stall, this
// takes no large need, and never ends the job.
#pragma once

#include "launcher/model/observation.hpp"

namespace cgleash {

class Crawl {
 public:
  void add(const Sample& before, const Sample& after, Seconds span);

  // If the job crawled: how much of its files it has read at least once.
  [[nodiscard]] std::optional<Bytes> files_in_use(const Sample& last, Seconds age) const;

 private:
  Seconds time_{};
  std::int64_t faults_ = 0;
  Bytes mapped_;
};

}  // namespace cgleash
