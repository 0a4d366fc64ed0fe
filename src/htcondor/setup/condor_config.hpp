// HTCondor's config, as condor_config_val reads it.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "launcher/run/processes.hpp"

namespace cgleash::htcondor {

struct Knob {
  std::string value;  // With its macros expanded.
  std::string place;  // "FILE, line 3", or "<Default>".

  [[nodiscard]] bool is_set() const { return !place.empty() && place != "<Default>"; }
};

// These take their words in lower case.
bool mentions(const Knob& knob, std::initializer_list<std::string_view> words);
bool lists(const Knob& knob, std::string_view name);

// Whether it has a rule of execute-node.conf.
inline bool has_our_hold(const Knob& knob) { return mentions(knob, {"cgleashholdat"}); }

class CondorConfig {
 public:
  CondorConfig() = default;

  // From the output of "condor_config_val -dump -verbose -expand".
  explicit CondorConfig(std::string_view dump);

  // As the startd has it, where STARTD.NAME comes first. It is empty if it is not defined.
  [[nodiscard]] Knob operator[](std::string_view name) const;

  // By their names, in lower case.
  [[nodiscard]] const std::map<std::string, Knob>& all() const { return knobs_; }

 private:
  std::map<std::string, Knob> knobs_;
};

// A file that HTCondor reads. With a text, that is read in its place.
struct Source {
  std::string path;
  std::optional<std::string> text;
};

// One of HTCondor's tools, from PATH. Our environment goes with it, since that says which HTCondor is meant.
CommandResult run_condor_tool(const std::vector<std::string>& arguments, int config = -1);

// These throw a Failure, which names the line if a file has a mistake.
CondorConfig read_condor_config();
std::vector<Source> condor_config_sources();  // In the order in which they are read.

// The config that these sources would give. No file is written for that.
CondorConfig imagine_condor_config(const std::vector<Source>& sources);

}  // namespace cgleash::htcondor
