// What condor-docker changes between the starter and Docker's client. Pure functions.
//
// The wrapper gets into a container by taking the place of Docker's init, which leaves the image's entry
// point and the job's command as they are.
#pragma once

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

// Docker says OOMKilled after any kill by the kernel, and the starter then blames the job. If the container's
// exit code is a token of ours, this changes the answer to the one that brings about the right hold.
std::string corrected_ending(std::string_view answer);

}  // namespace cgleash::htcondor
