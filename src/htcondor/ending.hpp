// How the wrapper ends. Attributes can be late or lost, and the status cannot, so it has the last word on
// whether a job is held. A pure function.
#pragma once

#include "cgleash/report.hpp"
#include "htcondor/chirp.hpp"
#include "htcondor/docker.hpp"
#include "htcondor/job.hpp"

namespace cgleash::htcondor {

// Real-time signals that we die by when our attributes may not arrive. The policy files hold such a job.
enum Token : int {
  token_not_started = 60,
  token_asked_too_little = 61,
  token_killed_from_outside = 62,
  token_other_limit = 63,
};

struct Delivery {
  Receipt receipt = Receipt::none;
  bool outputs_missing = false;  // After a normal exit, their transfer fails.
};

struct Exit {
  Ending ending;
  bool has_our_reason = false;  // The access point then holds the job with our text, so the node need not.
  DockerNote note = DockerNote::none;
};

// `ending` is how cgleash(1) would end.
Exit choose_exit(const Job& job, const Plan& plan, const Report& report, Ending ending, Delivery delivery);

}  // namespace cgleash::htcondor
