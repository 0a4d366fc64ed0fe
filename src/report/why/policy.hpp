// What an HTCondor policy expression objected to.
#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "htcondor/ad.hpp"

namespace cgleash::report {

struct PolicyFinding {
  enum class Subject {
    memory,
    virtual_size,
    disk,
    unclear,  // It tests several things, and the ad does not show which it was.
    broken,   // It could not be evaluated.
  };

  Subject subject = Subject::memory;
  std::string attribute;  // The one that is too high. For a broken expression, one that the ad lacks.
  std::optional<Bytes> used;
  std::optional<Bytes> allowed;

  friend bool operator==(const PolicyFinding&, const PolicyFinding&) = default;
};

// The reason quotes the expression, or is free text.
PolicyFinding examine_policy(std::string_view reason, const Ad& ad);

}  // namespace cgleash::report
