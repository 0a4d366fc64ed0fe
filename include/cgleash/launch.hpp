// From config files, options and the scheduler's figures to a plan, and from that to the launcher's end.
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

// A damaged figure is a Failure, unless the request is given another way.
SchedulerJob scheduler_from_environment(bool request_is_given, Ancestors (*own_ancestors)());

// What is wrong is thrown as a Failure.
Plan make_plan(const Settings& settings, const SchedulerJob& job, std::vector<std::string> command);

// Only the part that says where the report goes, for reporting that the rest is wrong.
Plan reporting_plan(const Settings& settings, std::vector<std::string> command);

// What a scheduler's wrapper adds to a run. Both are called with every signal blocked, and not always in the
// same process, so they share no state.
class Listener {
 public:
  virtual ~Listener() = default;

  // Just before the job starts, with the `running` report.
  virtual void starting(const Report& /*report*/) {}

  // Once, after the last report is written and the job's processes and cgroup are gone.
  virtual Ending finished(const Report& /*report*/, Ending ending) { return ending; }
};

// With a refusal, no job starts: that is said and reported as `not-started`, and the status is 125.
// Throws a Failure only before anything is made.
[[noreturn]] void launch(Plan plan, Listener& listener, std::optional<std::string> refusal = {});

// For --check: finds out what would be enforced here, by doing it.
Survey take_survey(Plan plan);

// Fills in the limits around a job.
void describe_ancestors(Survey& survey, const Ancestors& ancestors);

// Given whether a job's cgroup can limit swap, in `swap_off`, fills in what that means on this machine.
void describe_swap(Survey& survey);

// The reason, if no job would borrow however much room there is.
std::optional<std::string> why_no_loan(const Plan& plan, Enforcement enforcement);

}  // namespace cgleash
