// The name that jobs of one program have in common.
#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace cgleash::report {

// The real program behind any wrappers, with its script or subcommand: "python3 train.py", "samtools sort".
std::string command_name(const std::vector<std::string>& command);

// The words of each command in a line of shell. Nothing is expanded.
std::vector<std::vector<std::string>> shell_commands(std::string_view script);

}  // namespace cgleash::report
