// What a fuzz target defines, and how it states an invariant.
#pragma once

#include <cstdio>
#include <cstdlib>
#include <optional>
#include <string>
#include <string_view>

#include "cgleash/text.hpp"

namespace cgleash::fuzz {

// Each target has its own.
void try_input(std::string_view input);

inline void require(bool holds, const char* invariant) {
  if (holds) return;
  std::fprintf(stderr, "broken invariant: %s\n", invariant);
  std::abort();
}

// Bad input may be refused, but only by a Failure that has a message.
template <typename Parse, typename... Args>
auto accepted(Parse parse, Args&&... args) -> std::optional<decltype(parse(args...))> {
  try {
    return parse(args...);
  } catch (const Failure& failure) {
    require(*failure.what() != '\0', "a refusal says why");
    return std::nullopt;
  }
}

// As Notepad would save it.
inline std::string with_bom_and_crlf(std::string_view text) {
  std::string saved = "\xEF\xBB\xBF";
  for (const char c : text) saved += c == '\n' ? "\r\n" : std::string(1, c);
  return saved;
}

inline bool has_bom_or_cr(std::string_view text) {
  return text.starts_with("\xEF\xBB\xBF") || text.find('\r') != std::string_view::npos;
}

}  // namespace cgleash::fuzz
