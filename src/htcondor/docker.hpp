// What condor-docker changes between the starter and Docker's client. Pure functions.
//
// The wrapper gets into a container by taking the place of Docker's init, which leaves the image's entry
// point and the job's command as they are.
#pragma once

#include <array>
#include <string>
#include <string_view>
#include <vector>

namespace cgleash::htcondor {

// Docker runs it as "/sbin/docker-init -- COMMAND...".
constexpr std::string_view docker_init = "/sbin/docker-init";

struct Volume {
  std::string outside;
  std::string inside;
  bool writable = false;
};

// The options to put after "docker create".
std::vector<std::string> container_options(const std::vector<Volume>& volumes);

// Whether these are the arguments with which the starter asks how a container ended.
bool asks_for_ending(const std::vector<std::string>& arguments);

// Which hold a job that cgleash has ended is to get. Every exit code may be the job's own, so the wrapper
// says that with an empty file.
enum class DockerNote { none, policy, memory, outside, other_limit, not_started };
constexpr std::array<std::string_view, 6> docker_note_names{"none",    "policy",      "memory",
                                                            "outside", "other-limit", "not-started"};

// From the scratch folder, which is the starter's working folder.
std::string note_path(DockerNote note);

// Docker says OOMKilled after any kill by the kernel, and the starter then blames the job. This changes the
// answer to the one that brings about the right hold.
std::string corrected_ending(std::string_view answer, DockerNote note);

}  // namespace cgleash::htcondor
