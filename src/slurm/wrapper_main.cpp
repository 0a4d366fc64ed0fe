// slurm-wrapper: the launcher that the SPANK plugin puts in front of every task. Nobody asked for it on the
// command line, so a job that fits hears nothing of it, and runs whatever else goes wrong.
#include <syslog.h>

#include "cgleash/launch.hpp"
#include "launcher/cgroup/ancestry.hpp"
#include "site/config.hpp"

namespace cgleash::slurm {
namespace {

// Slurm would have done this for the task's own program, and does it for us instead.
std::string find_program(const std::string& name) {
  const char* path = getenv("PATH");
  std::array<char, PATH_MAX> here{};
  if (name.starts_with('.') && getcwd(here.data(), here.size()) != nullptr) {
    return fmt::format("{}/{}", here.data(), name);
  }
  for (const auto folder : split(path != nullptr && !name.starts_with('/') ? path : "", ":")) {
    std::string file = fmt::format("{}/{}", folder, name);
    if (struct stat entry{}; stat(file.c_str(), &entry) == 0 && !S_ISDIR(entry.st_mode)) return file;
  }
  return name;
}

class Task final : public Listener {
 public:
  std::vector<std::string> command;
  bool tells_of_kills = false;

  explicit Task(std::vector<std::string> words) : command(std::move(words)) {
    command.front() = find_program(command.front());
    sigprocmask(SIG_BLOCK, nullptr, &signals_.mask);
  }

  // Slurm's status for a task that cannot be started is the errno.
  [[noreturn]] void run_alone(std::string_view why) const {
    syslog(LOG_WARNING, "cgleash: a task runs without it: %s", printable(why).c_str());
    restore_signals(signals_);
    execv(command.front().c_str(), exec_array(command).data());
    const int error = errno;
    say(fmt::format("cannot run {}: {}.", in_quotes(command.front()), reason(error)));
    _exit(error);
  }

  Ending finished(const Report& report, Ending ending) override {
    if (ending.exec_error != 0) return {false, ending.exec_error};
    if (report.verdict == Verdict::not_started && getpid() == pid_) run_alone(report.summary);
    // Slurm names its own time limit. Of a step's tasks, only those speak to which something has happened.
    const bool ran_out = report.allocation && report.allocation->need_is == NeedIs::more_than;
    const bool speaks = !report.events.empty() || (!report.job.step && report.verdict != Verdict::time_limit);
    if (tells_of_kills && speaks && (ran_out || !ended_itself(report.verdict))) say(in_one_line(report));
    return ending;
  }

 private:
  pid_t pid_ = getpid();
  InheritedSignals signals_;
};

// The file also serves cgleash(1), and these keys describe a single run.
Settings for_every_task(Settings settings) {
  for (const char* key : {"memory", "user", "input"}) settings.erase(key);
  return settings;
}

// "14.batch.json" or "14.0.json". Each rank after the first adds its number.
std::string report_name(const Plan& plan) {
  constexpr std::array extensions{"json", "ad", "txt"};
  return fmt::format("{}.{}.{}", to_integer(plan.job.id.value_or("")).value_or(0),
                     plan.job.step ? std::to_string(*plan.job.step) : "batch",
                     extensions.at(static_cast<std::size_t>(plan.report_format)));
}

Plan plan_task(const std::vector<std::string>& command) {
  const Config config =
      read_site_config([](const Settings& so_far) { make_plan(for_every_task(so_far), {}, {}); });
  Plan plan =
      make_plan(for_every_task(config.settings), scheduler_from_environment(false, own_ancestors), command);
  if (const auto folder = path_setting(config.settings, "report-dir")) {
    plan.report = path_for_rank(*folder + "/" + report_name(plan));
  }
  // A line that cannot be read may have been meant to spare jobs. Slurm's own limit still holds.
  for (const ConfigFault& fault : config.faults) {
    plan.warnings.push_back({"The job is only measured: " + fault.text});
  }
  if (!config.faults.empty()) plan.enforce = Enforce::off;
  // Swap is off, unless Slurm's AllowedSwapSpace or the config gives the job some.
  if (plan.allocation && plan.allocation->cgroup && !config.settings.contains("swap")) {
    const auto allowed =
        read_record(AT_FDCWD, "/sys/fs/cgroup" + *plan.allocation->cgroup + "/memory.swap.max");
    plan.swap = Bytes{to_integer(allowed.value_or("")).value_or(0)};
  }
  // A person at a shell has seen the kill, and wants to try again.
  if (isatty(STDIN_FILENO) == 1 && !config.settings.contains("on-oom")) plan.on_oom = OnOom::process;
  plan.exec_as_shell = false;
  plan.forgiving = true;
  plan.is_slurm_task = true;
  return plan;
}

}  // namespace
}  // namespace cgleash::slurm

int main(int argc, char** argv) {
  using namespace cgleash;
  if (argc < 2) {
    say("slurm-wrapper needs a command. It is started by cgleash-spank.so.");
    return status_failure;
  }
  slurm::Task task({argv + 1, argv + argc});
  try {
    refuse_setuid();
    Plan plan = slurm::plan_task(task.command);
    task.tells_of_kills = plan.verbosity == Verbosity::normal;
    if (task.tells_of_kills) plan.verbosity = Verbosity::quiet;
    launch(std::move(plan), task);
  } catch (const std::exception& error) {
    task.run_alone(error.what());
  }
}
