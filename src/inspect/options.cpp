#include "inspect/options.hpp"

#include <fmt/ranges.h>
#include <getopt.h>

#include "base/failure.hpp"
#include "base/text.hpp"
#include "inspect/text/layout.hpp"

namespace cgleash::inspect {
namespace {

using Command = Options::Command;

constexpr std::array<std::string_view, 4> command_names{"show", "plot", "summary", "why"};
constexpr std::array<std::string_view, 5> format_names{"table", "csv", "json", "html", "prometheus"};

template <typename Choice, std::size_t count>
Choice choose(std::string_view what, std::string_view word,
              const std::array<std::string_view, count>& names) {
  if (const auto choice = value_named<Choice>(lowercase(word), names)) return *choice;
  throw Failure("{} is not {}. Use one of: {}.", in_quotes(word), what, fmt::join(names, ", "));
}

Moment parse_since(std::string_view text) {
  text = trim(text);
  if (const auto date = read_date(text)) return *date;
  const auto age = read_number(text) ? std::nullopt : read_duration(text, Seconds{});
  if (age) return Moment(std::chrono::system_clock::now().time_since_epoch()) - *age;
  throw Failure(
      "--since: {} is neither an age such as 7d or 12h, nor a date such as 2026-03-02 or 2026-03-02T08:00.",
      in_quotes(clip(text, page_width)));
}

std::vector<option> options_of(Command command) {
  std::vector<option> options{{"help", no_argument, nullptr, 'h'}};
  if (command == Command::show || command == Command::plot) {
    options.push_back({"timeline", required_argument, nullptr, 't'});
  }
  if (command == Command::plot) options.push_back({"output", required_argument, nullptr, 'o'});
  if (command == Command::summary) {
    options.push_back({"by", required_argument, nullptr, 'b'});
    options.push_back({"since", required_argument, nullptr, 's'});
    options.push_back({"wide", no_argument, nullptr, 'w'});
    options.push_back({"format", required_argument, nullptr, 'f'});
  }
  options.emplace_back();
  return options;
}

// `argv` starts with the command's name. Returns the last value of each option, and adds the other words to
// the paths.
std::map<int, std::string> read_words(int argc, char* const* argv, Options& options) {
  constexpr int not_an_option = 1;
  const auto known = options_of(options.command);
  const char* letters = options.command == Command::plot ? "-:ho:" : "-:h";
  std::map<int, std::string> values;
  optind = 0;
  for (int at = 1, got = 0, index = -1; (got = getopt_long(argc, argv, letters, known.data(), &index)) != -1;
       at = optind, index = -1) {
    const std::string_view word = argv[at];
    // A new option could change what an abbreviation in a script means.
    const bool abbreviated =
        index >= 0 && word.substr(2, word.find('=') - 2) != known.at(static_cast<std::size_t>(index)).name;
    if (got == '?' || got == ':' || abbreviated) {
      throw Failure("{}: the option {} {}. See \"cgleash-report --help\".", argv[0],
                    in_quotes(clip(word, page_width)),
                    got == ':' ? "is missing an argument" : "does not exist");
    }
    if (got == not_an_option) options.paths.emplace_back(word);
    values[got] = optarg != nullptr ? optarg : "";
  }
  options.paths.insert(options.paths.end(), argv + optind, argv + argc);
  return values;
}

}  // namespace

Options parse_options(int argc, char* const* argv) {
  if (argc < 2) throw Failure("no command given. Use show, plot, summary or why, or see --help.");
  const std::string_view first = argv[1];
  if (first == "--help" || first == "-h") return {.command = Command::help};
  if (first == "--version") return {.command = Command::version};

  Options options{.command = choose<Command>("a command", first, command_names)};
  const auto given = read_words(argc - 1, argv + 1, options);
  if (given.contains('h')) return {.command = Command::help};
  if (given.contains('t')) options.timeline = given.at('t');
  if (given.contains('o')) options.output = given.at('o');
  if (given.contains('b')) {
    options.by = choose<GroupBy>("something to group by", given.at('b'), group_by_names);
  }
  if (given.contains('s')) options.since = parse_since(given.at('s'));
  options.wide = given.contains('w');
  if (given.contains('f')) options.format = choose<Options::Format>("a format", given.at('f'), format_names);

  if (options.command == Command::why && options.paths.empty()) options.paths = {"-"};
  if (options.paths.empty()) {
    throw Failure("{0} needs a report{1}, as in \"cgleash-report {0} job.json\".", first,
                  options.command == Command::summary ? ", a folder or a history" : "");
  }
  if (options.command != Command::summary && options.paths.size() > 1) {
    throw Failure("{} reads one file, and was given {}. Run it once for each.", first, options.paths.size());
  }
  return options;
}

std::string usage() {
  return R"(Usage: cgleash-report show REPORT [--timeline FILE]
       cgleash-report plot REPORT [--timeline FILE] [-o FILE.svg]
       cgleash-report summary PATH... [--by WHAT] [--since WHEN] [--wide] [--format FORMAT]
       cgleash-report why [FILE]

  show      What became of one job, from the report of "cgleash --report".
  plot      Its memory over time, as SVG. Needs "cgleash --timeline" too.
  summary   Needs, waste, kills and the request to use. A PATH is a report, a folder,
            the output of "condor_history -l" or "sacct -P", or a Nextflow trace.
  why       Explain a hold or kill for memory, from the message or the record of
            HTCondor, Slurm, LSF, PBS or Grid Engine, or from the kernel's log.

      --timeline FILE   Use this timeline, not the one that the report names
  -o, --output FILE     Write the plot here (default: standard output)
      --by WHAT         Group by command (default), user, host, label, folder or group
      --since WHEN      Only the jobs that ended since then, as in 7d or 2026-03-02
      --wide            Add run time, CPU efficiency, kills and the memory lost to them
      --format FORMAT   table (default), csv, json, html or prometheus
  -h, --help            Print this help
      --version         Print the version

A file named - is standard input. See cgleash-report(1).
)";
}

}  // namespace cgleash::inspect
