// The name that jobs of one program have in common.
#include <algorithm>
#include <array>
#include <span>
#include <utility>

#include "cgleash/settings.hpp"
#include "cgleash/text.hpp"
#include "htcondor/ad.hpp"
#include "report/history/job_run.hpp"

namespace cgleash::report {
namespace {

using Words = std::span<const std::string>;

// A program that starts the command which follows its own words.
struct Wrapper {
  std::string_view names;
  std::string_view valued_options;  // Those whose value is the next word.
  std::string_view actions;         // If any, one of them must come first.
  std::size_t operands = 0;         // The words between its options and the command.
};

const std::string own_valued_options = [] {
  std::string options = "--mem --budget --retries --default";
  for (const Key& key : known_keys()) {
    if (!key.is_option() || key.value.empty()) continue;
    options += fmt::format(" --{}", key.name);
    if (key.letter != 0) options += fmt::format(" -{}", key.letter);
  }
  return options;
}();

const auto wrappers = std::to_array<Wrapper>({
    {"nohup setsid command builtin if then else while until do ! {"},
    {"exec", "-a"},
    {"env", "-u --unset -C --chdir"},
    {"time", "-o --output -f --format"},
    {"timeout", "-s --signal -k --kill-after", "", 1},
    {"nice", "-n --adjustment"},
    {"ionice", "-c --class -n --classdata"},
    {"stdbuf", "-i -o -e"},
    {"taskset chrt", "", "", 1},
    {"numactl", "-i -m -N -C -p --interleave --membind --cpunodebind --physcpubind --preferred"},
    {"srun", "-n -N -c -J -o -e -p -t -w -A --ntasks --nodes --cpus-per-task --mem --mem-per-cpu --mpi"},
    {"mpirun mpiexec", "-n -np -N -ppn -H -f -x --host --hostfile -hostfile --map-by --bind-to"},
    {"apptainer singularity", "-B --bind -H --home -W --workdir --env --env-file --pwd --overlay", "exec", 1},
    {"conda mamba micromamba pixi uv poetry", "-n --name -p --prefix -e --environment", "run"},
    {"cgleash cgleash-fit", own_valued_options},
});

constexpr std::string_view shells = "sh bash dash ksh zsh csh tcsh";
constexpr std::string_view interpreters = "python pypy perl ruby node julia Rscript";

// In a line of shell, these prepare or feed the program that matters.
constexpr std::string_view supporting_commands =
    "cd set export unset source . module ml conda ulimit umask trap for done fi } [ [[ test true : "
    "echo printf date hostname pwd mkdir rm cp mv ln touch cat zcat bzcat xzcat head seq yes sleep wait";

std::string base_name(std::string_view path) { return std::string(path.substr(path.rfind('/') + 1)); }

bool is_assignment(std::string_view word) {
  return word.find('=') != std::string_view::npos && is_attribute_name(word.substr(0, word.find('=')));
}

Words after(Words words, std::size_t count) { return words.subspan(std::min(count, words.size())); }

Words after_options(Words words, std::string_view valued) {
  while (!words.empty() && words.front().starts_with('-')) {
    words = after(words, has_word(valued, words.front()) ? 2 : 1);
  }
  return words;
}

// Empty if no program is left.
Words unwrapped(Words words) {
  while (!words.empty()) {
    if (is_assignment(words.front())) {
      words = after(words, 1);
      continue;
    }
    const std::string program = base_name(words.front());
    const auto* wrapper = std::ranges::find_if(wrappers, [&](const Wrapper& one) {
      return one.names.find(program) != std::string_view::npos && has_word(one.names, program);
    });
    if (wrapper == wrappers.end()) break;
    Words rest = after(words, 1);
    if (!wrapper->actions.empty()) {
      rest = after_options(rest, "");
      if (rest.empty() || !has_word(wrapper->actions, rest.front())) break;
      rest = after(rest, 1);
    }
    words = after(after_options(rest, wrapper->valued_options), wrapper->operands);
  }
  return words;
}

// "sort", "bam2fq" and "HaplotypeCaller" are. "in.bam", "run7" and "sampleA" name a job's data.
std::string subcommand(Words arguments) {
  if (arguments.empty() || arguments.front().size() < 2 || arguments.front().size() > 40) return "";
  const std::string& word = arguments.front();
  const auto is_lower = [](char c) { return c >= 'a' && c <= 'z'; };
  const auto is_upper = [](char c) { return c >= 'A' && c <= 'Z'; };
  const bool plain = is_lower(word.front()) && is_lower(word.back()) &&
                     word.find_first_not_of("abcdefghijklmnopqrstuvwxyz2-_") == std::string::npos;
  const bool camel_case = is_upper(word[0]) && is_lower(word[1]) &&
                          std::ranges::all_of(word, [&](char c) { return is_lower(c) || is_upper(c); });
  return plain || camel_case ? " " + word : "";
}

std::string java_program(Words arguments) {
  const Words main = after_options(
      arguments, "-cp -classpath --class-path -p --module-path --add-modules --add-opens --add-exports");
  if (main.empty()) return "";
  return " " + base_name(main.front()) + (main.front().ends_with(".jar") ? subcommand(after(main, 1)) : "");
}

std::string script_of(Words arguments) {
  const Words script = after_options(arguments, "-o -O -W -X -I -eo -euo -euxo");
  if (script.empty()) return "";
  const std::string& word = script.front();
  const std::string option = script.size() == arguments.size() ? "" : *(&word - 1);
  // Not the code after -c or -e, nor the value of some other option.
  const bool is_name = word.find_first_of("./") != std::string::npos || option == "-m" || option.empty();
  const bool is_code = word.find_first_of(" \t\n;()$=") != std::string::npos && !option.empty();
  return is_name && !is_code ? " " + base_name(word) : "";
}

// What follows -c, -ec, -lc and the like.
const std::string* shell_code(Words arguments) {
  const Words rest = after_options(arguments, "-o -O -eo -euo -euxo");
  const bool has_code =
      std::ranges::any_of(arguments.first(arguments.size() - rest.size()), [](const auto& word) {
        return word.starts_with('-') && !word.starts_with("--") && word.find('c') != std::string::npos;
      });
  return has_code && !rest.empty() ? &rest.front() : nullptr;
}

std::string name_of(Words command, int shells_left);

std::string name_in_script(std::string_view script, int shells_left) {
  std::string first;
  for (const auto& command : shell_commands(script)) {
    const Words words = unwrapped(command);
    if (words.empty()) continue;
    if (!has_word(supporting_commands, base_name(words.front()))) return name_of(words, shells_left);
    if (first.empty()) first = base_name(words.front());
  }
  return first;
}

std::string name_of(Words command, int shells_left) {
  const Words words = unwrapped(command);
  if (words.empty()) return command.empty() ? "" : base_name(command.front());
  const std::string program = base_name(words.front());
  const std::string unversioned = program.substr(0, program.find_last_not_of("0123456789.") + 1);
  const Words arguments = after(words, 1);
  const bool is_shell = has_word(shells, unversioned);
  if (const std::string* code = is_shell ? shell_code(arguments) : nullptr) {
    const std::string name = shells_left > 0 ? name_in_script(*code, shells_left - 1) : "";
    return name.empty() || name.starts_with('$') ? program : name;
  }
  if (program == "java") return program + java_program(arguments);
  return program +
         (is_shell || has_word(interpreters, unversioned) ? script_of(arguments) : subcommand(arguments));
}

}  // namespace

std::vector<std::vector<std::string>> shell_commands(std::string_view script) {
  std::vector<std::vector<std::string>> commands(1);
  std::optional<std::string> word;
  const auto add = [&](std::string_view text) { word = std::move(word).value_or("").append(text); };
  const auto end_word = [&] {
    if (word) commands.back().push_back(*std::exchange(word, std::nullopt));
  };
  for (std::size_t i = 0; i < script.size(); ++i) {
    const char c = script[i];
    const auto skip_to = [&](char last) {
      const std::size_t start = std::exchange(i, std::min(script.find(last, i + 1), script.size()));
      return script.substr(start + 1, i - start - 1);
    };
    const bool redirects = c == '&' && i > 0 && script[i - 1] == '>';
    if (c == '\'' || c == '"' || c == '`') {
      add(skip_to(c));
    } else if (c == '(' && word) {
      add(skip_to(')'));
    } else if (c == '\\') {
      if (++i < script.size() && script[i] != '\n') add(script.substr(i, 1));
    } else if (c == ' ' || c == '\t') {
      end_word();
    } else if ((c == '#' && !word) ||
               (std::string_view(";&|()\n").find(c) != std::string_view::npos && !redirects)) {
      if (c == '#') skip_to('\n');
      end_word();
      if (!commands.back().empty()) commands.emplace_back();
    } else {
      add({&c, 1});
    }
  }
  end_word();
  return commands;
}

std::string command_name(const std::vector<std::string>& command) {
  constexpr int most_nested_shells = 4;
  return name_of(command, most_nested_shells);
}

}  // namespace cgleash::report
