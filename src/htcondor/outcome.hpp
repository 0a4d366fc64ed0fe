// What HTCondor is told of a run. Pure functions; packaging/htcondor holds the other half of the rules.
#pragma once

#include "htcondor/chirp.hpp"
#include "htcondor/history.hpp"
#include "htcondor/job.hpp"
#include "model/report.hpp"
#include "model/verdict.hpp"

namespace cgleash::htcondor {

// In the order in which to set them, so that no part of the list asks for a rerun that the whole would not.
Attributes job_attributes(const Job& job, const History& history, const Report& report);

struct Delivery {
  bool attributes_taken = false;
  bool outputs_missing = false;  // A normal exit would be held as a failed transfer.
};

Ending choose_ending(const Job& job, const Report& report, Ending ending, Delivery delivery);

}  // namespace cgleash::htcondor
