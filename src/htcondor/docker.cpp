#include "htcondor/docker.hpp"

#include <fmt/format.h>

#include "base/text.hpp"
#include "htcondor/ending.hpp"

namespace cgleash::htcondor {
namespace {

// The starter holds the job with any such text, after "Error running docker job: ". It is fixed, because the
// starter asks as root, which must not read what a job has written.
constexpr std::string_view outside_hold =
    "cgleash: Killed for lack of memory outside its container, while within its own limit. "
    "The machine, or a limit above Docker's containers, ran out. A larger request would not help.";

std::int64_t exit_signal(const std::vector<std::string_view>& lines) {
  constexpr std::string_view key = "ExitCode=";
  for (const auto line : lines) {
    if (line.starts_with(key)) return to_integer(line.substr(key.size())).value_or(0) - 128;
  }
  return 0;
}

}  // namespace

std::vector<std::string> container_options(const std::vector<Volume>& volumes) {
  std::vector<std::string> options{"--init"};
  for (const auto& [outside, inside, writable] : volumes) {
    options.push_back(fmt::format("--volume={}:{}{}", outside, inside, writable ? "" : ":ro"));
  }
  return options;
}

bool asks_for_ending(const std::vector<std::string>& arguments) {
  return arguments.size() == 4 && arguments[0] == "inspect" &&
         arguments[2].find("\nOOMKilled=") != std::string::npos;
}

std::string corrected_ending(std::string_view answer) {
  const auto lines = split(answer, "\n");
  const auto signal = exit_signal(lines);
  if (signal < token_docker_memory_hold || signal > token_other_limit) return std::string(answer);
  const bool held_by_starter = signal == token_docker_memory_hold || signal == token_docker_outside_hold;
  std::string corrected;
  for (const auto line : lines) {
    if (line.starts_with("OOMKilled=")) {
      corrected += fmt::format("OOMKilled=\"{}\"\n", signal == token_docker_memory_hold);
    } else if (line.starts_with("DockerError=") && signal == token_docker_outside_hold) {
      corrected += fmt::format("DockerError=\"{}\"\n", outside_hold);
    } else if (line.starts_with("ExitCode=") && held_by_starter) {
      corrected += "ExitCode=137\n";
    } else {
      corrected += fmt::format("{}\n", line);
    }
  }
  return corrected;
}

}  // namespace cgleash::htcondor
