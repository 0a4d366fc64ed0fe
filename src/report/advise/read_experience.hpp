// The lessons in the files and folders that the user named. Of a --history folder, it reads no more than the
// advice can use, so a long history costs little.
#pragma once

#include <optional>
#include <set>
#include <string>
#include <vector>

#include "report/advise/experience.hpp"

namespace cgleash::report {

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
  std::map<std::string, Manner> manners;  // By label.
};

// For advice on this label, or on all. It names what is damaged on standard error, and goes on.
History read_history(const std::vector<std::string>& paths, const std::optional<std::string>& label);

// The label as a report has it, where bytes that are not UTF-8 are replaced.
std::string as_reported(const std::string& label);

}  // namespace cgleash::report
