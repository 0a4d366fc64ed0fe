// Words and figures on a page. Text from outside goes through printable() or clip() first.
#pragma once

#include <algorithm>
#include <cstddef>
#include <string>
#include <string_view>
#include <vector>

#include "cgleash/text.hpp"
#include "cgleash/units.hpp"

namespace cgleash::report {

constexpr std::size_t page_width = 80;

// The terminal columns that the text takes.
std::size_t width_of(std::string_view text);

// Printable, and ended with "..." if it was longer than `most` columns.
std::string clip(std::string_view text, std::size_t most);

// The same for a name, with the "..." nearer its start: the names in a pipeline differ only at their ends.
std::string clip_name(std::string_view name, std::size_t most);

// Trimmed, with one space for each run of blanks and line ends.
std::string fold_blanks(std::string_view text);

// Breaks at spaces only, so a long word makes a long line.
std::vector<std::string> wrap(std::string_view text, std::size_t width);

// Printable and wrapped to the page, with `lead` before the first line and the others aligned under it.
std::string paragraph(std::string_view text, std::string_view lead = "");

// Aligned columns. `alignment` has '<' or '>' for each.
using Row = std::vector<std::string>;
std::string table(const std::vector<Row>& rows, std::string_view alignment, std::string_view indent = "");

// Takes out the columns with these titles, if they have only "-" below the first row.
void drop_empty_columns(std::vector<Row>& rows, std::string& alignment, const Row& titles);

// "1100 MiB", "26.5 GiB", or "-" for nothing. Five digits of MiB, as human() gives, are hard to compare.
std::string size_text(std::optional<Bytes> size);

// The same, but rounded up, so that it is safe to ask for.
std::string request_text(std::optional<Bytes> request);

// "1,234,567".
std::string with_commas(std::size_t count);

// Printable, and safe between the tags of SVG or HTML.
std::string markup_text(std::string_view text);

// In quotes. A spreadsheet runs a cell that starts like a formula, unless an apostrophe comes first.
std::string csv_text(std::string_view text);

// Both give "-" for nothing.
std::string time_text(std::optional<Seconds> time);
std::string percent_text(std::optional<double> share);

// "1 job", "2,000 jobs".
std::string count_of(std::size_t count, std::string_view noun);

enum class Colour { bold = 1, red = 31, green = 32, yellow = 33 };

struct Palette {
  bool enabled = false;
  [[nodiscard]] std::string paint(Colour colour, std::string_view text) const;
  [[nodiscard]] std::string with_heading(std::string table) const;  // Its first line is bold.
};

// In any letter case.
inline bool same_letters(std::string_view a, std::string_view b) {
  return std::ranges::equal(a, b, {}, small_letter, small_letter);
}

}  // namespace cgleash::report
