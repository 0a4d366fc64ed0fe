#include "report/why/mail.hpp"

#include <algorithm>
#include <array>

#include "cgleash/text.hpp"
#include "report/read/input.hpp"

namespace cgleash::report {
namespace {

// The length of the colour code at the start of the text, as "grep --color" writes them, or 0.
std::size_t colour_code(std::string_view text) {
  if (!text.starts_with("\033[")) return 0;
  const auto end = text.find_first_not_of("0123456789;", 2);
  return end != std::string_view::npos && (text[end] == 'm' || text[end] == 'K') ? end + 1 : 0;
}

std::string undecorated(std::string_view line) {
  // The no-break space and the curly double quotes.
  constexpr std::array<std::pair<std::string_view, char>, 3> typography{
      {{"\u00A0", ' '}, {"“", '"'}, {"”", '"'}}};
  std::string plain;
  while (!line.empty()) {
    const auto* const fancy = std::find_if(typography.begin(), typography.end(),
                                           [&](const auto& one) { return line.starts_with(one.first); });
    std::size_t length = colour_code(line);
    if (length == 0) {
      plain += fancy == typography.end() ? line.front() : fancy->second;
      length = fancy == typography.end() ? 1 : fancy->first.size();
    }
    line.remove_prefix(length);
  }
  return plain;
}

std::ptrdiff_t quote_depth(std::string_view line) {
  const auto marks = line.substr(0, line.find_first_not_of("> \t"));
  return std::count(marks.begin(), marks.end(), '>');
}

}  // namespace

std::string unquote_mail(std::string_view pasted) {
  pasted = plain_text(pasted);
  if (pasted.find("HoldReason =3D") != std::string_view::npos) {
    throw Failure("the text is a raw mail, in quoted-printable. Copy it from a mail reader instead.");
  }
  std::string text;
  text.reserve(pasted.size() + 1);
  std::ptrdiff_t depth = 0;
  bool in_string = false;
  bool in_bracket = false;
  while (!pasted.empty()) {
    const std::string line = undecorated(take_line(pasted));
    // One more ">" on a single line inside a string or brackets is no quoting, but a wrapped "A > B".
    const auto marks = quote_depth(line);
    if (!(in_string || in_bracket) || marks != depth + 1 || quote_depth(pasted) >= marks) depth = marks;
    std::string_view rest = line;
    for (auto i = depth; i > 0; --i) rest.remove_prefix(rest.find('>') + 1);
    in_string = !trim(rest).empty() && in_string != (std::count(rest.begin(), rest.end(), '"') % 2 == 1);
    in_bracket = std::ranges::count(rest, '(') > std::ranges::count(rest, ')');
    text.append(rest).append("\n");
  }
  return text;
}

}  // namespace cgleash::report
