// The job and machine ads that HTCondor's starter writes.
#include <limits>

#include "cgleash/text.hpp"
#include "htcondor/ad.hpp"
#include "target.hpp"

namespace cgleash::fuzz {
namespace {

Ad parse(std::string_view text) { return Ad(text); }

void try_attribute(const Ad& ad, std::string_view name) {
  const auto expression = ad.expression(name);
  const auto text = ad.string(name);
  const auto count = ad.count(name);
  const auto flag = ad.boolean(name);
  const auto size = ad.megabytes(name);
  const int types = (text ? 1 : 0) + (flag ? 1 : 0) + (count || size ? 1 : 0);
  require(types <= (expression ? 1 : 0), "a value has one type at most");
  require(expression == ad.expression(lowercase(name)), "a name matches in any case");
  if (size) require(*size >= page_size() && *size <= unlimited, "a size is in range");
  if (count) {
    require(*count >= 0 && *count <= std::numeric_limits<std::int32_t>::max(), "a count is in range");
    require(*count == 0 || size == mebibytes(*count), "a whole number of MiB is exact");
  }
  if (!text) return;
  std::string quoted;
  for (const char c : *text) quoted += c == '"' ? "\\\"" : std::string(1, c);
  require(Ad("A = \"" + quoted + "\"").string("A") == text, "a string reads back");
}

}  // namespace

void try_input(std::string_view input) {
  const auto ad = accepted(parse, input);
  const auto saved = has_bom_or_cr(input) ? ad : accepted(parse, with_bom_and_crlf(input));
  require(ad.has_value() == saved.has_value(), "a BOM and CRLF do not damage an ad");
  if (!ad || !saved) return;
  for (const auto line : split(input, "\n")) {
    const auto name = trim(line.substr(0, line.find('=')));
    try_attribute(*ad, name);
    require(ad->expression(name) == saved->expression(name), "a BOM and CRLF change no value");
  }
  require(Ad(std::string(input) + "\nMEMORY = 7").count("Memory") == 7, "no line reaches into the next");
}

}  // namespace cgleash::fuzz
