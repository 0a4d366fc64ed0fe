// The requests for each attempt of one job. Summary, advise and replay all get them here.
#pragma once

#include <string>
#include <vector>

#include "cgleash/units.hpp"
#include "report/advise/advise.hpp"
#include "report/advise/outlook.hpp"

namespace cgleash::report {

// An attempt that is too small is taken to hold its request for this share of the job's time.
constexpr double time_to_fail = 0.5;

struct Demand {
  Bytes request;  // The least that it fits in.
  double weight = 1;
};

// The last request fits them all.
std::vector<Bytes> cheapest_ladder(std::vector<Demand> demands);

// All that may be known of a job before it runs.
struct Question {
  std::optional<Bytes> input;
  std::optional<Bytes> usual_request;  // What its user would have asked for.
  Bytes least;                         // In whole MiB.
  bool has_one_retry = false;          // The second attempt may be the last.
};

// The least request that a bound calls for.
struct Floor {
  const Lesson* run = nullptr;
  Bytes request;
  std::size_t from_attempt = 1;
  bool is_on_ladder = false;

  [[nodiscard]] Bytes at(std::size_t attempt) const;
};

struct Choice {
  Outlook outlook;
  std::vector<Bytes> ladder;  // From the measured runs or, without any, from the usual request.
  std::vector<Floor> floors;
  bool leaves_default = false;  // The ladder is a step down from the usual request, and above what runs need.
  bool is_blind = false;        // A run has a gap, and no request that could stand. There is no safe advice.

  [[nodiscard]] bool has_advice() const { return !is_blind && !(ladder.empty() && floors.empty()); }

  // A run's request stands, because its record lacks something.
  [[nodiscard]] bool has_gap() const {
    return std::ranges::any_of(floors, [](const Floor& floor) { return floor.run->has_gap; });
  }

  // For attempt 1 or later, in whole MiB. Each is larger than the one before, until they reach `unlimited`.
  [[nodiscard]] Bytes request(std::size_t attempt) const;

  // The run whose bound decides that request, if one does.
  [[nodiscard]] const Lesson* raised_by(std::size_t attempt) const;
};

// The choice points into the record. Under thrifty, a new label starts as the `others` suggest.
Choice choose_requests(const Record& record, const Question& question, Policy policy,
                       const Experience& others = {});

// The rest of a sentence that starts "Ask for 2 GiB, because".
std::string reason_for(const Choice& choice, const Question& question, std::size_t attempt);

}  // namespace cgleash::report
