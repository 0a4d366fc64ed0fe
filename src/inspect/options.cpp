#include "cgleash/inspect/options.hpp"

#include <fmt/ranges.h>

#include <algorithm>
#include <span>

// Its regular expressions recurse on each character, and overflow the stack on a long argument.
#define CXXOPTS_NO_REGEX
#include <cxxopts.hpp>

#include "cgleash/sys/failure.hpp"
#include "cgleash/sys/text.hpp"

namespace cgleash::inspect {
namespace {

using Command = Options::Command;

constexpr std::array<std::string_view, 4> command_names{"show", "plot", "summary", "why"};
constexpr std::array<std::string_view, 3> format_names{"table", "csv", "json"};

template <typename Choice, std::size_t count>
Choice choose(std::string_view what, std::string_view word,
              const std::array<std::string_view, count>& names) {
  const auto found = std::find(names.begin(), names.end(), lowercase(word));
  if (found == names.end()) {
    throw Failure("{} is not {}. Use one of: {}.", in_quotes(word), what, fmt::join(names, ", "));
  }
  return static_cast<Choice>(found - names.begin());
}

// Without its regular expressions, cxxopts takes only letters and digits for the FILE of "-oFILE".
std::vector<const char*> with_output_detached(int argc, const char* const* argv) {
  std::vector<const char*> words;
  bool is_value = false;
  bool options_ended = false;
  for (const char* word : std::span(argv, argv + argc)) {
    const std::string_view option = is_value || options_ended ? "" : word;
    options_ended = options_ended || option == "--";
    is_value = option == "-o" || option == "--output" || option == "--timeline";
    if (option.starts_with("-o") && !is_value) {
      words.insert(words.end(), {"-o", word + 2});
    } else {
      words.push_back(word);
    }
  }
  return words;
}

cxxopts::ParseResult parse_after(Command command, int argc, const char* const* argv) {
  cxxopts::Options parser("cgleash-report");
  auto add = parser.add_options();
  const auto word = [] { return cxxopts::value<std::string>(); };
  add("h,help", "");
  if (command == Command::show || command == Command::plot) add("timeline", "", word());
  if (command == Command::plot) add("o,output", "", word());
  if (command == Command::summary) add("by", "", word())("format", "", word());
  const auto words = with_output_detached(argc, argv);
  try {
    return parser.parse(static_cast<int>(words.size()), words.data());
  } catch (const std::exception& error) {
    throw Failure("{}: {}. See \"cgleash-report --help\".", argv[0], error.what());
  }
}

}  // namespace

Options parse_options(int argc, const char* const* argv) {
  if (argc < 2) throw Failure("no command given. Use show, plot, summary or why, or see --help.");
  const std::string_view first = argv[1];
  if (first == "--help" || first == "-h") return {.command = Command::help};
  if (first == "--version") return {.command = Command::version};

  Options options{.command = choose<Command>("a command", first, command_names)};
  const auto given = parse_after(options.command, argc - 1, argv + 1);
  if (given.count("help") != 0) return {.command = Command::help};
  for (const auto& option : given.arguments()) {
    const std::string& value = option.value();
    if (option.key() == "timeline") options.timeline = value;
    if (option.key() == "output") options.output = value;
    if (option.key() == "by") options.by = choose<GroupBy>("something to group by", value, group_by_names);
    if (option.key() == "format") options.format = choose<Options::Format>("a format", value, format_names);
  }

  // Not a positional option, which would be split at commas.
  options.paths = given.unmatched();
  if (options.command == Command::why && options.paths.empty()) options.paths = {"-"};
  if (options.paths.empty()) {
    throw Failure("{0} needs a report, as in \"cgleash-report {0} job.json\".", first);
  }
  if (options.command != Command::summary && options.paths.size() > 1) {
    throw Failure("{} reads one file, and was given {}. Run it once for each.", first, options.paths.size());
  }
  return options;
}

std::string usage() {
  return R"(Usage: cgleash-report show REPORT [--timeline FILE]
       cgleash-report plot REPORT [--timeline FILE] [-o FILE.svg]
       cgleash-report summary PATH... [--by WHAT] [--format FORMAT]
       cgleash-report why [FILE]

  show      What became of one job, from the report of "cgleash --report".
  plot      Its memory over time, as SVG. Needs "cgleash --timeline" too.
  summary   Needs, waste and the request to use, over files and folders of reports.
  why       Explain an HTCondor memory hold, from the output of "condor_q -l" or
            "condor_history -l", or the bare message. Needs no cgleash in the pool.

      --timeline FILE   Use this timeline, not the one that the report names
  -o, --output FILE     Write the plot here (default: standard output)
      --by WHAT         Group by command (default), user or host
      --format FORMAT   table (default), csv or json
  -h, --help            Print this help
      --version         Print the version

A file named - is standard input. See cgleash-report(1).
)";
}

}  // namespace cgleash::inspect
