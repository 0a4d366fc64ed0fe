#include "report/read/table.hpp"

#include <csv.h>

#include <algorithm>

#include "cgleash/text.hpp"
#include "report/text/layout.hpp"

namespace cgleash::report {
namespace {

constexpr std::size_t most_fields = 1000;

void free_parser(csv_parser* parser) {
  csv_free(parser);
  delete parser;
}

}  // namespace

Table::Table(std::string_view header, char separator, std::string_view dashes)
    : separator_(separator), parser_(new csv_parser, free_parser), dashes_(dashes) {
  csv_init(parser_.get(), 0);
  csv_set_delim(parser_.get(), static_cast<unsigned char>(separator));
  csv_set_blk_size(parser_.get(), std::size_t{64} << 10);
  // sacct quotes nothing, so there a quote is part of a name.
  if (separator == '|' && header.find('"') == std::string_view::npos) csv_set_quote(parser_.get(), '\0');
  if (dashes.empty()) split(header);
  // A header that was pasted has often lost the blanks before it.
  if (!dashes.empty()) fields_ = cgleash::split(header);
  for (const std::string_view name : fields_) header_.push_back(lowercase(name));
}

std::optional<Table> Table::under(std::string_view header, const std::function<bool(const Table&)>& fits) {
  for (const char separator : {'|', '\t', ',', ';'}) {
    if (header.find(separator) == std::string_view::npos) continue;
    Table table(header, separator);
    if (table.header_.size() <= most_fields && fits(table)) return table;
  }
  return std::nullopt;
}

std::optional<Table> Table::ruled(std::string_view header, std::string_view dashes) {
  if (dashes.find_first_not_of("- ") != std::string_view::npos) return std::nullopt;
  Table table(header, ' ', dashes);
  if (table.header_.size() != cgleash::split(dashes).size()) return std::nullopt;
  return table;
}

void Table::allow_bars_in(Column name, Column comment, Column between) {
  if (comment && (comment.place + 1 != header_.size() || (name && name.place > between.place))) return;
  name_with_bars_ = name;
  comment_with_bars_ = comment;
}

void Table::refuse_cut_end_in(std::initializer_list<Column> columns) {
  refuses_cut_end_ = dashes_.empty() && std::ranges::count(columns, header_.size() - 1, &Column::place) != 0;
}

Column Table::column(std::initializer_list<std::string_view> names) const {
  for (const std::string_view name : names) {
    const auto found = std::ranges::find(header_, lowercase(name));
    if (found != header_.end()) return {static_cast<std::size_t>(found - header_.begin()), name};
  }
  return {};
}

// A value touches one edge of its column. A time that is too wide pushes the rest of the row to the right.
void Table::split_by_width(std::string_view line) {
  for (std::size_t start = 0, end = 0; (start = dashes_.find('-', end)) != std::string::npos;) {
    const std::string_view before = line.substr(0, start - end);
    line.remove_prefix(before.size());
    end = std::min(dashes_.find(' ', start), dashes_.size());
    const std::size_t width = end - start;
    const std::string_view cell = line.substr(0, line.find(' ', width));
    const std::string_view value = trim(cell);
    const bool is_aligned =
        value.empty() || cell.front() != ' ' || (cell.size() == width && cell.back() != ' ');
    if (!trim(before).empty() || !is_aligned ||
        (cell.size() > width && value.find(' ') != std::string_view::npos)) {
      throw Failure("is cut short, or out of line with the dashes under the header");
    }
    fields_.push_back(value);
    line.remove_prefix(cell.size());
  }
}

void Table::split(std::string_view line) {
  fields_.clear();
  if (!dashes_.empty()) return split_by_width(line);
  text_.clear();
  text_.reserve(line.size() + 1);  // So that no field moves.
  const auto add = [](void* start, std::size_t size, void* self) {
    Table& table = *static_cast<Table*>(self);
    if (table.fields_.size() > most_fields) return;
    const char* field = static_cast<char*>(start);
    table.fields_.emplace_back(table.text_.data() + table.text_.size(), size);
    table.text_.insert(table.text_.end(), field, field + size);
    table.text_.push_back(table.separator_);
  };
  if (csv_parse(parser_.get(), line.data(), line.size(), add, nullptr, this) != line.size()) {
    throw std::bad_alloc();
  }
  csv_fini(parser_.get(), add, nullptr, this);
}

void Table::fit_to_header() {
  const auto is_empty = [](std::string_view field) { return field.empty(); };
  if (fields_.size() > header_.size() && fields_.size() <= most_fields) {
    const auto extra = static_cast<std::ptrdiff_t>(fields_.size() - header_.size());
    const Column text = comment_with_bars_ && !fields_.back().empty() ? comment_with_bars_ : name_with_bars_;
    if (text && separator_ == '|') {
      const auto first = fields_.begin() + static_cast<std::ptrdiff_t>(text.place);
      *first = {first->begin(), first[extra].end()};
      fields_.erase(first + 1, first + 1 + extra);
    } else if (std::all_of(fields_.end() - extra, fields_.end(), is_empty)) {
      fields_.resize(header_.size());
    }
  }
  if (fields_.size() == header_.size()) return;
  throw Failure("does not have the header's {} fields: {}", header_.size(),
                fields_.size() > header_.size() ? "some value holds the separator"
                                                : "it is cut short, or some value holds a line end");
}

bool Table::read(std::string_view line, bool has_line_end) {
  if (!dashes_.empty() && trim(line) == trim(dashes_)) return false;
  split(line);
  const auto first = std::ranges::find_if(fields_, [](auto field) { return !field.empty() && field != "-"; });
  if (first == fields_.end()) return false;
  if (*first == "Total" || *first == "TOTAL" || *first == "Grand Total") return false;
  fit_to_header();
  const std::string_view last = fields_.back();
  if (!has_line_end && refuses_cut_end_ && last != "0" && !last.empty() &&
      last.find_last_of("0123456789.") == last.size() - 1) {
    throw Failure("ends the file inside a number, so it may be cut short. If it is whole, add a line end");
  }
  return !std::equal(fields_.begin(), fields_.end(), header_.begin(), same_letters);
}

}  // namespace cgleash::report
