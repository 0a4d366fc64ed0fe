// HTCondor's job ads, as people paste them.
#pragma once

#include <functional>

#include "classad/ad.hpp"

namespace cgleash::inspect {

// Visits the ads in unquoted text, in long or JSON form, whatever stands around them. It undoes the
// wrapping of lines and tells one ad from the next. Only the attributes that bear on a hold are kept.
using JobAdVisitor = std::function<void(const Ad&)>;
void find_job_ads(std::string_view text, const JobAdVisitor& visit);

// A string's content, or else the expression, with its blanks folded. Empty if it is undefined.
std::string text_of(const Ad& ad, std::string_view name);

}  // namespace cgleash::inspect
