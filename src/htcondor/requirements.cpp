#include "htcondor/requirements.hpp"

#include <string>
#include <vector>

#include "cgleash/text.hpp"
#include "htcondor/ad.hpp"

namespace cgleash::htcondor {
namespace {

// The conditions that "&&" joins outside any brackets. None if one of them could be false and the whole true.
std::vector<std::string_view> conditions_of(std::string_view text) {
  std::vector<std::string_view> conditions;
  std::size_t start = 0;
  int depth = 0;
  for (std::size_t at = 0; at < text.size(); ++at) {
    const std::string_view rest = text.substr(at);
    if (rest.starts_with('"')) at += std::min(closing_quote(rest), rest.size());
    if (rest.starts_with('(')) ++depth;
    if (rest.starts_with(')')) --depth;
    if (depth != 0) continue;
    if (rest.starts_with("||") || (rest.starts_with('?') && !rest.starts_with("?="))) return {};
    if (!rest.starts_with("&&")) continue;
    conditions.push_back(trim(text.substr(start, at - start)));
    start = ++at + 1;
  }
  conditions.push_back(trim(text.substr(start)));
  return conditions;
}

// HTCondor writes a blank on each side of an operator.
std::optional<std::int64_t> most_starts_by(std::string_view comparison) {
  const std::string text = lowercase(comparison);
  const auto words = split(text);
  if (words.size() != 3 || !has_word("numjobstarts my.numjobstarts", words[0])) return std::nullopt;
  const auto number = to_integer(words[2]);
  if (!number || *number < 0 || *number >= INT32_MAX) return std::nullopt;
  if (has_word("== =?= is <=", words[1])) return *number + 1;
  return words[1] == "<" ? number : std::nullopt;
}

}  // namespace

std::optional<std::int64_t> most_starts(std::string_view requirements) {
  constexpr int most_parts = 1000;  // Brackets can be nested without end.
  if (lowercase(requirements).find("numjobstarts") == std::string::npos) return std::nullopt;
  std::optional<std::int64_t> most;
  std::vector<std::string_view> parts{requirements};
  for (std::size_t next = 0; next < parts.size() && next < most_parts; ++next) {
    for (const std::string_view condition : conditions_of(parts[next])) {
      if (condition.starts_with('(') && condition.ends_with(')')) {
        parts.push_back(condition.substr(1, condition.size() - 2));
      }
      if (const auto starts = most_starts_by(condition)) most = std::min(*starts, most.value_or(*starts));
    }
  }
  return most;
}

}  // namespace cgleash::htcondor
