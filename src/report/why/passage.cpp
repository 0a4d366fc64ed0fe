#include "report/why/passage.hpp"

#include "cgleash/text.hpp"
#include "report/text/layout.hpp"

namespace cgleash::report {
namespace {

constexpr std::size_t longest_gap = 500;  // A cgroup's path in Kubernetes has some 250 characters.

std::string_view take_plain(std::string_view& pattern) {
  const std::string_view plain = pattern.substr(0, pattern.find('{'));
  pattern.remove_prefix(plain.size());
  return plain;
}

}  // namespace

Paste::Paste(std::string_view text) : text_(fold_blanks(text)), lower_(lowercase(text_)) {}

Passage Passage::part(std::size_t start, std::size_t end) const {
  return {text_.substr(start, end - start), lower_.substr(start, end - start)};
}

std::optional<Match> Passage::first(std::string_view pattern) const {
  const std::string_view opening = take_plain(pattern);
  for (auto start = lower_.find(opening); start != std::string::npos;
       start = lower_.find(opening, start + 1)) {
    std::vector<std::string_view> values;
    std::size_t at = start + opening.size();
    for (std::string_view rest = pattern; !rest.empty() && at != std::string::npos;) {
      const bool one_word = rest.starts_with("{}");
      rest.remove_prefix(one_word ? 2 : 3);
      const std::string_view plain = take_plain(rest);
      const std::string_view near = lower_.substr(at, longest_gap);
      const std::size_t word = std::min(near.find(' '), near.size());
      const std::size_t length = plain.empty() ? word : near.find(plain);
      const bool fits = length != std::string::npos && (!one_word || length <= word);
      values.push_back(text_.substr(at, length));
      at = fits ? at + length + plain.size() : std::string::npos;
    }
    if (at != std::string::npos) {
      return Match{text_.substr(start, at - start), values, part(0, start), part(at)};
    }
  }
  return std::nullopt;
}

bool Passage::has(std::string_view pattern) const { return first(pattern).has_value(); }

std::vector<Match> Passage::all(std::string_view pattern) const {
  std::vector<Match> matches;
  for (auto match = first(pattern); match; match = matches.back().after.first(pattern)) {
    if (!matches.empty()) matches.back().after = match->before;
    matches.push_back(*match);
  }
  return matches;
}

std::string_view Passage::first_value(std::string_view pattern) const {
  const auto match = first(pattern);
  return match ? match->values.back() : "";
}

std::string_view Passage::last_value(std::string_view pattern) const {
  const auto matches = all(pattern);
  return matches.empty() ? "" : matches.back().values.back();
}

Passage Passage::until(std::string_view pattern) const {
  const auto match = first(pattern);
  return match ? match->before : *this;
}

}  // namespace cgleash::report
