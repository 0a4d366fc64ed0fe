#include "report/history/rows.hpp"

#include "cgleash/text.hpp"
#include "report/text/layout.hpp"

namespace cgleash::report {

std::string_view Fields::text(Column column) const {
  const std::string_view field = table_[column];
  return field == "-" ? "" : field;
}

void Fields::refuse(Column column, std::string_view wanted) const {
  throw Failure("has \"{}\" for {}, which is not {}", clip(table_[column], 40), column.name, wanted);
}

template <typename Read>
auto Fields::value(Column column, std::string_view wanted, Read read) const {
  const std::string_view field = text(column);
  if (field.empty()) return decltype(read(field))();
  const auto found = read(field);
  if (!found && !has_word("none unknown invalid n/a na", lowercase(field))) refuse(column, wanted);
  return found;
}

std::optional<double> Fields::number(Column column) const {
  return value(column, "a plain number", [](std::string_view field) {
    return read_number(trim(field.substr(0, field.size() - (field.ends_with('%') ? 1 : 0))));
  });
}

std::optional<double> Fields::count(Column column) const {
  constexpr std::int64_t most = 1 << 30;
  const auto read = [](std::string_view field) { return read_size(field); };
  const auto found = value(column, "a count such as 4 or 2K", read).value_or(Bytes{}).count;
  return found > 0 && found < most ? std::optional(static_cast<double>(found)) : std::nullopt;
}

std::optional<Bytes> Fields::size(Column column) const {
  return value(column, "a size such as 1.5G", [](std::string_view field) { return read_size(field); });
}

std::optional<Seconds> Fields::clock_time(Column column) const {
  return value(column, "a time such as 1-02:00:00", read_clock_time);
}

std::optional<Seconds> Fields::duration(Column column, Seconds plain_unit) const {
  return value(column, "a time such as 1h 4m 9s",
               [&](std::string_view field) { return read_duration(field, plain_unit); });
}

std::optional<Moment> Fields::moment(Column column, Seconds plain_unit) const {
  return value(column, "a date such as 2026-03-02T08:00:05",
               [&](std::string_view field) { return read_moment(field, plain_unit); });
}

void for_each_row(Lines& lines, Table& table, const RunSink& sink, const std::function<void()>& use,
                  const std::function<void(std::string_view line)>& on_damage) {
  while (const auto line = lines.next()) {
    try {
      if (table.read(*line, lines.has_line_end())) use();
    } catch (const Failure& failure) {
      sink.leave_out(fmt::format("line {} {}.", lines.number(), failure.what()));
      if (on_damage) on_damage(*line);
    }
  }
}

}  // namespace cgleash::report
