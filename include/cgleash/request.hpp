// From config files, options and the scheduler's figures to a plan.
#pragma once

#include "cgleash/plan.hpp"
#include "cgleash/settings.hpp"

namespace cgleash {

struct ConfigFault {
  std::string text;
  // The key that a bad line seems meant for, or empty. There is none for a whole file, which may hold any.
  std::optional<std::string> key;
};

struct Config {
  Settings settings;
  std::vector<ConfigFault> faults;  // One for each line, file or folder that is left out of the settings.
};

// Throws a Failure to leave out the line that has just been added.
using LineCheck = void (*)(const Settings&);

// A later key replaces an earlier one.
std::vector<ConfigFault> parse_config(std::string_view text, const std::string& file, Settings& settings,
                                      LineCheck check = nullptr);
Config read_config(const std::string& file, Config config = {}, LineCheck check = nullptr);

// Those that exist of cgleash.conf and then conf.d/*.conf.
Config read_site_config(LineCheck check = nullptr, const std::string& folder = CGLEASH_CONFIG_DIR);

// What a batch system says about the job that we are part of.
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

// What is wrong is thrown as a Failure.
Plan make_plan(const Settings& settings, const SchedulerJob& job, std::vector<std::string> command);

// Only the part that says where the report goes, for reporting that the rest is wrong.
Plan reporting_plan(const Settings& settings, std::vector<std::string> command);

}  // namespace cgleash
