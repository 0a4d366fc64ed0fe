// The figures in a job ad.
#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "cgleash/report.hpp"
#include "htcondor/ad.hpp"

namespace cgleash::report {

// Works out numbers, attributes, + - * / and parentheses, as in "((ResidentSetSize + 1023) / 1024)".
// Nothing for any other expression, or if an attribute is missing.
std::optional<double> evaluate(const Ad& ad, std::string_view expression);

// Nothing for 0, which HTCondor writes until it has measured.
std::optional<Bytes> size_in(const Ad& ad, std::string_view name, Bytes unit);

// What cgleash wrote into the ad.
struct Measured {
  Verdict verdict = Verdict::exited;
  std::string summary;
  std::optional<Bytes> need;
  std::optional<NeedIs> need_is;
  std::optional<Bytes> advice;
  std::optional<Bytes> limit;

  friend bool operator==(const Measured&, const Measured&) = default;
};

// Nothing if it wrote no last word on the job's last run.
std::optional<Measured> measured_in(const Ad& ad);

}  // namespace cgleash::report
