// Running one of the system's own tools.
#pragma once

#include <string>
#include <vector>

namespace cgleash {

struct CommandResult {
  bool succeeded = false;
  std::string output;  // Standard output and standard error.
};

// The tool comes from /usr/bin or /bin and gets only `environment`, so that the job's PATH and libraries
// play no part. It is killed after ten seconds.
CommandResult run_tool(const std::vector<std::string>& arguments,
                       const std::vector<std::string>& environment);

// The null-terminated array that exec takes. It points into `words`.
std::vector<char*> exec_array(const std::vector<std::string>& words);

}  // namespace cgleash
