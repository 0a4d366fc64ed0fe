// All the runs in the files and folders that the user named.
#pragma once

#include <functional>
#include <string>
#include <vector>

#include "report/history/job_run.hpp"

namespace cgleash::report {

// Each takes some 100 bytes in a summary.
constexpr std::size_t most_runs = 50'000'000;

// Names on standard error what it passes over, and returns false if any of that was damaged.
// Throws a Failure if there is no file to read.
bool read_runs(const std::vector<std::string>& paths, const std::function<void(const JobRun&)>& take);

// Reads these files in turn, until the caller has enough. It names what is damaged, and may find no job.
// Jobs that can have several reports are taken last, and `has_enough` is told how many of those there are.
void read_files(const std::vector<std::string>& files, const std::function<void(const JobRun&)>& take,
                const std::function<bool(std::size_t)>& has_enough);

}  // namespace cgleash::report
