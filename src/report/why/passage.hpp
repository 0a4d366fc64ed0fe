// Finding a program's fixed wordings in pasted text, in any letter case and however it was wrapped.
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "cgleash/units.hpp"

namespace cgleash::report {

struct Match;
using Patterns = std::vector<std::string_view>;

// A stretch of a Paste. A terminal wraps even in the middle of a word, so blanks play no part in a search.
// In a pattern, {} stands for part of a word, {#} for one that starts with a digit, and {*} for a few words.
class Passage {
 public:
  Passage(std::string_view letters, std::string_view lower, std::string_view blanks)
      : letters_(letters), lower_(lower), blanks_(blanks) {}

  // In the order of the text. Where two start at the same place, the earlier pattern wins.
  [[nodiscard]] std::vector<Match> all(const Patterns& patterns, std::size_t most = SIZE_MAX) const;
  [[nodiscard]] std::optional<Match> at_start(std::string_view pattern) const;
  [[nodiscard]] bool has(const Patterns& patterns) const;

  // What the last gap stands for where the pattern first stands, or else "", 0 or nothing.
  [[nodiscard]] std::string value(std::string_view pattern) const;
  [[nodiscard]] int count(std::string_view pattern) const;
  [[nodiscard]] std::optional<Bytes> size(std::string_view pattern, Bytes plain_unit = {1}) const;

  // Up to where the pattern first stands, or all.
  [[nodiscard]] Passage until(std::string_view pattern) const;

  // In lower case, and without blanks.
  [[nodiscard]] std::string_view squeezed() const { return lower_; }
  [[nodiscard]] std::string text() const;

 private:
  [[nodiscard]] Passage part(std::size_t start, std::size_t end = std::string_view::npos) const;
  [[nodiscard]] std::size_t last_gap_length() const;

  std::string_view letters_;
  std::string_view lower_;
  std::string_view blanks_;
};

struct Match {
  std::string text;                 // The pattern with its gaps filled in.
  std::vector<std::string> values;  // One for each gap, without line ends.
  Passage before;                   // Since the last match.
  Passage after;                    // Up to the next.
  std::size_t pattern = 0;          // Which of them it was.
};

class Paste {
 public:
  explicit Paste(std::string_view text);

  [[nodiscard]] Passage whole() const { return {letters_, lower_, blanks_}; }

 private:
  std::string letters_;  // All but the blanks.
  std::string lower_;
  std::string blanks_;  // What stood before each letter: a space, a line end, or else 0.
};

}  // namespace cgleash::report
