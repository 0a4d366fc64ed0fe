// HTCondor's job ads, as people paste them.
#pragma once

#include "report/read/ad_splitter.hpp"

namespace cgleash::report {

// Visits the ads in unquoted text, in long or JSON form, whatever stands around them. It undoes the
// wrapping of lines and tells one ad from the next.
void find_job_ads(std::string_view text, const JobAdVisitor& visit);

// Visits each JSON object that opens a line, or is the next of an array.
void find_json_records(std::string_view text, const std::function<void(const Json&)>& visit);

}  // namespace cgleash::report
