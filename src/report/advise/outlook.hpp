// What a job may need: each earlier run of its label, as it would go today and on this job's input.
#pragma once

#include <vector>

#include "report/advise/advise.hpp"
#include "report/advise/experience.hpp"

namespace cgleash::report {

// A lesson, with its sizes moved.
struct Prospect {
  const Lesson* run = nullptr;
  Bytes need;
  Bytes least_request;
};

// A run that only sets a floor.
struct Bound {
  const Lesson* run = nullptr;
  double share = 1;      // So much of its figures holds for this job, whose input may be smaller.
  bool is_fresh = true;  // No run that started after it has been measured.
};

struct Outlook {
  std::vector<Prospect> measured;  // The oldest first.
  std::vector<Bound> bounds;

  bool follows_input = false;
  std::optional<Bytes> largest_input;  // Set if this job's is larger still.
  double growth = 1;                   // By so much.
  bool is_guess = false;               // The need rises with the input, and this one is far beyond the runs'.
  bool drifts = false;                 // The need rises or falls steadily from run to run.
  bool has_shifted = false;            // It has moved to a new level, and the runs before that count less.
};

// The outlook points into the record.
Outlook look_ahead(const Record& record, std::optional<Bytes> input, Policy policy);

}  // namespace cgleash::report
