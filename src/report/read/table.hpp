// Lines of fields under a header, as schedulers print them and spreadsheets save them.
#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

struct csv_parser;

namespace cgleash::report {

struct Column {
  std::size_t place = SIZE_MAX;
  std::string_view name;

  explicit operator bool() const { return place != SIZE_MAX; }
};

class Table {
 public:
  // The separator is the first of |, tab, comma and semicolon with which `fits` accepts the header.
  static std::optional<Table> under(std::string_view header, const std::function<bool(const Table&)>& fits);

  // A table in columns of fixed width, which the runs of dashes under its header give.
  static std::optional<Table> ruled(std::string_view header, std::string_view dashes);

  // The first of these that the header has, in any letter case. The names must outlive the column.
  [[nodiscard]] Column column(std::initializer_list<std::string_view> names) const;

  // Fields beyond the header's number are then taken for a | in the text of `name`, or of a `comment` that
  // ends the row. The caller must check the column `between` them, which a wrong guess shifts.
  void allow_bars_in(Column name, Column comment, Column between);

  // If the file ends in a digit of one of these, with no line end, the number may have been longer.
  void refuse_cut_end_in(std::initializer_list<Column> columns);

  // False for a row that is empty, gives totals or repeats the header. A Failure's text goes after "line N".
  bool read(std::string_view line, bool has_line_end = true);

  // Of the last row, for as long as its line is valid. Empty for a column that the header lacks.
  [[nodiscard]] std::string_view operator[](Column column) const {
    return column ? fields_[column.place] : std::string_view();
  }

  [[nodiscard]] char separator() const { return separator_; }

 private:
  Table(std::string_view header, char separator, std::string_view dashes = {});
  void split_by_width(std::string_view line);
  void split(std::string_view line);
  void fit_to_header();

  char separator_;
  std::unique_ptr<csv_parser, void (*)(csv_parser*)> parser_;
  std::vector<std::string> header_;
  std::string dashes_;
  Column name_with_bars_;
  Column comment_with_bars_;
  bool refuses_cut_end_ = false;
  std::vector<char> text_;  // What the fields point into.
  std::vector<std::string_view> fields_;
};

}  // namespace cgleash::report
