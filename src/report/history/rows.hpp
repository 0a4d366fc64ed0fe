// What the readers of histories in rows and columns share.
#pragma once

#include "report/history/job_run.hpp"
#include "report/read/input.hpp"
#include "report/read/table.hpp"

namespace cgleash::report {

// The last row's values. Each is nothing where the column is missing, or the field empty, "-", "None" or
// "Unknown". One that cannot be read is a Failure.
class Fields {
 public:
  explicit Fields(const Table& table) : table_(table) {}

  [[nodiscard]] std::string_view text(Column column) const;
  [[nodiscard]] std::optional<double> number(Column column) const;  // A % after it is dropped.
  [[nodiscard]] std::optional<double> count(Column column) const;   // Slurm writes 2048 as 2K. 0 is nothing.
  [[nodiscard]] std::optional<Bytes> size(Column column) const;
  [[nodiscard]] std::optional<Seconds> clock_time(Column column) const;
  [[nodiscard]] std::optional<Seconds> duration(Column column, Seconds plain_unit) const;
  [[nodiscard]] std::optional<Moment> moment(Column column, Seconds plain_unit) const;

  // `wanted` is what the field should have been, as in "a size".
  [[noreturn]] void refuse(Column column, std::string_view wanted) const;

 private:
  template <typename Read>
  auto value(Column column, std::string_view wanted, Read read) const;

  const Table& table_;
};

// Calls `use` for each row. A row that is damaged, or for which `use` throws a Failure, is left out.
void for_each_row(Lines& lines, Table& table, const RunSink& sink, const std::function<void()>& use,
                  const std::function<void(std::string_view line)>& on_damage = {});

}  // namespace cgleash::report
