#include "report/read/table.hpp"

#include <csv.h>

#include <algorithm>

#include "cgleash/text.hpp"
#include "report/text/letters.hpp"

namespace cgleash::report {
namespace {

constexpr std::size_t most_fields = 1000;

void free_parser(csv_parser* parser) {
  csv_free(parser);
  delete parser;
}

}  // namespace

Table::Table(std::string_view header, char separator)
    : separator_(separator), parser_(new csv_parser, free_parser) {
  csv_init(parser_.get(), 0);
  csv_set_delim(parser_.get(), static_cast<unsigned char>(separator));
  csv_set_blk_size(parser_.get(), std::size_t{64} << 10);
  // sacct quotes nothing, so there a quote is part of a name.
  if (separator == '|' && header.find('"') == std::string_view::npos) csv_set_quote(parser_.get(), '\0');
  split(header);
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

Column Table::column(std::initializer_list<std::string_view> names) const {
  for (const std::string_view name : names) {
    const auto found = std::ranges::find(header_, lowercase(name));
    if (found != header_.end()) return {static_cast<std::size_t>(found - header_.begin()), name};
  }
  return {};
}

void Table::split(std::string_view line) {
  fields_.clear();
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
    if (may_hold_bars_ && separator_ == '|') {
      const auto first = fields_.begin() + static_cast<std::ptrdiff_t>(may_hold_bars_.place);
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

bool Table::read(std::string_view line) {
  split(line);
  if (std::ranges::all_of(fields_, [](std::string_view field) { return field.empty(); })) return false;
  fit_to_header();
  return !std::equal(fields_.begin(), fields_.end(), header_.begin(), same_letters);
}

}  // namespace cgleash::report
