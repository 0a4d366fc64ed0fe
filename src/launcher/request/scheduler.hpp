// What a batch system says about the job that we are part of.
#pragma once

#include "cgleash/plan.hpp"

namespace cgleash {

struct SchedulerJob {
  bool in_batch = false;
  std::optional<std::string> id;
  std::optional<Bytes> request;
  std::string source;  // The variable or attribute that `request` came from.
  std::optional<Allocation> allocation;
  std::optional<std::string> account;
  std::optional<int> cpus;
  // Why the scheduler's request, or any request, has to cover more than this run. See Plan::unseen_work.
  std::optional<std::string> shared_with;
  std::optional<std::string> earlier_part;
};

// A damaged figure is a Failure, unless the request is given another way. The ancestors are read only where
// needed.
SchedulerJob scheduler_from_environment(bool request_is_given, Ancestors (*own_ancestors)());

}  // namespace cgleash
