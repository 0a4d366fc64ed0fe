// What one run teaches about the memory that jobs of its kind need.
#pragma once

#include <optional>
#include <string>

#include "report/history/job_run.hpp"

namespace cgleash::report {

struct Lesson {
  enum class Kind {
    measured,    // It succeeded, and its need is known.
    at_least,    // It succeeded, but may have needed more than was seen.
    too_little,  // Its request was too small: it was killed, crawled, or filled its heap.
  };

  Kind kind = Kind::measured;
  Bytes need;  // With its mapped files. It is a lower bound, unless the run is measured.
  // For a bound, the launcher's advice. Otherwise the request that a runtime such as Java takes, or 0.
  Bytes least_request;
  bool maps_files = false;  // Enough of them to mention.
  std::optional<Bytes> input;
  std::optional<Bytes> requested;
  Moment started{};    // 0 if it is unknown.
  Seconds wall{};      // The same.
  std::string option;  // These four are as in JobRun.
  int units = 1;
  bool is_part_of_script = false;
  bool is_one_step = false;

  [[nodiscard]] bool succeeded() const { return kind != Kind::too_little; }
};

// Nothing for a run that failed, was killed from outside, has not ended, or has no figure to trust.
std::optional<Lesson> lesson_of(const JobRun& run);

// A run without a label goes by its command.
const std::string& label_of(const JobRun& run);

}  // namespace cgleash::report
