// The requests for each attempt of one job. Both advise and replay get them here.
#pragma once

#include <string>

#include "report/advise/advice_options.hpp"
#include "report/advise/outlook.hpp"

namespace cgleash::report {

// All that may be known of a job before it runs.
struct Question {
  std::string label;
  std::optional<Bytes> input;
  std::optional<Bytes> usual_request;  // What its user would have asked for.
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

  // For attempt 1 or later, in whole MiB. Each is larger than the one before, until they reach `unlimited`.
  [[nodiscard]] Bytes request(std::size_t attempt) const;

  // The run whose bound decides that request, if one does.
  [[nodiscard]] const Lesson* raised_by(std::size_t attempt) const;
};

// Nothing if the label has no lessons, and there is no usual request. The choice points into the experience.
std::optional<Choice> choose_requests(const Experience& experience, const Question& question, Policy policy);

}  // namespace cgleash::report
