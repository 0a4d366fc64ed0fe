#include "inspect/read/need.hpp"

#include "judge/advice.hpp"

namespace cgleash::inspect {

std::optional<Need> need_of(const Report& report) {
  if (const auto limit = limit_reached(report)) {
    return Need{*limit, Need::Is::more_than};
  }
  if (!report.memory.need) return std::nullopt;
  const bool whole = showed_its_need(report);
  return Need{*report.memory.need, whole ? Need::Is::exact : Need::Is::at_least};
}

std::string in_words(Need need) {
  if (need.is == Need::Is::exact) return human(need.bytes);
  return (need.is == Need::Is::at_least ? "at least " : "more than ") + human(need.bytes);
}

}  // namespace cgleash::inspect
