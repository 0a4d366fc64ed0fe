// Memory over time, as CSV.
#pragma once

#include "model/observation.hpp"
#include "sys/files.hpp"

namespace cgleash {

// Keeps the highest and the lowest point of each stretch of time. A stretch is a fixed share of the job's
// age, so the rows grow only with its logarithm, and none is ever rewritten.
class Thinning {
 public:
  // The rows that are complete.
  std::string add(const TimelinePoint& point);
  std::string finish();

 private:
  struct Stretch {
    TimelinePoint highest;
    TimelinePoint lowest;
  };
  std::optional<Stretch> open_;
  Seconds ends_{};
};

class TimelineFile {
 public:
  explicit TimelineFile(const std::string& path);  // Throws a Failure.

  // Absolute. Nothing for a pipe or a device.
  [[nodiscard]] const std::optional<std::string>& path() const { return path_; }

  void add(const TimelinePoint& point) { append(thinning_.add(point)); }

  // Returns a warning if rows were lost.
  std::optional<std::string> finish();

 private:
  void append(std::string_view rows);

  std::optional<std::string> path_;
  Fd file_;
  Thinning thinning_;
  off_t size_ = 0;
  int error_ = 0;
};

}  // namespace cgleash
