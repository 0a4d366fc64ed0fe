#include "report/text/layout.hpp"

#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>

#include "cgleash/text.hpp"

namespace cgleash::report {

constexpr Bytes least_in_gibibytes = mebibytes(1024) * 10;

std::size_t width_of(std::string_view text) {
  // fmt knows which characters are wide, and shows that only by how much it pads.
  const std::size_t room = 2 * text.size() + 1;
  return room - (fmt::formatted_size("{:<{}}", text, room) - text.size());
}

std::string clip(std::string_view text, std::size_t most) {
  // No character takes more than 4 bytes, so what lies past this cannot show.
  std::string shown = printable(text.substr(0, 4 * (most + 2)));
  if (width_of(shown) <= most) return shown;
  constexpr std::string_view more = "...";
  std::size_t kept = 0;
  for (std::size_t end = 1, width = more.size(); end < shown.size(); ++end) {
    if (continues_character(shown[end])) continue;
    width += width_of(std::string_view(shown).substr(kept, end - kept));
    if (width > most) break;
    kept = end;
  }
  return shown.erase(kept).append(more);
}

std::string clip_name(std::string_view name, std::size_t most) {
  std::string shown = printable(name.substr(name.size() - std::min(name.size(), 4 * (most + 2))));
  if (width_of(shown) <= most) return shown;
  const std::string start = clip(name, most / 3);
  std::size_t kept = shown.size();
  for (std::size_t from = kept - 1, width = width_of(start); from > 0; --from) {
    if (continues_character(shown[from])) continue;
    width += width_of(std::string_view(shown).substr(from, kept - from));
    if (width > most) break;
    kept = from;
  }
  return start + shown.substr(kept);
}

std::string fold_blanks(std::string_view text) { return fmt::to_string(fmt::join(split(trim(text)), " ")); }

std::vector<std::string> wrap(std::string_view text, std::size_t width) {
  std::vector<std::string> lines;
  std::size_t used = 0;
  for (const std::string_view word : split(text, " ")) {
    const std::size_t needed = width_of(word);
    if (lines.empty() || used + 1 + needed > width) {
      lines.emplace_back(word);
      used = needed;
    } else {
      lines.back().append(" ").append(word);
      used += 1 + needed;
    }
  }
  return lines;
}

std::string paragraph(std::string_view text, std::string_view lead) {
  const std::string next_line = '\n' + std::string(lead.size(), ' ');
  return fmt::format("{}{}\n", lead, fmt::join(wrap(printable(text), page_width - lead.size()), next_line));
}

std::string table(const std::vector<Row>& rows, std::string_view alignment, std::string_view indent) {
  std::vector<std::size_t> widths(alignment.size());
  for (const Row& row : rows) {
    for (std::size_t i = 0; i < row.size(); ++i) widths.at(i) = std::max(widths.at(i), width_of(row[i]));
  }
  std::string text;
  for (const Row& row : rows) {
    std::string line(indent);
    for (std::size_t i = 0; i < row.size(); ++i) {
      const std::string padding(widths[i] - width_of(row[i]), ' ');
      line.append(alignment[i] == '>' ? padding + row[i] : row[i] + padding).append("  ");
    }
    text.append(line, 0, line.find_last_not_of(' ') + 1).append("\n");
  }
  return text;
}

void drop_empty_columns(std::vector<Row>& rows, std::string& alignment, const Row& titles) {
  for (std::size_t column = alignment.size(); column-- > 0;) {
    const auto is_empty = [column](const Row& row) { return row[column] == "-"; };
    const bool is_optional = std::ranges::count(titles, rows.front()[column]) > 0;
    if (!is_optional || !std::all_of(rows.begin() + 1, rows.end(), is_empty)) continue;
    for (Row& row : rows) row.erase(row.begin() + static_cast<std::ptrdiff_t>(column));
    alignment.erase(column, 1);
  }
}

std::string size_text(std::optional<Bytes> size) {
  if (!size) return "-";
  if (*size < least_in_gibibytes) return human(*size);
  return fmt::format("{} GiB", std::round(ratio(*size * 10, mebibytes(1024))) / 10);
}

std::string request_text(std::optional<Bytes> request) {
  if (!request || *request < least_in_gibibytes) return size_text(request);
  return fmt::format("{} GiB", std::ceil(ratio(*request * 10, mebibytes(1024))) / 10);
}

std::string with_commas(std::size_t count) {
  return count < 1000 ? std::to_string(count)
                      : fmt::format("{},{:03}", with_commas(count / 1000), count % 1000);
}

std::string markup_text(std::string_view text) {
  std::string escaped;
  for (const char c : printable(text)) {
    escaped += c == '&' ? "&amp;" : c == '<' ? "&lt;" : c == '>' ? "&gt;" : std::string_view(&c, 1);
  }
  return escaped;
}

std::string csv_text(std::string_view text) {
  const std::string shown = printable(text);
  std::string field = trim(shown).find_first_of("=+-@") == 0 ? "\"'" : "\"";
  for (const char c : shown) field.append(c == '"' ? 2 : 1, c);
  return field + '"';
}

std::string time_text(std::optional<Seconds> time) { return time ? duration(*time) : "-"; }

std::string percent_text(std::optional<double> share) {
  if (!share) return "-";
  if (*share >= 0.995 && *share < 1) return ">99%";
  return *share > 0 && *share < 0.005 ? "<1%" : fmt::format("{:.0f}%", *share * 100);
}

std::string count_of(std::size_t count, std::string_view noun) {
  return fmt::format("{} {}{}", with_commas(count), noun, count == 1 ? "" : "s");
}

std::string Palette::paint(Colour colour, std::string_view text) const {
  return enabled ? fmt::format("\033[{}m{}\033[0m", static_cast<int>(colour), text) : std::string(text);
}

std::string Palette::with_heading(std::string table) const {
  const std::size_t heading = table.find('\n');
  return table.replace(0, heading, paint(Colour::bold, std::string_view(table).substr(0, heading)));
}

}  // namespace cgleash::report
