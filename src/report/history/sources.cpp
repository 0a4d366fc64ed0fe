// All the runs in the files and folders that the user named.
#include <filesystem>
#include <unordered_map>

#include "cgleash/text.hpp"
#include "report/history/readers.hpp"
#include "report/history/whole_job.hpp"
#include "report/read/reports.hpp"
#include "report/text/console.hpp"

namespace cgleash::report {
namespace {

constexpr std::string_view what_to_give =
    "Give JSON reports of cgleash, the output of \"condor_history -l\" or of sacct with its header, "
    "HTCondor's user log, PBS's accounting log, a Nextflow trace or Snakemake's benchmark files.";

class Sources {
 public:
  Sources(std::size_t files, const TakeRun& take, std::size_t most)
      : files_(files), most_(most), take_(take) {}

  void read(const std::string& path) {
    name_ = path == "-" ? "standard input" : in_quotes(path);
    folder_ =
        path == "-" ? "" : ("." / std::filesystem::path(path)).parent_path().lexically_normal().native();
    path_ = path;
    named_in_file_ = 0;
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
      ++files_read_;
      count(run);
    }
    parts_.hand_over(take_);
    progress_.erase();
    if (repeated_ != 0) say("counted " + count_of(repeated_, "job") + " once that several files list.");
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
    const bool is_csv = lowercase(path).ends_with(".csv");
    if (!is_csv) throw Failure("it is neither a report nor a history. {}", what_to_give);
    say(fmt::format("passed over {}: it has no header of a history. {}", name_, what_to_give));
  }

  // A report that says "running" may be an older copy of one in a later file.
  void take(JobRun& run) {
    if (run.verdict == Verdict::running && !run.by_scheduler && has_node_record(path_)) {
      const std::string identity = run.identity;
      run = run_of(load_report(path_));
      run.identity = identity;
    }
    if (run.folder.empty()) run.folder = folder_;
    run.file = path_;
    run.verdict == Verdict::running && !run.by_scheduler ? running_.push_back(std::move(run)) : count(run);
  }

  // Exports of a history often overlap.
  bool is_in_earlier_file(const JobRun& run) {
    if (files_ == 1 || run.identity.empty()) return false;
    const auto was_read = [this](const std::string& name) {
      return first_files_.try_emplace(std::hash<std::string>()(name), files_read_).first->second !=
             files_read_;
    };
    const bool is_known = was_read(run.identity);
    return run.is_last_report() ? was_read(run.identity_of_attempt()) : is_known;
  }

  void count(JobRun& run) {
    if (is_in_earlier_file(run)) {
      ++repeated_;
      return;
    }
    // Not a Failure, which would only leave out this record.
    if (++runs_ > most_) {
      throw std::length_error(fmt::format("there are more than the limit of {} jobs. Give fewer.", most_));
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
  std::size_t most_;
  const TakeRun& take_;
  RunSink sink_{[this](JobRun& run) { take(run); }, [this](std::string_view cause) { leave_out(cause); }};
  Progress progress_;
  std::unordered_map<std::size_t, std::size_t> first_files_;  // By a hash of the run's identity.
  JobParts parts_;
  std::vector<JobRun> running_;

  std::string path_;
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

bool read_runs(const std::vector<std::string>& paths, const TakeRun& take, std::size_t most) {
  const ReportFiles files = find_reports(paths);
  for (const std::string& problem : files.problems) complain(problem);
  if (files.paths.empty()) {
    throw Failure("found no reports. {} A .csv file is read only if it is named itself.", what_to_give);
  }
  Sources sources(files.paths.size(), take, most);
  for (const std::string& path : files.paths) sources.read(path);
  sources.mention_private_files();
  if (sources.found_nothing()) throw Failure("found no reports. {}", what_to_give);
  return sources.finish() && files.problems.empty();
}

void read_files(const std::vector<std::string>& files, const TakeRun& take,
                const std::function<bool(std::size_t)>& has_enough) {
  Sources sources(files.size(), take, most_runs);
  for (const std::string& path : files) {
    if (has_enough && has_enough(sources.jobs_held_back())) break;
    sources.read(path);
  }
  sources.finish();
}

}  // namespace cgleash::report
