// Taking text apart, and showing text that came from outside.
#pragma once

#include <fmt/format.h>

#include <cerrno>
#include <cstring>
#include <stdexcept>
#include <vector>

#include "cgleash/units.hpp"

namespace cgleash {

class Failure : public std::runtime_error {
 public:
  template <typename... Args>
  explicit Failure(fmt::format_string<Args...> text, Args&&... args)
      : std::runtime_error(fmt::format(text, std::forward<Args>(args)...)) {}
};

inline const char* reason(int error = errno) { return std::strerror(error); }

// In double quotes, with control characters and invalid UTF-8 written as escapes.
std::string in_quotes(std::string_view text);

// One line that is safe on a terminal: as in_quotes(), but quotes and backslashes stay as they are.
std::string printable(std::string_view text);

// Quoted only if a shell would need that.
std::string shell_word(std::string_view text);

// "SIGTERM", "SIGRTMIN+2".
std::string signal_name(int signal);

// In UTF-8, text must not be cut before such a byte.
constexpr bool continues_character(char byte) { return (static_cast<unsigned char>(byte) & 0xC0U) == 0x80U; }

// Without its byte-order mark. Throws a Failure, which gives only the cause, for what is not 8-bit text.
std::string_view plain_text(std::string_view bytes);

// Removes the first line from `text`, and returns it without its LF, CRLF or CR.
std::string_view take_line(std::string_view& text);

constexpr char small_letter(char c) { return c >= 'A' && c <= 'Z' ? static_cast<char>(c - 'A' + 'a') : c; }
std::string lowercase(std::string_view text);
std::string_view trim(std::string_view text);

// The non-empty pieces between any of the separators.
std::vector<std::string_view> split(std::string_view text, std::string_view separators = " \t\n");

bool has_word(std::string_view text, std::string_view word, std::string_view separators = " \t\n");

// The whole text, blanks around it aside, must be the number.
std::optional<std::int64_t> to_integer(std::string_view text, int base = 10);

// The same with a fraction or an exponent, and no blanks.
std::optional<double> to_number(std::string_view text);

// The rest of the line that starts with "key " or "key:", as in memory.stat and /proc/PID/status.
std::optional<std::string_view> keyed_text(std::string_view lines, std::string_view key);

// A count that the kernel keeps. It is 0 if this kernel lacks it, and never above `unlimited`.
std::int64_t counter(std::string_view lines, std::string_view key);
Bytes counted_size(std::string_view lines, std::string_view key, Bytes unit = {1});

// `names` are in the order of the enum's values.
template <typename Enum, typename Names>
constexpr std::optional<Enum> value_named(std::string_view text, const Names& names) {
  const auto found = std::ranges::find(names, text);
  return found == names.end() ? std::nullopt : std::optional(static_cast<Enum>(found - names.begin()));
}

}  // namespace cgleash
