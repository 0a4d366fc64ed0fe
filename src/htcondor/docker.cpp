#include "htcondor/docker.hpp"

#include <fmt/format.h>

#include "cgleash/text.hpp"

namespace cgleash::htcondor {
namespace {

// The starter holds the job with any such text, after "Error running docker job: ". It is fixed, because the
// starter asks as root, which must not read what a job has written.
std::string_view hold_text(DockerNote note) {
  switch (note) {
    case DockerNote::outside:
      return "cgleash: Killed for lack of memory outside its container, while within its own limit. "
             "The machine, or a limit above Docker's containers, ran out. A larger request would not help.";
    case DockerNote::other_limit:
      return "cgleash: Ended at a limit on its time or its processes, not for memory.";
    case DockerNote::not_started: return "cgleash: Not started, because its limit could not be set up.";
    default: return "";
  }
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

std::string note_path(DockerNote note) {
  return fmt::format(".cgleash/hold-{}", docker_note_names.at(static_cast<std::size_t>(note)));
}

std::string corrected_ending(std::string_view answer, DockerNote note) {
  if (note == DockerNote::none) return std::string(answer);
  std::string corrected;
  for (const auto line : split(answer, "\n")) {
    if (line.starts_with("OOMKilled=")) {
      corrected += fmt::format("OOMKilled=\"{}\"\n", note == DockerNote::memory);
    } else if (line.starts_with("DockerError=") && !hold_text(note).empty()) {
      corrected += fmt::format("DockerError=\"{}\"\n", hold_text(note));
    } else {
      corrected += fmt::format("{}\n", line);
    }
  }
  return corrected;
}

}  // namespace cgleash::htcondor
