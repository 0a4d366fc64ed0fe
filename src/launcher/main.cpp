#include "cgleash/launch.hpp"
#include "launcher/cgroup/ancestry.hpp"
#include "launcher/output/files.hpp"

namespace cgleash {
namespace {

std::string help_text() {
  return "Run a job under a memory limit, and report truthfully why it ended.\n"
         "Usage:\n  cgleash [OPTION]... [--] COMMAND [ARG]...\n\n" +
         options_help(known_keys()) +
         "\nExample:\n  cgleash -m 2G --report r.json -- ./analysis input.dat\n\n"
         "The status is the job's, or 124 at a time limit, or 137 if another limit ended it. 125 is a\n"
         "failure of cgleash, 126 cannot execute, 127 not found. See cgleash(1).\n";
}

// The run may be cancelled while the config, the input or the user's name is being read.
void remove_old_report(const Settings& settings) {
  const auto report = settings.find("report");
  if (report != settings.end() && !settings.contains("check")) remove_old_file(report->second.value);
}

int run(int argc, char** argv) {
  refuse_setuid();
  auto [settings, command, fault] = parse_command_line(known_keys(), argc, argv, OtherWords::command);
  if (fault) remove_old_report(settings);
  if (fault) throw Failure("{}", *fault);
  if (settings.contains("help") || settings.contains("version")) {
    print(settings.contains("help") ? help_text() : "cgleash " CGLEASH_VERSION "\n");
    return 0;
  }
  const bool checking = settings.contains("check");
  const bool format_typed = settings.contains("report-format");
  if (checking && !command.empty()) {
    throw Failure("--check runs no job. Leave out {}.", in_quotes(command.front()));
  }

  remove_old_report(settings);
  const bool report_typed = settings.contains("report");
  Listener nobody;
  Plan plan;
  try {
    const auto file = path_setting(settings, "config");
    Config config = file ? read_config(*file) : read_site_config();
    settings.merge(config.settings);
    if (!report_typed) remove_old_report(settings);
    if (!config.faults.empty()) throw Failure("{}", config.faults.front().text);
    if (!checking && command.empty()) {
      throw Failure("no command is given. Try \"cgleash -m 1G -- COMMAND\", or --help.");
    }
    plan =
        make_plan(settings, scheduler_from_environment(settings.contains("memory"), own_ancestors), command);
  } catch (const Failure& failure) {
    if (checking) throw;
    launch(reporting_plan(settings, command), nobody, failure.what());
  }
  if (!checking) launch(std::move(plan), nobody);
  const Survey survey = take_survey(plan);
  print(render(survey, format_typed ? plan.report_format : Format::text));
  return survey.kernel_enforces ? 0 : 1;
}

}  // namespace
}  // namespace cgleash

int main(int argc, char** argv) {
  try {
    return cgleash::run(argc, argv);
  } catch (const std::exception& error) {
    cgleash::say(error.what());
    return cgleash::status_failure;
  }
}
