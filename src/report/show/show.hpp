// What became of one job, for a terminal.
#pragma once

#include <cstddef>
#include <string>
#include <vector>

#include "cgleash/report.hpp"
#include "report/read/timeline.hpp"
#include "report/text/layout.hpp"

namespace cgleash::report {

struct JobReports {
  std::string path;  // Of the report to show in full.
  Report report;
  std::string whole_job;  // Lines on all the reports together. Empty if the one is all that the job has.
};

// The first rank's report brings along those beside it. Throws a Failure unless all are of one job.
JobReports read_job_reports(const std::vector<std::string>& paths);

// A sentence or two. On the job's own machine it looks for the launcher, and elsewhere it asks Slurm.
std::string describe_liveness(const JobFacts& job);

// The timeline may be empty, and so may the two texts.
std::string show(const Report& report, const Timeline& timeline, Palette palette,
                 const std::string& whole_job = "", const std::string& liveness = "");

// The highest need in each of `cells` equal stretches of time, scaled to the highest of all,
// and blank where none was measured. Empty if none was at all.
std::string sparkline(const Timeline& timeline, std::size_t cells);

// The command with its words quoted where a shell would need that. Not yet printable.
std::string command_line(const JobFacts& job);

// "job 12.0, user u, host n1, started ..., ran 12 s", as far as known. Not yet printable.
std::string circumstances(const JobFacts& job);

}  // namespace cgleash::report
