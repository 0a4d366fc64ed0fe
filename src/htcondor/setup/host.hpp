// This machine, as the roll-out finds it.
#pragma once

#include "htcondor/setup/changes.hpp"
#include "htcondor/setup/condor_config.hpp"
#include "htcondor/site.hpp"

namespace cgleash::htcondor {

// In HTCondor's folder of config files. Sites that were set up by hand have the same names.
constexpr std::string_view policy_file = "50-cgleash-holds.conf";
constexpr std::string_view node_file = "99-cgleash.conf";
constexpr std::string_view docker_file = "99-cgleash-docker.conf";
constexpr std::string_view room_file = "99-cgleash-room.conf";

// In cgleash's. The first is read before the site's own files there, which can so replace its settings.
constexpr std::string_view settings_file = "conf.d/00-htcondor.conf";
constexpr std::string_view trial_file = "conf.d/trial.conf";

struct Host {
  std::string programs;          // The wrapper's folder.
  std::string condor_folder;     // The last of LOCAL_CONFIG_DIR. It is empty if there is none.
  std::string site_folder;       // For cgleash's own config.
  bool is_unprivileged = false;  // We are not root, and HTCondor's config is ours, as in a glidein.
  bool is_node = false;
  bool is_access_point = false;

  std::vector<Source> sources;
  CondorConfig now;
  CondorConfig own;  // What it would be without the files that the roll-out replaces.
  Site site_now;
  Site own_site;  // The same for cgleash's config.

  bool keeps_own_policy = false;  // Its copy of the policy is edited or made by hand, and still works.
  bool keeps_own_room = false;

  [[nodiscard]] std::string in_condor_folder(std::string_view name) const;
  [[nodiscard]] std::string in_site_folder(std::string_view name) const;
};

// Throws a Failure if HTCondor's config cannot be read.
Host look_at_host();

// The two configs after these changes.
CondorConfig condor_config_after(const Host& host, const std::vector<Change>& changes);
Site site_after(const Host& host, const std::vector<Change>& changes);

}  // namespace cgleash::htcondor
