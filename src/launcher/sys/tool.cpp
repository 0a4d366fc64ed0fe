#include "launcher/sys/tool.hpp"

#include <sys/wait.h>
#include <unistd.h>

#include <csignal>

#include "cgleash/files.hpp"
#include "cgleash/text.hpp"

namespace cgleash {

std::vector<char*> exec_array(const std::vector<std::string>& words) {
  std::vector<char*> array;
  array.reserve(words.size() + 1);
  for (const auto& word : words) array.push_back(const_cast<char*>(word.c_str()));
  array.push_back(nullptr);
  return array;
}

CommandResult run_tool(const std::vector<std::string>& arguments,
                       const std::vector<std::string>& environment) {
  constexpr unsigned most_seconds = 10;
  std::string path = "/usr/bin/" + arguments.front();
  if (!exists(AT_FDCWD, path)) path = "/bin/" + arguments.front();
  if (!exists(AT_FDCWD, path)) return {false, arguments.front() + " is not installed"};
  const auto argv = exec_array(arguments);
  const auto envp = exec_array(environment);
  auto [reader, writer] = make_pipe();
  if (!reader) return {false, reason()};
  // The tool's status would be lost under an inherited, ignored SIGCHLD.
  const auto inherited = signal(SIGCHLD, SIG_DFL);
  const pid_t pid = fork();
  if (pid == 0) {
    const int output = fcntl(writer.get(), F_DUPFD_CLOEXEC, 3);
    dup2(output, STDOUT_FILENO);
    dup2(output, STDERR_FILENO);
    sigset_t none{};
    sigemptyset(&none);
    sigprocmask(SIG_SETMASK, &none, nullptr);
    signal(SIGALRM, SIG_DFL);
    alarm(most_seconds);
    execve(path.c_str(), argv.data(), envp.data());
    _exit(127);
  }
  writer = Fd();
  const std::string output = pid < 0 ? reason() : read_all(reader.get()).value_or("");
  int status = -1;
  if (pid > 0) TEMP_FAILURE_RETRY(waitpid(pid, &status, 0));
  signal(SIGCHLD, inherited);
  return {status == 0, std::string(trim(output))};
}

}  // namespace cgleash
