// Memory over time, and whatever else was asked for, as CSV.
#pragma once

#include "cgleash/plan.hpp"
#include "launcher/model/observation.hpp"
#include "launcher/sys/helper.hpp"
#include "launcher/sys/place.hpp"

namespace cgleash {

// Keeps the highest and the lowest point of each stretch of time. A stretch is a fixed share of the job's
// age, so the rows grow only with its logarithm, and none is ever rewritten.
class Thinning {
 public:
  explicit Thinning(TimelineWith with = {}) : with_(with) {}

  // The rows that are complete.
  std::string add(const TimelinePoint& point);
  std::string finish();

 private:
  struct Stretch {
    TimelinePoint highest;
    TimelinePoint lowest;
    TimelinePoint most_tasks;
    TimelinePoint last;  // It has the totals.
  };
  TimelineWith with_;
  std::optional<Stretch> open_;
  Seconds ends_{};
};

// A process of its own writes the rows, so that a file system that hangs holds up nothing else. It serves
// whichever of the launcher's processes lives.
class TimelineFile {
 public:
  TimelineFile(const std::string& path, TimelineWith with);  // Throws a Failure.

  // Absolute. Nothing for a pipe or a device.
  [[nodiscard]] const std::optional<std::string>& path() const { return path_; }

  // The writer closes `not_its_own`. Throws a Failure.
  void start_writer(const std::vector<int>& not_its_own);
  void add(const TimelinePoint& point);

  // Returns a warning if rows were lost.
  std::optional<std::string> finish();

 private:
  [[noreturn]] void fail(std::string_view why) const;
  void append(std::string_view rows);
  std::string write_rows();

  std::string given_path_;
  TimelineWith with_;
  std::optional<std::string> path_;
  Place place_;
  Pipe points_;
  Helper writer_;
  bool dropped_ = false;
  off_t size_ = 0;
  int error_ = 0;
};

}  // namespace cgleash
