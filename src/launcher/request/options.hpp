// The command line.
#pragma once

#include "cgleash/settings.hpp"

namespace cgleash {

struct CommandLine {
  Settings settings;
  std::vector<std::string> command;
};

CommandLine parse_command_line(int argc, char* const* argv);

std::string help_text();

}  // namespace cgleash
