// Tells one job ad from the next in a stream of attributes.
#pragma once

#include <functional>
#include <map>
#include <string>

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

}  // namespace cgleash::report
