// The reports that `show` is given, which may be those of a job's steps, ranks and nodes.
#pragma once

#include <string>
#include <vector>

#include "cgleash/report.hpp"

namespace cgleash::report {

struct JobReports {
  std::string path;  // Of the report to show in full.
  Report report;
  std::string whole_job;  // Lines on all the reports together. Empty if the one is all that the job has.
};

// The first rank's report brings along those beside it. Throws a Failure unless all are of one job.
JobReports read_job_reports(const std::vector<std::string>& paths);

}  // namespace cgleash::report
