// What one run teaches about the memory that jobs of its kind need.
#pragma once

#include <optional>
#include <string>

#include "report/history/job_run.hpp"

namespace cgleash::report {

struct Lesson : Bounds {
  bool maps_files = false;  // Enough of them to mention.
  std::optional<Bytes> input;
  std::optional<Bytes> requested;
  Moment started{};  // 0 if it is unknown.
  Seconds wall{};    // The same.

  [[nodiscard]] bool is_measured() const { return covers == Covers::all; }
  [[nodiscard]] bool succeeded() const { return is_measured() || covers == Covers::a_part; }
};

// Nothing for a run that has no figure, and no gap that could hide one.
inline std::optional<Lesson> lesson_of(const JobRun& run) {
  if (!run.bounds) return std::nullopt;
  return Lesson{*run.bounds,   run.mapped * 17 > run.bounds->high, run.input,
                run.requested, run.started.value_or(Moment{}),     run.wall.value_or(Seconds{})};
}

// A run without a label goes by its command.
inline const std::string& label_of(const JobRun& run) { return run.label.empty() ? run.command : run.label; }

}  // namespace cgleash::report
