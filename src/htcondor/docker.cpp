#include "htcondor/docker.hpp"

#include <fmt/format.h>

#include <array>

#include "cgleash/text.hpp"

namespace cgleash::htcondor {
namespace {

// The starter holds the job with any such text, after "Error running docker job: ". It is fixed, because the
// starter asks as root, which must not read what a job has written.
constexpr std::string_view outside_hold =
    "cgleash: Killed for lack of memory outside its container, while within its own limit. "
    "The machine, or a limit above Docker's containers, ran out. A larger request would not help.";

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

std::string note_path(DockerNote note) {
  constexpr std::array names{"none", "policy", "memory", "outside"};
  return fmt::format(".cgleash/hold-{}", names.at(static_cast<std::size_t>(note)));
}

std::string corrected_ending(std::string_view answer, DockerNote note) {
  if (note == DockerNote::none) return std::string(answer);
  std::string corrected;
  for (const auto line : split(answer, "\n")) {
    if (line.starts_with("OOMKilled=")) {
      corrected += fmt::format("OOMKilled=\"{}\"\n", note == DockerNote::memory);
    } else if (line.starts_with("DockerError=") && note == DockerNote::outside) {
      corrected += fmt::format("DockerError=\"{}\"\n", outside_hold);
    } else {
      corrected += fmt::format("{}\n", line);
    }
  }
  return corrected;
}

}  // namespace cgleash::htcondor
