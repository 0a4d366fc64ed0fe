// The command line of cgleash-report.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "report/advise/advise.hpp"
#include "report/list/list.hpp"
#include "report/replay/replay.hpp"
#include "report/summary/summary.hpp"

namespace cgleash::report {

struct Options {
  enum class Command { show, plot, summary, why, advise, replay, top, list, help, version };
  enum class Format { table, csv, json, html, prometheus };
  enum class TopFormat { table, json, prometheus, classad };

  Command command = Command::help;
  std::vector<std::string> paths;  // Exactly one for plot and why.
  std::optional<std::string> timeline;
  std::string output = "-";
  GroupBy by = GroupBy::command;
  std::optional<Moment> since;
  bool wide = false;
  Format format = Format::table;
  AdviceOptions advice;  // Replay has only its policy and its usual request.
  bool lists_attempts = false;
  std::optional<ChosenAt> chosen_at;
  TopFormat top_format = TopFormat::table;
  bool once = false;
  ListFormat list_format = ListFormat::table;
  std::vector<Verdict> verdicts;
};

// Throws a Failure for a command line that makes no sense.
Options parse_options(int argc, char* const* argv);

std::string usage();

}  // namespace cgleash::report
