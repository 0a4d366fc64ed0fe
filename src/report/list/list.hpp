// A line for each job, so that some of them can be submitted again.
#pragma once

#include <optional>
#include <string>
#include <unordered_map>
#include <vector>

#include "report/history/job_run.hpp"
#include "report/text/layout.hpp"

namespace cgleash::report {

constexpr std::size_t most_listed = 10'000'000;

enum class ListFormat { table, csv, ids };

class JobList {
 public:
  // With no verdict, jobs of all verdicts are listed.
  JobList(ListFormat format, std::vector<Verdict> verdicts, std::optional<Moment> since)
      : format_(format), verdicts_(std::move(verdicts)), since_(since) {}

  void add(const JobRun& run);

  // In the order of the jobs' starts. `notes` gets what the user should be told beside it.
  std::string text(Palette palette, std::vector<std::string>& notes) &&;

 private:
  struct Line {
    Moment started;
    std::size_t work;  // A hash of the job's id, label and command.
    Row cells;
  };

  ListFormat format_;
  std::vector<Verdict> verdicts_;
  std::optional<Moment> since_;
  std::vector<Line> lines_;
  std::unordered_map<std::size_t, Moment> last_starts_;  // By the work.
  std::size_t undated_ = 0;
  std::size_t without_id_ = 0;
};

}  // namespace cgleash::report
