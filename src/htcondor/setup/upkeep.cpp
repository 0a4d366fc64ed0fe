#include "htcondor/setup/upkeep.hpp"

namespace cgleash::htcondor {

std::vector<Finding> find_outdated(const Host& host) {
  std::vector<Finding> found;
  const Stage stage = host.site_now.trial ? Stage::trial : Stage::enforce;
  const char* command = stage == Stage::trial ? "trial" : "enforce";
  const auto warn = [&found](const std::string& text) {
    found.push_back({Finding::Kind::warning, printable(text)});
  };
  const bool has_wrapper = host.is_node && is_program_of_ours(host.now["USER_JOB_WRAPPER"], "condor-wrapper");
  if (has_wrapper &&
      (!has_our_hold(host.now["PREEMPT"]) || !lists(host.now["STARTD_CRON_JOBLIST"], "cgleash_node"))) {
    warn(
        fmt::format("This node has the wrapper, but not its own holds. Without the policy on a job's access "
                    "point, a job that cgleash "
                    "ends gets HTCondor's reason, or leaves the queue. Mend any fault below, and run "
                    "\"cgleash-condor {}\".",
                    command));
  } else if (is_unedited(host.in_condor_folder(host.is_node ? node_file : policy_file))) {
    for (const Change& change : files_of(stage, host)) {
      if (const auto line = apply(change, true)) {
        warn(fmt::format("The set-up is out of date. \"cgleash-condor {}\" {}.", command, *line));
      }
    }
  }
  if (const Knob sizes = host.now["JOB_TRANSFORM_cgleash_sizes"];
      sizes.is_set() && !mentions(sizes, {"cgleashaskedmb"})) {
    warn(
        fmt::format("The sizes.conf at {} lets one user's jobs size another's, and drops their requests. "
                    "Copy the new one over it.",
                    sizes.place));
  }
  return found;
}

std::vector<Finding> find_remains(const Host& host, const CondorConfig& after) {
  std::vector<Finding> found;
  for (const char* name :
       {"USER_JOB_WRAPPER", "DOCKER", "STARTD_CRON_cgleash_EXECUTABLE", "JOB_TRANSFORM_cgleash",
        "JOB_TRANSFORM_cgleash_retry", "JOB_TRANSFORM_cgleash_sizes"}) {
    if (!mentions(after[name], {"cgleash"})) continue;
    found.push_back({Finding::Kind::warning,
                     printable(fmt::format("cgleash is still in use, by {} at {}. Take that out by hand.",
                                           name, after[name].place))});
  }
  const std::string map = host.now["CLASSAD_USER_MAPFILE_cgleash_sizes"].value;
  for (const std::string& path : {host.own_site.launcher.empty() ? "" : host.site_folder, map}) {
    if (exists(AT_FDCWD, path)) {
      found.push_back({Finding::Kind::note, printable(fmt::format("Your own settings stay in {}.", path))});
    }
  }
  return found;
}

}  // namespace cgleash::htcondor
