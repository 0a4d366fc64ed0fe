#include "report/why/passage.hpp"

#include "cgleash/text.hpp"
#include "report/read/figures.hpp"

namespace cgleash::report {
namespace {

// A cgroup's path in Kubernetes has some 250 characters. The bound keeps a search linear.
constexpr std::size_t longest_gap = 500;
constexpr std::string_view decimal_digits = "0123456789";

// The plain text that a pattern starts with, as it is searched for.
std::string plain_start(std::string_view pattern) {
  std::string plain = lowercase(pattern.substr(0, pattern.find('{')));
  std::erase(plain, ' ');
  return plain;
}

}  // namespace

Paste::Paste(std::string_view text) {
  char blank = '\0';
  for (const char c : text) {
    if (c != ' ' && c != '\t' && c != '\n') {
      letters_ += c;
      blanks_ += blank;
      blank = '\0';
    } else if (blank != '\n') {
      blank = c == '\n' ? '\n' : ' ';
    }
  }
  lower_ = lowercase(letters_);
}

Passage Passage::part(std::size_t start, std::size_t end) const {
  const std::size_t length = end - start;
  return {letters_.substr(start, length), lower_.substr(start, length), blanks_.substr(start, length)};
}

std::string Passage::text() const {
  std::string text;
  for (std::size_t i = 0; i < letters_.size(); ++i) {
    if (i > 0 && blanks_[i] != '\0') text += blanks_[i];
    text += letters_[i];
  }
  return text;
}

// No plain text shows where this gap ends. It is one word, or a size that goes on after a blank: with its
// unit, or with more digits on the next line.
std::size_t Passage::last_gap_length() const {
  const auto word_end = [&](std::size_t start) {
    return std::min(blanks_.find_first_not_of('\0', start + 1), blanks_.size());
  };
  std::size_t end = word_end(0);
  while (end < lower_.size() && read_size(lower_.substr(0, word_end(end))) &&
         (blanks_[end] == '\n' || decimal_digits.find(lower_[end]) == std::string_view::npos)) {
    end = word_end(end);
  }
  return end;
}

std::optional<Match> Passage::at_start(std::string_view pattern) const {
  Match match{.before = part(0, 0), .after = *this};
  while (true) {
    const std::string plain = plain_start(pattern);
    if (!match.after.lower_.starts_with(plain)) return std::nullopt;
    match.after = match.after.part(plain.size());
    const auto gap_start = pattern.find('{');
    match.text += pattern.substr(0, gap_start);
    if (gap_start == std::string_view::npos) return match;

    const char kind = pattern[gap_start + 1];
    pattern.remove_prefix(pattern.find('}') + 1);
    const Passage near = match.after.part(0, longest_gap);
    if (kind == '#' && near.lower_.find_first_of(decimal_digits) != 0) return std::nullopt;
    const Passage reach = near.part(0, kind == '*' ? longest_gap : near.blanks_.find(' ', 1));
    const auto length = pattern.empty() ? near.last_gap_length() : near.lower_.find(plain_start(pattern));
    if (!pattern.empty() && length > reach.lower_.size()) return std::nullopt;
    std::string& value = match.values.emplace_back(near.part(0, length).text());
    std::erase(value, '\n');
    match.text += value;
    match.after = match.after.part(length);
  }
}

std::vector<Match> Passage::all(const Patterns& patterns, std::size_t most) const {
  std::vector<std::string> openings(patterns.size());
  std::ranges::transform(patterns, openings.begin(), plain_start);
  std::vector<std::size_t> next(patterns.size());
  std::ranges::transform(openings, next.begin(), [&](const std::string& one) { return lower_.find(one); });
  std::vector<Match> matches;
  for (std::size_t end = 0; matches.size() < most && std::ranges::min(next) != std::string::npos;) {
    const auto which = static_cast<std::size_t>(std::ranges::min_element(next) - next.begin());
    const std::size_t start = next[which];
    next[which] = lower_.find(openings[which], start + 1);
    auto match = start < end ? std::nullopt : part(start).at_start(patterns[which]);
    if (!match) continue;
    match->pattern = which;
    match->before = part(end, start);
    if (!matches.empty()) matches.back().after = match->before;
    end = lower_.size() - match->after.lower_.size();
    matches.push_back(std::move(*match));
  }
  return matches;
}

bool Passage::has(const Patterns& patterns) const { return !all(patterns, 1).empty(); }

std::string Passage::value(std::string_view pattern) const {
  const auto matches = all({pattern}, 1);
  return matches.empty() ? "" : matches[0].values.back();
}

int Passage::count(std::string_view pattern) const {
  return static_cast<int>(std::clamp<std::int64_t>(to_integer(value(pattern)).value_or(0), 0, 1 << 20));
}

std::optional<Bytes> Passage::size(std::string_view pattern, Bytes plain_unit) const {
  const auto size = read_size(value(pattern), plain_unit);
  return size == Bytes{} ? std::nullopt : size;
}

Passage Passage::until(std::string_view pattern) const {
  const auto matches = all({pattern}, 1);
  return matches.empty() ? *this : matches[0].before;
}

}  // namespace cgleash::report
