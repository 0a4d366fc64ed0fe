// Tells what a file holds by its first lines, and hands it to the reader for that.
#pragma once

#include "report/history/job_run.hpp"
#include "report/read/lines.hpp"

namespace cgleash::report {

enum class Content { jobs, timeline, unknown };

// Throws a Failure, which gives only the cause, if the rest of the file cannot be read.
Content read_records(Lines& lines, const RunSink& sink);

}  // namespace cgleash::report
