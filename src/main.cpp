#include "cgleash/check.hpp"
#include "cgleash/enclosure/slurm.hpp"
#include "cgleash/report/render.hpp"
#include "cgleash/request/config.hpp"
#include "cgleash/request/options.hpp"
#include "cgleash/run.hpp"
#include "cgleash/supervise/privileges.hpp"
#include "cgleash/sys/fd.hpp"

namespace cgleash {
namespace {

Settings site_settings() {
  SiteConfig config = read_site_config();
  if (!config.faults.empty()) throw Failure("{}", config.faults.front());
  return std::move(config.settings);
}

int launch(std::span<const char* const> words) {
  refuse_setuid();
  auto [settings, command] = parse_command_line(words);
  if (settings.contains("help") || settings.contains("version")) {
    print(settings.contains("help") ? help_text() : "cgleash " CGLEASH_VERSION "\n");
    return 0;
  }
  const bool checking = settings.contains("check");
  const bool format_typed = settings.contains("report-format");
  if (checking && !command.empty()) {
    throw Failure("--check runs no job. Leave out {}.", in_quotes(command.front()));
  }

  Listener nobody;
  Plan plan;
  try {
    const auto config = path_setting(settings, "config");
    settings.merge(config ? read_config(*config) : site_settings());
    if (!checking && command.empty()) {
      throw Failure("no command is given. Try \"cgleash -m 1G -- COMMAND\", or --help.");
    }
    plan = make_plan(settings, scheduler_from_environment(settings.contains("memory"), slurm_limit), command);
  } catch (const Failure& failure) {
    if (checking) throw;
    refuse(reporting_plan(settings, command), nobody, failure.what());
  }
  if (!checking) run(plan, nobody);
  const Survey survey = check(plan);
  print(render(survey, format_typed ? plan.report_format : Format::text));
  return by_kernel(survey.enforcement) ? 0 : 1;
}

}  // namespace
}  // namespace cgleash

int main(int argc, char** argv) {
  try {
    return cgleash::launch(
        std::span<const char* const>(argv, static_cast<std::size_t>(argc)).subspan(argc > 0 ? 1 : 0));
  } catch (const std::exception& error) {
    cgleash::say(error.what());
    return cgleash::status_failure;
  }
}
