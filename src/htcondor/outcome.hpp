// What HTCondor is told of a run. Pure functions; packaging/htcondor holds the other half of
// the rules.
#pragma once

#include "cgleash/report.hpp"
#include "htcondor/chirp.hpp"
#include "htcondor/history.hpp"
#include "htcondor/job.hpp"
#include "htcondor/node_message.hpp"

namespace cgleash::htcondor {

// With the `running` report. Each attribute costs the schedd an update.
Attributes attributes_at_start(const Job& job, const Plan& plan, const History& history,
                               const Report& report);

struct Circumstances {
  int exec_error = 0;  // The errno, or 0 if that is not why the run ended.
  bool outputs_missing = false;
};

struct Outcome {
  // In the order in which to set them, so that no part of the list asks for a rerun that the whole would not.
  Attributes attributes;
  std::optional<NodeHold> hold;  // If the job is to stay held, whoever holds it.
};

// For the startd's rules, where condor-node is not running.
Attribute hold_attribute(const History& history, const NodeHold& hold);

Outcome outcome_of(const Job& job, const Plan& plan, const History& history, const Report& report,
                   Circumstances also = {});

}  // namespace cgleash::htcondor
