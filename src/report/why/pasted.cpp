#include "report/why/pasted.hpp"

#include <algorithm>
#include <array>
#include <cctype>
#include <nlohmann/json.hpp>
#include <utility>

#include "cgleash/text.hpp"
#include "report/read/input.hpp"
#include "report/read/json_text.hpp"
#include "report/text/layout.hpp"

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
    const auto* fancy =
        std::ranges::find_if(typography, [&](auto one) { return line.starts_with(one.first); });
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

constexpr auto npos = std::string_view::npos;
constexpr std::string_view blanks = " \t\n";

std::string_view skipping(std::string_view text, std::string_view skipped) {
  return text.substr(std::min(text.find_first_not_of(skipped), text.size()));
}

bool starts_with_one_of(std::string_view text, std::string_view characters) {
  return !text.empty() && characters.find(text.front()) != npos;
}

// Removes "Name =" and the blanks after it, and returns the name. If the text starts otherwise, it stays.
std::string_view take_name(std::string_view& text) {
  const auto in_name = [](unsigned char c) { return std::isalnum(c) != 0 || c == '_'; };
  const std::string_view name(text.begin(), std::ranges::find_if_not(text, in_name));
  if (name.empty()) return {};
  const auto rest = skipping(text.substr(name.size()), blanks);
  if (!rest.starts_with('=') || starts_with_one_of(rest.substr(1), "=?!")) return {};
  text = skipping(rest.substr(1), blanks);
  return name;
}

// Removes a value up to the end of its line, and of those that `goes_on` takes for its continuation.
template <typename Test>
std::string_view take_lines(std::string_view& text, Test goes_on) {
  std::size_t end = text.find_first_of(";\n");
  for (std::size_t start = 0; end != npos && text[end] == '\n'; end = text.find_first_of(";\n", start)) {
    auto next = skipping(text.substr(end + 1), " \t");
    if (!goes_on(trim(text.substr(start, end - start)), next) || !take_name(next).empty()) break;
    start = end + 1;
  }
  const auto value = text.substr(0, end);
  text.remove_prefix(value.size());
  return value;
}

std::string take_string(std::string_view& text) {
  const std::size_t end = closing_quote(text);
  // A quote with more after it opens the next string: this one lost its end.
  if (end != npos && starts_with_one_of(skipping(text.substr(end + 1), " \t"), "\n;]")) {
    return std::string(std::exchange(text, text.substr(end + 1)).substr(0, end + 1));
  }
  return string_literal(
      take_lines(text, [](auto, std::string_view next) { return !next.starts_with('\n'); }).substr(1));
}

std::string take_expression(std::string_view& text) {
  std::ptrdiff_t open = 0;
  const auto value = take_lines(text, [&](std::string_view line, std::string_view next) {
    constexpr std::string_view operators = "*+/?:&|";
    open += std::count(line.begin(), line.end(), '(') - std::count(line.begin(), line.end(), ')');
    if (next.starts_with("***") || next.starts_with('\n')) return false;
    return open > 0 || (!line.empty() && operators.find(line.back()) != npos) ||
           starts_with_one_of(next, operators);
  });
  return fold_blanks(value.substr(0, value.find_last_not_of(" ]") + 1));
}

void read_long_form(std::string_view text, AdSplitter& ads) {
  while (!(text = skipping(text, " \t[")).empty()) {
    if (text.starts_with('\n')) {
      ads.end_block();
    } else if (text.starts_with("*** ")) {
      // The history file's banner ends an ad. It repeats some attributes, and may have been wrapped.
      const auto last_field = text.substr(0, 200).find("CompletionDate");
      if (last_field != npos) {
        ads.end_ad();
        text.remove_prefix(last_field);
      }
    } else if (const auto name = take_name(text); !name.empty()) {
      ads.add(name, text.starts_with('"') ? take_string(text) : take_expression(text));
    }
    // "condor_q -long:new" parts attributes with semicolons.
    const auto end = text.find_first_of(";\n");
    if (end == npos) break;
    const bool semicolon = text[end] == ';';
    text = skipping(text.substr(end + 1), " \t");
    if (semicolon && text.starts_with('\n')) text.remove_prefix(1);
  }
}

// Removes what comes before the next ad in JSON, which opens a line or is the next of an array.
std::string_view take_until_json(std::string_view& text) {
  const std::string_view all = text;
  while (!(text = skipping(text, "[, \t\n")).empty()) {
    if (text.starts_with('{') && skipping(text.substr(1), blanks).starts_with('"')) break;
    take_line(text);
  }
  return all.substr(0, all.size() - text.size());
}

Json take_json_ad(std::string_view& text) {
  JsonText ad;
  ad.take(text);
  // If more attributes follow, a stray bracket has closed the ad. The parser then names the place.
  if (text.starts_with(',') && skipping(text.substr(1), blanks).starts_with('"')) ad.take(text);
  // Wrapping puts line ends into strings, where JSON allows none.
  std::ranges::replace(ad.text, '\n', ' ');
  try {
    return ad.parse();
  } catch (const Failure& failure) {
    throw Failure("{} Paste all of it, or only the hold message.", failure.what());
  }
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

void find_json_records(std::string_view text, const std::function<void(const Json&)>& visit) {
  for (take_until_json(text); !text.empty(); take_until_json(text)) visit(take_json_ad(text));
}

void find_job_ads(std::string_view text, const JobAdVisitor& visit) {
  AdSplitter ads(visit);
  read_long_form(take_until_json(text), ads);
  ads.end_ad();
  find_json_records(text, [&](const Json& ad) { ads.add_json(ad); });
}

}  // namespace cgleash::report
