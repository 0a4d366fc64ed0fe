// The lessons that advice is drawn from: for each label, those of its newest runs.
#pragma once

#include <map>
#include <optional>
#include <set>
#include <span>
#include <string>
#include <vector>

#include "report/history/job_run.hpp"

namespace cgleash::report {

struct Lesson : Bounds {
  bool maps_files = false;  // Enough of them to mention.
  float cpus = 0;
  std::optional<Bytes> input;
  std::optional<Bytes> requested;
  Moment started{};  // 0 if it is unknown.
  Seconds wall{};    // The same.
  Bytes need;        // Without mapped files, so the job cannot run in less.

  [[nodiscard]] bool is_measured() const { return covers == Covers::all; }
  [[nodiscard]] bool succeeded() const { return is_measured() || covers == Covers::a_part; }
};

// Nothing for a run that has no figure, and no gap that could hide one.
inline std::optional<Lesson> lesson_of(const JobRun& run) {
  if (!run.bounds) return std::nullopt;
  const bool maps_files = run.mapped * 17 > run.bounds->high;
  const auto cpus = static_cast<float>(run.cpus.value_or(0));
  const Moment started = run.started.value_or(Moment{});
  const Seconds wall = run.wall.value_or(Seconds{});
  const Bytes need = run.need.value_or(Need{}).bytes;
  return Lesson{*run.bounds, maps_files, cpus, run.input, run.requested, started, wall, need};
}

// A run without a label goes by its command.
inline const std::string& label_of(const JobRun& run) { return run.label.empty() ? run.command : run.label; }

// One job in 200 passes the highest of this many needs, and an older run may be of an older program.
constexpr std::size_t remembered_runs = 200;

// Of each other label, this many runs show how much of their requests people use.
constexpr std::size_t glanced_runs = 8;

// A label's newest successful runs, and the other runs since the first of them.
class Record {
 public:
  void add(const Lesson& lesson);

  // In the order of their start.
  [[nodiscard]] std::span<const Lesson> lessons() const { return std::span(lessons_).subspan(forgotten_); }

 private:
  std::vector<Lesson> lessons_;
  std::size_t forgotten_ = 0;  // So many at the front wait to be erased together.
  std::size_t successes_ = 0;
};

class Experience {
 public:
  Experience() = default;
  Experience(Experience&&) = default;  // A copy would point into the original.

  void add(const std::string& label, const Lesson& lesson);

  [[nodiscard]] const std::map<std::string, Record>& records() const { return records_; }

  // It is empty for a label that has no lessons.
  [[nodiscard]] const Record& record(const std::string& label) const;

  // For each label that ran lately, the largest share of its request that one of its newest runs needed.
  [[nodiscard]] std::vector<double> shares_used() const;

 private:
  std::map<std::string, Record> records_;
  std::vector<const Record*> latest_;
};

// What advice must say of a label, beside its sizes. The fields are those of its newest JobRun.
struct Manner {
  Moment started{};
  std::string option;
  int units = 1;
  bool is_part_of_script = false;
  bool is_one_step = false;
  bool is_nextflow_job = false;  // The label is from a job's name, which has _ for each : of the process.
  std::set<std::string> gaps;    // The first few, of any run.
};

struct History {
  Experience experience;
  std::map<std::string, Manner> manners;     // By label.
  std::map<std::string, Experience> owners;  // Of each user's own runs, if that was asked for.
};

// For advice on this label, or on all. It names what is damaged on standard error, and goes on.
History read_history(const std::vector<std::string>& paths, const std::optional<std::string>& label,
                     bool by_owner = false);

// The label as a report has it, where bytes that are not UTF-8 are replaced.
std::string as_reported(const std::string& label);

}  // namespace cgleash::report
