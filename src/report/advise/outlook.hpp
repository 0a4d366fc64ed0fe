// What a job may need: each earlier run of its label, as it would go today and on this job's input.
#pragma once

#include <vector>

#include "report/advise/experience.hpp"

namespace cgleash::report {

// A lesson, with its sizes moved.
struct Prospect {
  const Lesson* run = nullptr;
  Bytes need;
  Bytes least_request;
};

struct Bound : Prospect {
  bool is_fresh = true;       // No run that started after it has been measured.
  bool is_explained = false;  // A measured need is above it: most likely that of the same job's next attempt.
};

struct Outlook {
  std::vector<Prospect> measured;  // The oldest first.
  std::vector<Bound> bounds;

  bool follows_input = false;
  std::optional<Bytes> largest_input;  // Set if this job's is larger still.
  bool drifts = false;                 // The need rises or falls steadily from run to run.
  bool has_shifted = false;            // It has moved to a new level, and the runs before that are left out.
};

// A lower level counts once `runs_to_lower` runs in a row have kept to it.
// The outlook points into the record.
Outlook look_ahead(const Record& record, std::optional<Bytes> input, std::size_t runs_to_lower);

}  // namespace cgleash::report
