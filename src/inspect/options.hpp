// The command line of cgleash-report.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "inspect/fleet/summary.hpp"

namespace cgleash::inspect {

struct Options {
  enum class Command { show, plot, summary, why, help, version };
  enum class Format { table, csv, json, html, prometheus };

  Command command = Command::help;
  std::vector<std::string> paths;  // Exactly one, except for summary.
  std::optional<std::string> timeline;
  std::string output = "-";
  GroupBy by = GroupBy::command;
  std::optional<Moment> since;
  bool wide = false;
  Format format = Format::table;
};

// Throws a Failure for a command line that makes no sense.
Options parse_options(int argc, char* const* argv);

std::string usage();

}  // namespace cgleash::inspect
