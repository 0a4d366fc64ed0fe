#include "report/read/need.hpp"

#include "cgleash/advice.hpp"

namespace cgleash::report {

std::optional<Need> need_of(const Report& report) {
  const MemoryFacts& memory = report.memory;
  if (memory.need && memory.need_is == NeedIs::at_least) return Need{*memory.need, NeedIs::at_least};
  if (const auto limit = limit_reached(report)) return Need{*limit, NeedIs::more_than};
  if (!memory.need) return std::nullopt;
  // Older reports do not say.
  const NeedIs by_default = by_kernel(report.limits.enforcement) ? NeedIs::exact : NeedIs::sampled;
  return Need{*memory.need, classify_need(report, memory.need_is.value_or(by_default))};
}

std::string in_words(Need need) {
  if (need.is == NeedIs::exact) return human(need.bytes);
  if (need.is == NeedIs::sampled) return human(need.bytes) + ", sampled";
  return (need.is == NeedIs::at_least ? "at least " : "more than ") + human(need.bytes);
}

}  // namespace cgleash::report
