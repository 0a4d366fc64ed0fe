#include "report/read/json_text.hpp"

#include <nlohmann/json.hpp>

#include "cgleash/text.hpp"
#include "report/text/layout.hpp"

namespace cgleash::report {

bool JsonText::take(std::string_view& input) {
  bool is_closed = false;
  std::size_t end = 0;
  for (; end < input.size() && !is_closed; ++end) {
    const char c = input[end];
    if (c == '"') {
      in_string_ = !in_string_;
    } else if (in_string_) {
      if (c == '\\' && end + 1 < input.size()) ++end;
    } else if (c == '{' || c == '[') {
      deepest_ = std::max(deepest_, ++depth_);
    } else if (c == '}' || c == ']') {
      is_closed = --depth_ == 0;
    }
  }
  text += input.substr(0, end);
  input.remove_prefix(end);
  return is_closed;
}

Json JsonText::parse() const {
  constexpr int depth_limit = 32;
  if (deepest_ > depth_limit) throw Failure("it is nested deeper than the limit of {} levels.", depth_limit);
  try {
    return Json::parse(text);
  } catch (const Json::exception& error) {
    // The message starts with the exception's name in brackets, and may quote a token of any length.
    const std::string_view message = error.what();
    throw Failure("it is not valid JSON ({}).", clip(message.substr(message.find(' ') + 1), 200));
  }
}

}  // namespace cgleash::report
