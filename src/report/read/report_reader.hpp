// A JSON report, back into the Report that it was written from.
#pragma once

#include <string>
#include <string_view>

#include "cgleash/report.hpp"
#include "report/read/json_walk.hpp"

namespace cgleash::report {

constexpr Bytes report_size_limit = mebibytes(16);

// Takes the values of one report. Unknown fields are ignored.
class ReportParser {
 public:
  ReportParser();

  void add(std::string_view path, const JsonValue& value);

  // Throws a Failure that says what is wrong.
  Report finish() &&;

 private:
  Report report_;
  bool has_verdict_ = false;
  // Held back, because a newer format may change any field and may give its number last.
  std::string fault_;
  std::string unknown_name_;
};

// The text must be one report.
Report parse_report(std::string_view json);

// As parse_report(); the Failure names the file.
Report load_report(const std::string& path);

}  // namespace cgleash::report
