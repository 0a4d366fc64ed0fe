// HTCondor's job ads, and the figures in them.
#pragma once

#include <functional>
#include <map>
#include <optional>
#include <string>
#include <string_view>

#include "cgleash/report.hpp"
#include "htcondor/ad.hpp"
#include "report/read/json_text.hpp"

namespace cgleash::report {

using JobAdVisitor = std::function<void(const Ad&)>;

// Whether it bears on a job's memory or its end. Other attributes are not kept.
bool is_wanted_attribute(std::string_view name);

// A blank line may part two ads, or be the work of a mail program. Only a name that comes again tells.
class AdSplitter {
 public:
  explicit AdSplitter(JobAdVisitor visit) : visit_(std::move(visit)) {}

  void add(std::string_view spelling, std::string_view expression);

  // A whole ad from "condor_q -json".
  void add_json(const Json& ad);

  void end_block();  // At a blank line.
  void end_ad();

 private:
  void hand_over();

  JobAdVisitor visit_;
  std::map<std::string, std::string> ad_;
  std::map<std::string, std::string> block_;
};

// A string's content, or else the expression, with its blanks folded. Empty if it is undefined.
std::string text_of(const Ad& ad, std::string_view name);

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
