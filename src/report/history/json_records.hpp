// Reports and job ads in JSON: one, several in a row, or an array of them.
#pragma once

#include "report/history/job_run.hpp"
#include "report/read/lines.hpp"

namespace cgleash::report {

bool opens_json(std::string_view line);

// The next line must open one. Throws a Failure for a damaged array, or if the only record is damaged.
void read_json_records(Lines& lines, const RunSink& sink);

}  // namespace cgleash::report
