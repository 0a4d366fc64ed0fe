// A JSON report, back into the Report that it was written from.
#pragma once

#include <string>
#include <string_view>

#include "cgleash/report.hpp"
#include "report/read/json_text.hpp"

namespace cgleash::report {

constexpr Bytes report_size_limit = mebibytes(16);

// Unknown fields are ignored. Throws a Failure that says what is wrong.
Report report_from(const Json& json);

// The text must be one report.
Report parse_report(std::string_view json);

// As parse_report(); the Failure names the file.
Report load_report(const std::string& path);

}  // namespace cgleash::report
