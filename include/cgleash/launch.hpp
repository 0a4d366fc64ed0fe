// From config files, options and the scheduler's figures to a plan, and from that to the launcher's end.
#pragma once

#include <functional>

#include "cgleash/plan.hpp"
#include "cgleash/settings.hpp"

namespace cgleash {

// Each of these throws a Failure that names the place. A later key replaces an earlier one.
using TakeLine = std::function<void(std::string_view line, const std::string& place)>;
const Key* store_line(std::string_view line, const std::string& place, Settings& settings);
void parse_config(std::string_view text, const std::string& file, const TakeLine& take);
void read_config(const std::string& file, const TakeLine& take);
std::string key_name(std::string_view written);

// Those that exist of cgleash.conf and then conf.d/*.conf.
void for_each_site_file(const std::string& folder, const std::function<void(const std::string&)>& read);

// The start of a plan: what a batch system says about the job that we are part of. A damaged figure is a
// Failure, unless the request is given another way.
Plan scheduler_from_environment(bool request_is_given, Ancestors (*own_ancestors)());

// Ranks run the same command line, so each but the first gets a file of its own: "job.json", "job.1.json".
std::string path_for_rank(const std::string& path);

// What is wrong is thrown as a Failure.
Plan make_plan(const Settings& settings, const Plan& scheduled, std::vector<std::string> command);

// Only the part that says where the report goes, for reporting that the rest is wrong.
Plan reporting_plan(const Settings& settings, std::vector<std::string> command, Plan plan = {});

// What a scheduler's wrapper adds to a run. Each is called with every signal blocked, and not always in the
// same process, so none can count on what another has left in memory.
class Listener {
 public:
  virtual ~Listener() = default;

  // Before the job's cgroup is made, in the process that makes it.
  virtual void placing(Plan& /*plan*/) {}

  // Just before the job starts, with the `running` report.
  virtual void starting(const Report& /*report*/) {}

  // With each later `running` report, in a process that may wait for files.
  virtual void rewritten(const Report& /*report*/) {}

  // At each look while it runs. It must not wait.
  virtual Wish running(const LiveFigures& /*figures*/, Seconds /*age*/) { return {}; }

  // Once, after the last report is written and the job's processes and cgroup are gone.
  virtual Ending finished(const Report& /*report*/, Ending ending) { return ending; }

  // Last, in the process that the caller started, which may have had a signal from that caller, or from
  // anyone one that asks to end. It may throw, to leave launch().
  virtual void leaving(bool /*was_signalled*/, int /*ending_signal*/) {}
};

// With a refusal, no job starts: that is said and reported as `not-started`, and the status is 125.
// Throws a Failure only before anything is made.
[[noreturn]] void launch(Plan plan, Listener& listener, std::optional<std::string> refusal = {});

// All of main(), for cgleash and for a program that adds options and starts the job in its own way.
struct CommandProgram {
  std::string name, purpose, example;
  Keys keys = known_keys();
  std::function<void(const Settings&, const std::vector<std::string>& command)> start;
};
int run_program(const CommandProgram& program, int argc, char** argv);

// For --check: finds out what would be enforced here, by doing it.
Survey take_survey(Plan plan);

// Given the enforcement and `swap_off`, fills in the limits around a job, its swap, and why it has no loan.
void describe_place(Survey& survey, const Plan& plan, const Ancestors& ancestors,
                    const std::vector<Warning>& warnings = {});

}  // namespace cgleash
