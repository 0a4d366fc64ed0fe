#include "report/history/sources.hpp"

#include <filesystem>
#include <unordered_set>

#include "cgleash/text.hpp"
#include "report/history/records.hpp"
#include "report/history/whole_job.hpp"
#include "report/read/report_files.hpp"
#include "report/text/console.hpp"

namespace cgleash::report {
namespace {

constexpr std::string_view what_to_give =
    "Give JSON reports of cgleash, the output of \"condor_history -l\" or of sacct with its header, "
    "HTCondor's "
    "user log, PBS's accounting log, a Nextflow trace or Snakemake's benchmark files.";

// Exports of a history often overlap.
class EarlierFiles {
 public:
  bool list(const JobRun& run) {
    if (run.identity.empty()) return false;
    const std::size_t key = std::hash<std::string>()(run.identity);
    if (earlier_.contains(key)) return true;
    present_.push_back(key);
    return false;
  }

  void next_file() {
    earlier_.insert(present_.begin(), present_.end());
    present_.clear();
  }

 private:
  std::unordered_set<std::size_t> earlier_;
  std::vector<std::size_t> present_;
};

class Sources {
 public:
  Sources(std::size_t files, const std::function<void(const JobRun&)>& take) : files_(files), take_(take) {}

  void read(const std::string& path) {
    name_ = path == "-" ? "standard input" : in_quotes(path);
    folder_ =
        path == "-" ? "" : ("." / std::filesystem::path(path)).parent_path().lexically_normal().native();
    named_in_file_ = 0;
    earlier_.next_file();
    try {
      Lines lines = Lines::of_file(path);
      const Content content = read_records(lines, sink_);
      if (content == Content::jobs) ++files_of_jobs_;
      if (content == Content::unknown) refuse_unknown(path);
    } catch (const Failure& failure) {
      if (path != "-" && is_private(path)) {
        ++private_files_;
      } else {
        say(fmt::format("cannot read {}: {}", name_, failure.what()));
        ++damaged_files_;
      }
    }
    if (++files_read_ % 500 == 0) progress_.show(fmt::format("Read {} of {} reports", files_read_, files_));
  }

  [[nodiscard]] bool found_nothing() const { return files_of_jobs_ == 0 && damaged_files_ == 0; }

  void mention_private_files() {
    if (private_files_ == 0) return;
    say(fmt::format("passed over {} of other users.", count_of(private_files_, "private file")));
  }

  [[nodiscard]] std::size_t jobs_held_back() const { return parts_.jobs(); }

  bool finish() {
    for (JobRun& run : running_) {
      earlier_.next_file();
      count(run);
    }
    parts_.hand_over(take_);
    progress_.erase();
    if (repeated_ != 0) {
      say(fmt::format("counted {} once that several files list.", count_of(repeated_, "job")));
    }
    if (damaged_records_ != 0) say(fmt::format("left out {}.", count_of(damaged_records_, "damaged record")));
    if (damaged_files_ != 0) say(fmt::format("left out {} of {}.", damaged_files_, count_of(files_, "file")));
    return damaged_files_ == 0 && damaged_records_ == 0;
  }

 private:
  void say(std::string_view text) {
    progress_.erase();
    complain(text);
  }

  // "summary *" may well name a spreadsheet that is none of our business.
  void refuse_unknown(const std::string& path) {
    if (!has_csv_name(path)) throw Failure("it is neither a report nor a history. {}", what_to_give);
    say(fmt::format("passed over {}: it has no header of a history. {}", name_, what_to_give));
  }

  // A report that says "running" may be an older copy of one in a later file.
  void take(JobRun& run) {
    if (run.folder.empty()) run.folder = folder_;
    run.verdict == Verdict::running && !run.by_scheduler ? running_.push_back(std::move(run)) : count(run);
  }

  void count(JobRun& run) {
    if (earlier_.list(run)) {
      ++repeated_;
      return;
    }
    // Not a Failure, which would only leave out this record.
    if (++runs_ > most_runs) {
      throw std::length_error(
          fmt::format("there are more than the limit of {} jobs. Give fewer.", most_runs));
    }
    if (runs_ % 50'000 == 0 && runs_ > 2 * files_read_) progress_.show(fmt::format("Read {} jobs", runs_));
    run.part ? parts_.add(std::move(run)) : take_(run);
  }

  void leave_out(std::string_view cause) {
    constexpr std::size_t most_named_in_file = 5;
    ++damaged_records_;
    if (++named_in_file_ <= most_named_in_file) say(fmt::format("in {}, {}", name_, cause));
  }

  std::size_t files_;
  const std::function<void(const JobRun&)>& take_;
  RunSink sink_{[this](JobRun& run) { take(run); }, [this](std::string_view cause) { leave_out(cause); }};
  Progress progress_;
  EarlierFiles earlier_;
  JobParts parts_;
  std::vector<JobRun> running_;

  std::string name_;
  std::string folder_;
  std::size_t named_in_file_ = 0;

  std::size_t files_read_ = 0;
  std::size_t files_of_jobs_ = 0;
  std::size_t private_files_ = 0;
  std::size_t damaged_files_ = 0;
  std::size_t damaged_records_ = 0;
  std::size_t runs_ = 0;
  std::size_t repeated_ = 0;
};

}  // namespace

bool read_runs(const std::vector<std::string>& paths, const std::function<void(const JobRun&)>& take) {
  const ReportFiles files = find_reports(paths);
  for (const std::string& problem : files.problems) complain(problem);
  if (files.paths.empty()) {
    throw Failure("found no reports. {} A .csv file is read only if it is named itself.", what_to_give);
  }
  Sources sources(files.paths.size(), take);
  for (const std::string& path : files.paths) sources.read(path);
  sources.mention_private_files();
  if (sources.found_nothing()) throw Failure("found no reports. {}", what_to_give);
  return sources.finish() && files.problems.empty();
}

void read_files(const std::vector<std::string>& files, const std::function<void(const JobRun&)>& take,
                const std::function<bool(std::size_t)>& has_enough) {
  Sources sources(files.size(), take);
  for (auto path = files.begin(); path != files.end() && !has_enough(sources.jobs_held_back()); ++path) {
    sources.read(*path);
  }
  sources.finish();
}

}  // namespace cgleash::report
