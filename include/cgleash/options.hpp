// The command line of any of our programs, read by its table of keys.
#pragma once

#include "cgleash/settings.hpp"

namespace cgleash {

enum class OtherWords {
  command,  // The first of them ends the options.
  paths,    // They may stand between options.
};

struct CommandLine {
  Settings settings;
  std::vector<std::string> words;  // Those that are neither options nor their values.
};

// argv[0] is passed over. Throws a Failure.
CommandLine parse_command_line(Keys keys, int argc, const char* const* argv, OtherWords others);

// A line for each option.
std::string options_help(Keys keys);

}  // namespace cgleash
