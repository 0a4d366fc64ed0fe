#include "report/read/need.hpp"

#include "cgleash/advice.hpp"
#include "report/text/layout.hpp"

namespace cgleash::report {

std::optional<Need> need_of(const Report& report) {
  const MemoryFacts& memory = report.memory;
  if (memory.need && memory.need_is == NeedIs::at_least) return Need{*memory.need, NeedIs::at_least};
  // In an allocation, others have filled a part of the limit.
  const auto limit = report.allocation ? std::nullopt : limit_reached(report);
  if (limit) return Need{*limit, NeedIs::more_than};
  if (!memory.need) return std::nullopt;
  // Older reports do not say.
  const NeedIs by_default = by_kernel(report.limits.enforcement) ? NeedIs::exact : NeedIs::sampled;
  return Need{*memory.need, classify_need(report, memory.need_is.value_or(by_default))};
}

std::optional<Need> allocation_need_of(const Report& report) {
  if (!report.allocation) return std::nullopt;
  Need need{report.allocation->need, report.allocation->need_is};
  if (need.is == NeedIs::more_than) {
    need.bytes = limit_reached(report).value_or(report.limits.requested.value_or(need.bytes));
  }
  return need;
}

std::string need_text(const std::optional<Need>& need) {
  constexpr std::array<const char*, 4> signs{"", "", ">= ", "> "};
  return need ? signs.at(static_cast<std::size_t>(need->is)) + size_text(need->bytes) : "-";
}

std::string in_words(Need need) {
  if (need.is == NeedIs::exact) return size_text(need.bytes);
  if (need.is == NeedIs::sampled) return size_text(need.bytes) + ", sampled";
  return (need.is == NeedIs::at_least ? "at least " : "more than ") + size_text(need.bytes);
}

}  // namespace cgleash::report
