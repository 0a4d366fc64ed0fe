#include "htcondor/setup/condor_config.hpp"

#include <sys/mman.h>

#include "launcher/system/hierarchy.hpp"

namespace cgleash::htcondor {
namespace {

std::string ask_config_val(std::vector<std::string> options, int config = -1) {
  options.insert(options.begin(), "condor_config_val");
  const CommandResult answer = run_condor_tool(options, config);
  if (answer.succeeded) return answer.output;
  std::string lines = answer.output;
  std::ranges::replace(lines, '\n', ' ');
  throw Failure("cannot read HTCondor's config: {}", lines);
}

CondorConfig dump(int config) {
  return CondorConfig(ask_config_val({"-subsystem", "STARTD", "-dump", "-verbose", "-expand"}, config));
}

}  // namespace

bool mentions(const Knob& knob, std::initializer_list<std::string_view> words) {
  const std::string text = lowercase(knob.value);
  return std::ranges::any_of(words,
                             [&text](std::string_view word) { return text.find(word) != std::string::npos; });
}

bool lists(const Knob& knob, std::string_view name) { return has_word(lowercase(knob.value), name, ", \t"); }

// A knob is "NAME = value", or "NAME @=end" with indented lines, and then " # at: PLACE" and other notes.
CondorConfig::CondorConfig(std::string_view dump) {
  constexpr std::string_view place_mark = " # at: ";
  Knob* last = nullptr;
  while (!dump.empty()) {
    const std::string_view line = take_line(dump);
    const auto words = split(line.substr(0, line.find('=') + 1));
    if (last != nullptr && line.starts_with(place_mark)) {
      const std::string_view place = line.substr(place_mark.size());
      std::exchange(last, nullptr)->place = place.substr(0, place.find(", use "));
    } else if (last != nullptr && line.starts_with(' ')) {
      last->value.append(last->value.empty() ? "" : " ").append(trim(line));
    } else if (words.size() == 2 && has_word("= @=", words[1]) && !line.starts_with(' ')) {
      const std::string_view value = words[1] == "=" ? trim(line.substr(line.find('=') + 1)) : "";
      last = &(knobs_[lowercase(words[0])] = {std::string(value)});
    }
  }
}

Knob CondorConfig::operator[](std::string_view name) const {
  for (const std::string_view prefix : {"startd.", "starter.", "schedd.", ""}) {
    const auto found = knobs_.find(std::string(prefix) + lowercase(name));
    if (found != knobs_.end() && (prefix.empty() || found->second.is_set())) return found->second;
  }
  return {};
}

CommandResult run_condor_tool(const std::vector<std::string>& arguments, int config) {
  auto [reader, writer] = make_pipe();
  if (!reader) throw Failure("cannot make a pipe: {}.", reason());
  const pid_t child = fork_or_fail();
  if (child == 0) {
    dup2(writer.get(), STDOUT_FILENO);
    dup2(writer.get(), STDERR_FILENO);
    if (config >= 0) {
      setenv("CONDOR_CONFIG", fmt::format("/proc/self/fd/{}", fcntl(config, F_DUPFD, 3)).c_str(), 1);
    }
    execvp(arguments.front().c_str(), exec_array(arguments).data());
    write_all(STDERR_FILENO, fmt::format("cannot run {}: {}. Put HTCondor's programs on PATH.",
                                         arguments.front(), reason()));
    _exit(status_not_found);
  }
  writer = Fd();
  const std::string output = read_all(reader.get()).value_or("");
  int status = -1;
  waitpid(child, &status, 0);
  return {status == 0, std::string(trim(output))};
}

CondorConfig read_condor_config() { return dump(-1); }

std::vector<Source> condor_config_sources() {
  const std::string listing = ask_config_val({"-config"});
  std::vector<Source> sources;
  for (const std::string_view line : split(listing, "\n")) {
    if (line.starts_with('\t')) sources.push_back({std::string(trim(line))});
  }
  if (sources.empty()) throw Failure("HTCondor has no config file here. Set CONDOR_CONFIG.");
  return sources;
}

CondorConfig imagine_condor_config(const std::vector<Source>& sources) {
  std::string text = fmt::format("CONFIG_ROOT = {}\n", parent_of(sources.front().path));
  for (const auto& [path, lines] : sources) {
    text += lines ? *lines + "\n" : fmt::format("include : {}\n", path);
  }
  text += "LOCAL_CONFIG_DIR =\nLOCAL_CONFIG_FILE =\nUSER_CONFIG_FILE =\nREQUIRE_LOCAL_CONFIG_FILE = false\n";
  const Fd file(memfd_create("condor_config", MFD_CLOEXEC));
  if (!file || !write_all(file.get(), text)) throw Failure("cannot keep a config in memory: {}.", reason());
  return dump(file.get());
}

}  // namespace cgleash::htcondor
