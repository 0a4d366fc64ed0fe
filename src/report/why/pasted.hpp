// Text that went through a terminal, a clipboard and mail, and the records in it.
#pragma once

#include <string>
#include <string_view>

#include "report/read/ads.hpp"

namespace cgleash::report {

// Undoes quoting, colour and typography, but not wrapping. Every line of the result ends in LF.
std::string unquote_mail(std::string_view pasted);

// Visits the ads in unquoted text, in long or JSON form, whatever stands around them. It undoes the
// wrapping of lines and tells one ad from the next.
void find_job_ads(std::string_view text, const JobAdVisitor& visit);

// Visits each JSON object that opens a line, or is the next of an array.
void find_json_records(std::string_view text, const std::function<void(const Json&)>& visit);

}  // namespace cgleash::report
