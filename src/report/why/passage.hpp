// Finding a program's fixed wordings in pasted text, in any letter case and however it was wrapped.
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace cgleash::report {

struct Match;

// A stretch of a Paste. A pattern is in lower case and starts with plain text. In it, {} stands for part of a
// word, and {*} for a few words.
class Passage {
 public:
  Passage(std::string_view text, std::string_view lower) : text_(text), lower_(lower) {}

  [[nodiscard]] bool has(std::string_view pattern) const;
  [[nodiscard]] std::vector<Match> all(std::string_view pattern) const;

  // What the last gap of the pattern stands for, or nothing.
  [[nodiscard]] std::string_view first_value(std::string_view pattern) const;
  [[nodiscard]] std::string_view last_value(std::string_view pattern) const;

  // Up to where the pattern first stands, or all.
  [[nodiscard]] Passage until(std::string_view pattern) const;

 private:
  [[nodiscard]] std::optional<Match> first(std::string_view pattern) const;
  [[nodiscard]] Passage part(std::size_t start, std::size_t end = std::string_view::npos) const;

  std::string_view text_;
  std::string_view lower_;
};

struct Match {
  std::string_view text;
  std::vector<std::string_view> values;  // One for each gap.
  Passage before;                        // Since the last match.
  Passage after;                         // Up to the next.
};

// The text with its blanks folded.
class Paste {
 public:
  explicit Paste(std::string_view text);

  [[nodiscard]] Passage whole() const { return {text_, lower_}; }

 private:
  std::string text_;
  std::string lower_;
};

}  // namespace cgleash::report
