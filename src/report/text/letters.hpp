// Comparing words as schedulers do.
#pragma once

#include <algorithm>
#include <string_view>

#include "cgleash/text.hpp"

namespace cgleash::report {

// In any letter case.
inline bool same_letters(std::string_view a, std::string_view b) {
  return std::ranges::equal(a, b, {}, small_letter, small_letter);
}

}  // namespace cgleash::report
