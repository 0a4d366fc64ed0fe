// Asking another program.
#pragma once

#include <cstdio>
#include <string>

#include "cgleash/files.hpp"

namespace cgleash::report {

struct CommandOutput {
  bool succeeded = false;
  std::string text;
};

// The command is a line of shell, so it must hold no text from outside.
inline CommandOutput output_of(const std::string& command) {
  FILE* const pipe = popen(command.c_str(), "re");
  if (pipe == nullptr) return {};
  std::string text = read_all(fileno(pipe)).value_or("");
  return {pclose(pipe) == 0, std::move(text)};
}

}  // namespace cgleash::report
