#include "launcher/request/options.hpp"

#include <getopt.h>

namespace cgleash {
namespace {

// A long option must be spelled out, or each new one could change what an abbreviation in a script means.
const Key& find_option(std::string_view word, int letter) {
  const bool is_long = word.starts_with("--");
  const auto name = is_long ? word.substr(2, word.find('=') - 2) : "";
  for (const Key& key : known_keys()) {
    if (key.is_option() && (is_long ? key.name == name : key.letter == letter)) return key;
  }
  throw Failure("there is no option {}.{} See \"cgleash --help\".",
                in_quotes(is_long ? fmt::format("--{}", name) : std::string{'-', static_cast<char>(letter)}),
                is_long ? suggest_key(name, "--") : "");
}

}  // namespace

CommandLine parse_command_line(int argc, char* const* argv) {
  std::string letters = "+:";  // Stop at the job's first word, and leave the messages to us.
  std::vector<option> options;
  for (const Key& key : known_keys()) {
    if (key.letter != 0) letters.append(1, key.letter).append(key.value.empty() ? "" : ":");
    options.push_back({key.name.data(), key.value.empty() ? no_argument : required_argument});
  }
  options.emplace_back();

  CommandLine line;
  optind = 0;
  for (int at = 1, got = 0; (got = getopt_long(argc, argv, letters.c_str(), options.data(), nullptr)) != -1;
       at = optind) {
    const std::string_view word = argv[at];
    const Key& key = find_option(word, got == '?' || got == ':' ? optopt : got);
    const std::string_view value = key.value.empty() || got == ':' ? "yes" : optarg;
    if (got == '?') {
      throw Failure("--{} takes no value. Leave out {}.", key.name,
                    in_quotes(word.substr(word.find('=') + 1)));
    }
    if (got == ':' || (optind == at + 2 && value.starts_with("--"))) {
      throw Failure("--{0} needs a value. Write --{0} {1}.", key.name, key.value);
    }
    Setting& setting = line.settings[std::string(key.name)];
    setting.take(key, value);
    setting.origin = fmt::format("--{}", key.name);
    setting.typed = true;
  }
  if (optind < argc) line.command.assign(argv + std::max(optind, 1), argv + argc);
  return line;
}

std::string help_text() {
  std::string text =
      "Run a job under a memory limit, and report truthfully why it ended.\n"
      "Usage:\n  cgleash [OPTION]... [--] COMMAND [ARG]...\n\n";
  for (const Key& key : known_keys()) {
    if (!key.is_option()) continue;
    text += fmt::format("  {:3} {:34} {}\n", key.letter != 0 ? fmt::format("-{},", key.letter) : "",
                        fmt::format("--{} {}", key.name, key.value), key.help);
  }
  return text +
         "\nExample:\n  cgleash -m 2G --report r.json -- ./analysis input.dat\n\n"
         "The status is the job's, or 124 at a time limit, or 137 if another limit ended it. 125 is a\n"
         "failure of cgleash, 126 cannot execute, 127 not found. See cgleash(1).\n";
}

}  // namespace cgleash
