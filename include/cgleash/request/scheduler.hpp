// What a batch system says about the job that we are part of.
#pragma once

#include <optional>
#include <string>

#include "cgleash/sys/units.hpp"

namespace cgleash {

// Memory that the scheduler gave this job, and enforces with cgroups of its own.
struct Allocation {
  Bytes bytes;
  std::size_t levels = 0;  // How many of the nearest enclosing cgroups can be the scheduler's for this job.
};

struct SchedulerJob {
  bool in_batch = false;
  std::optional<std::string> id;
  std::optional<Bytes> request;
  std::string source;  // The variable or attribute that `request` came from.
  std::optional<Allocation> allocation;
};

// Finds the limit on the Slurm job or step that we are in.
using SlurmLimit = std::optional<Bytes> (*)();

// A damaged figure is a Failure, unless the request is given another way.
SchedulerJob scheduler_from_environment(bool request_is_given, SlurmLimit slurm_limit);

}  // namespace cgleash
