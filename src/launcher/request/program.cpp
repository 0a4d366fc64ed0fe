#include <sys/auxv.h>

#include "cgleash/launch.hpp"
#include "launcher/cgroup/ancestry.hpp"
#include "launcher/output/files.hpp"

namespace cgleash {
namespace {

std::string help_text(const CommandProgram& program) {
  return fmt::format(
      "{1}\nUsage:\n  {0} [OPTION]... [--] COMMAND [ARG]...\n\n{2}\nExample:\n  {0} {3}\n\n"
      "The status is the job's, or 124 at a time limit, or 137 if another limit ended it. 125 is a\n"
      "failure of {0}, 126 cannot execute, 127 not found. See {0}(1).\n",
      program.name, program.purpose, options_help(program.keys), program.example);
}

// The run may be cancelled while the config, the input or the user's name is being read.
void remove_old_report(const Settings& settings) {
  if (!settings.contains("report") || settings.contains("check")) return;
  remove_old_file(path_for_rank(settings.at("report").value));
}

// On a script's #! line, all that follows our name comes as one word. The script is the next.
CommandLine read_arguments(Keys keys, std::vector<std::string> words) {
  const char* started = std::bit_cast<const char*>(getauxval(AT_EXECFN));
  const auto is_script = [&](const std::string& word) { return word == started && word != words[0]; };
  if (words.size() > 2 && is_script(words[2])) {
    const std::string line = words[1];
    const auto parts = split(line);
    words.insert(words.erase(words.begin() + 1), parts.begin(), parts.end());
  }
  const auto count = static_cast<int>(words.size());
  auto given = parse_command_line(keys, count, exec_array(words).data(), OtherWords::command);
  // If that line names no program to read the script, the script would start us again without end.
  const std::string first = given.words.empty() ? "" : given.words.front();
  const std::string text = is_batch_script(first) ? read_file(AT_FDCWD, first).value_or("") : "";
  const bool starts_us = is_script(first) || text.find("cgleash") < text.find('\n');
  if (starts_us) given.words.emplace(given.words.begin(), "bash");
  return given;
}

}  // namespace

int run_program(const CommandProgram& program, int argc, char** argv) try {
  refuse_setuid();
  auto [settings, command, fault] = read_arguments(program.keys, {argv, argv + argc});
  if (fault) remove_old_report(settings);
  if (fault) throw Failure("{}", *fault);
  if (settings.contains("help") || settings.contains("version")) {
    print(settings.contains("help") ? help_text(program) : program.name + " " CGLEASH_VERSION "\n");
    return 0;
  }
  const bool checking = settings.contains("check");
  const bool format_typed = settings.contains("report-format");
  if (checking && !command.empty()) {
    throw Failure("--check runs no job. Leave out {}.", in_quotes(command.front()));
  }
  remove_old_report(settings);
  Settings site;
  // The other lines and files are read despite a bad one, since they may say where to report that.
  const auto attempt = [&fault = fault](const auto& step) {
    try {
      step();
    } catch (const Failure& failure) {
      if (!fault) fault = failure.what();
    }
  };
  const auto take = [&](auto line, const auto& place) { attempt([&] { store_line(line, place, site); }); };
  Listener nobody;
  Plan plan;
  try {
    const auto file = path_setting(settings, "config");
    const auto read = [&](const std::string& path) { attempt([&] { read_config(path, take); }); };
    attempt([&] { file ? read(*file) : for_each_site_file(CGLEASH_CONFIG_DIR, read); });
    if (!checking && !settings.contains("report")) remove_old_report(site);
    settings.merge(site);
    if (fault) throw Failure("{}", *fault);
    if (!checking && command.empty()) {
      throw Failure("no command is given. Try \"{} -m 1G -- COMMAND\", or --help.", program.name);
    }
    if (program.start && !checking) program.start(settings, command);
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
} catch (const std::exception& error) {
  say(error.what());
  return status_failure;
}

}  // namespace cgleash
