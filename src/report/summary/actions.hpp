// What is most worth doing about a fleet's memory.
#pragma once

#include <string>
#include <vector>

#include "report/summary/summary.hpp"

namespace cgleash::report {

// Printable text.
struct Recommendation {
  std::string what;
  std::string why;
};

// Up to three, the most pressing first.
std::vector<Recommendation> most_worth_doing(const Summary& summary);

}  // namespace cgleash::report
