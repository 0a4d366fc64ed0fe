#include "htcondor/ad.hpp"

#include <algorithm>
#include <cmath>
#include <limits>

#include "cgleash/text.hpp"

namespace cgleash {

bool is_attribute_name(std::string_view text) {
  return !text.empty() &&
         lowercase(text).find_first_not_of("abcdefghijklmnopqrstuvwxyz0123456789_") == std::string::npos;
}

std::string kind_of_node(std::string_view name) {
  if (name.empty()) return "";
  name.remove_prefix(name.substr(0, name.size() - 1).rfind('+') + 1);
  // The first character stays, whatever it is.
  std::string rest = lowercase(name.substr(1));
  rest.resize(rest.find_last_not_of("-_:.") + 1);
  for (auto at = rest.find_last_of("-_:."); at != std::string::npos; at = rest.find_last_of("-_:.")) {
    const std::string_view word = std::string_view(rest).substr(at + 1);
    if (!is_attribute_name(word) || word.find_first_of("0123456789") == std::string_view::npos) break;
    rest.resize(at);
  }
  rest.resize(rest.find_last_not_of("0123456789") + 1);
  return std::string(name.substr(0, 1 + rest.size()));
}

std::size_t closing_quote(std::string_view text) {
  std::size_t at = text.find('"', 1);
  while (at != std::string_view::npos && text[at - 1] == '\\') at = text.find('"', at + 1);
  return at;
}

std::string string_literal(std::string_view value) { return '"' + with_backslashes(value, "\"") + '"'; }

void Ad::set(std::string_view name, std::string_view expression) {
  expressions_[lowercase(name)] = expression;
}

Ad::Ad(std::string_view text) {
  if (text.starts_with("\xEF\xBB\xBF")) text.remove_prefix(3);  // A byte-order mark.
  for (int number = 1; !text.empty(); ++number) {
    const auto end = std::min(text.find('\n'), text.size());
    const auto line = trim(text.substr(0, end));
    text.remove_prefix(std::min(end + 1, text.size()));
    if (line.empty() || line.starts_with('#')) continue;
    const auto equals = line.find('=');
    if (equals == 0 || equals >= line.size() - 1) throw Failure("line {} is not \"Name = value\"", number);
    set(trim(line.substr(0, equals)), trim(line.substr(equals + 1)));
  }
}

std::optional<std::string> Ad::expression(std::string_view name) const {
  const auto found = expressions_.find(lowercase(name));
  if (found == expressions_.end() || lowercase(found->second) == "undefined") return std::nullopt;
  return found->second;
}

std::optional<std::string> Ad::string(std::string_view name) const {
  const std::string text = expression(name).value_or("");
  if (text.size() < 2 || text.front() != '"' || text.back() != '"') return std::nullopt;
  const std::size_t last = text.size() - 1;
  if (closing_quote(text) < last) return std::nullopt;
  std::string value;
  for (std::size_t i = 1; i < last; ++i) {
    // A backslash before the last quote escapes nothing.
    if (text[i] != '\\' || text[i + 1] != '"' || i + 1 == last) value += text[i];
  }
  return value;
}

std::optional<std::int64_t> Ad::count(std::string_view name) const {
  const auto number = to_integer(expression(name).value_or(""));
  return number >= 0 && number <= std::numeric_limits<std::int32_t>::max() ? number : std::nullopt;
}

std::optional<bool> Ad::boolean(std::string_view name) const {
  const std::string text = lowercase(expression(name).value_or(""));
  return text == "true" || text == "false" ? std::optional(text == "true") : std::nullopt;
}

std::optional<Bytes> Ad::megabytes(std::string_view name) const {
  const double number = to_number(expression(name).value_or("")).value_or(0);
  const double bytes = number * static_cast<double>(mebibytes(1).count);
  const bool sane =
      bytes >= static_cast<double>(page_size().count) && bytes < static_cast<double>(unlimited.count);
  if (!sane) return std::nullopt;
  return Bytes{std::llround(bytes)};
}

std::string with_backslashes(std::string_view text, std::string_view special) {
  std::string result;
  for (const char c : text) result.append(special.find(c) == std::string_view::npos ? "" : "\\").push_back(c);
  return result;
}

}  // namespace cgleash
