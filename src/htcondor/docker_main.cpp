// condor-docker: what HTCondor's DOCKER names. It passes every command on to Docker's client.
#include <sys/auxv.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>

#include "cgleash/files.hpp"
#include "cgleash/report.hpp"
#include "htcondor/docker.hpp"
#include "htcondor/site.hpp"
#include "launcher/run/processes.hpp"

namespace cgleash::htcondor {
namespace {

// The wrapper, and what it reads and writes. Docker would make a folder of a path that is missing.
std::vector<Volume> volumes_for(const Site& site) {
  std::vector<Volume> volumes{{own_folder() + "/condor-wrapper", std::string(docker_init)},
                              {site_folder(), CGLEASH_CONFIG_DIR}};
  if (site.report_dir) volumes.push_back({*site.report_dir, *site.report_dir, true});
  if (const auto history = path_setting(site.launcher, "history"); history && history->starts_with('/')) {
    if (history != site.report_dir) volumes.push_back({*history, *history, true});
  }
  if (site.syslog) volumes.push_back({"/dev/log", "/dev/log", true});
  std::erase_if(volumes, [](const Volume& one) {
    return !exists(AT_FDCWD, one.outside) || one.outside.find(':') != std::string::npos;
  });
  return volumes;
}

[[noreturn]] void become_client(const Site& site, std::vector<std::string> arguments) {
  arguments.insert(arguments.begin(), site.docker);
  execv(site.docker.c_str(), exec_array(arguments).data());
  say(fmt::format("cannot run {}: {}. Name Docker's client with the config key docker.",
                  in_quotes(site.docker), reason()));
  _exit(status_not_found);
}

// We may be root, so no file of the job's is opened.
DockerNote find_note() {
  for (std::size_t number = 1; number < docker_note_names.size(); ++number) {
    const auto note = static_cast<DockerNote>(number);
    if (struct stat entry{}; lstat(note_path(note).c_str(), &entry) == 0) return note;
  }
  return DockerNote::none;
}

int pass_on_ending(const Site& site, const std::vector<std::string>& arguments) {
  auto [reader, writer] = make_pipe();
  if (!reader) throw Failure("cannot make a pipe: {}.", reason());
  signal(SIGCHLD, SIG_DFL);
  const pid_t client = fork_or_fail();
  if (client == 0) {
    dup2(writer.get(), STDOUT_FILENO);
    become_client(site, arguments);
  }
  writer = Fd();
  print(corrected_ending(read_all(reader.get()).value_or(""), find_note()));
  int status = 0;
  return waitpid(client, &status, 0) == client && WIFEXITED(status) ? WEXITSTATUS(status) : status_failure;
}

int run(std::vector<std::string> arguments) {
  // The starter runs us with differing real and effective users, so refuse_setuid() would mistake that.
  struct stat own {};
  if (stat("/proc/self/exe", &own) == 0 && (own.st_mode & (S_ISUID | S_ISGID)) != 0) {
    throw Failure("it will not run setuid or setgid. Run \"chmod ug-s\" on it.");
  }
  // The wrapper is linked as we are. Without an answer from us, the node takes no Docker jobs.
  if (getauxval(AT_BASE) != 0) {
    throw Failure(
        "this build needs libraries that a container may lack. Install a static one for Docker jobs.");
  }
  const Site site = read_site();
  if (site.docker == own_folder() + "/condor-docker") {
    throw Failure("the config key docker must name Docker's client, not this program.");
  }
  if (asks_for_ending(arguments)) return pass_on_ending(site, arguments);
  if (!arguments.empty() && arguments.front() == "create") {
    const auto options = container_options(volumes_for(site));
    arguments.insert(arguments.begin() + 1, options.begin(), options.end());
  }
  become_client(site, arguments);
}

}  // namespace
}  // namespace cgleash::htcondor

int main(int argc, char** argv) {
  try {
    return cgleash::htcondor::run({argv + (argc > 0 ? 1 : 0), argv + argc});
  } catch (const std::exception& error) {
    cgleash::say(error.what());
    return cgleash::status_failure;
  }
}
