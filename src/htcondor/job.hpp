// The job that the starter handed us, and the plan for it.
#pragma once

#include <string>
#include <vector>

#include "cgleash/launch.hpp"
#include "htcondor/ad.hpp"
#include "htcondor/site.hpp"
#include "htcondor/starter.hpp"

namespace cgleash::htcondor {

// For OnExitHold. The attributes outlive a run, so it checks that they are the present one's.
constexpr std::string_view exit_rule =
    R"(ChirpCgleashRun =?= NumShadowStarts && ChirpCgleashAction =?= "hold")";

struct Job {
  std::vector<std::string> command;
  Ad ad;
  Ad machine;
  SlotCgroup cgroup;
  std::vector<std::string> faults;  // Why an ad is empty.
  bool old_starter = false;         // See is_old_starter. Docker jobs are handled alike by all starters.
  bool in_docker = false;
  bool restarted = false;  // This starter has run it before, in the same folder.

  [[nodiscard]] std::optional<std::string> id() const;
  [[nodiscard]] std::optional<Bytes> slot() const;

  // Of the local universe. It runs on the access point, in no slot, and neither a startd nor the policy holds
  // it.
  [[nodiscard]] bool is_local() const { return ad.count("JobUniverse") == 12; }

  // Whether the rules of access-point.conf or holds.sub hold and rerun the job as we say.
  [[nodiscard]] bool has_policy() const;

  // Where condor-node listens, if startd-cron.conf is in force.
  [[nodiscard]] std::optional<std::string> node_socket() const;

  // Whether the startd holds a job when condor-node says so, by the rules of execute-node.conf.
  [[nodiscard]] bool node_can_hold() const;

  // Whether the job, with no policy, lets the wrapper give it a rule that holds it as it exits. Its files
  // then come back, which they never do after a hold by the startd.
  [[nodiscard]] bool takes_exit_rule() const;

  [[nodiscard]] bool can_be_held_at_exit() const { return has_policy() || takes_exit_rule(); }

  // It has retry_request_memory, which acts on a hold by the starter or the startd, and not on the policy's.
  [[nodiscard]] bool retries_itself() const;

  // Whether its requirements count its starts, and would match no slot after this one.
  [[nodiscard]] bool is_last_start() const;

  // Whether the starter may take this ending for a checkpoint, and start the job again.
  [[nodiscard]] bool is_checkpoint(Ending ending) const;

  // Whether the starter passes attributes on at once. Otherwise they are lost if HTCondor ends the run.
  [[nodiscard]] bool wants_remote_updates() const;
};

// Never fails: what is wrong with the site's config or the ads becomes a warning. The report is left open.
Plan plan_job(const Site& site, const Job& job);

// Why the job must not start, at a site that refuses jobs when the set-up fails. A trial refuses none.
std::optional<std::string> setup_refusal(const Site& site, const Job& job,
                                         const std::optional<std::string>& report_dir_fault);

// Whether the starter might requeue the job, time after time, if the kernel killed it at this limit.
bool kill_may_requeue(const Job& job, Bytes limit);

}  // namespace cgleash::htcondor
