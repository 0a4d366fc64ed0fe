#include "report/options.hpp"

#include <fmt/ranges.h>
#include <getopt.h>

#include <algorithm>

#include "cgleash/settings.hpp"
#include "cgleash/text.hpp"
#include "report/text/layout.hpp"

namespace cgleash::report {
namespace {

using Command = Options::Command;

constexpr std::array<std::string_view, 6> command_names{"show", "plot", "summary", "why", "advise", "replay"};
constexpr std::array<std::string_view, 5> format_names{"table", "csv", "json", "html", "prometheus"};
constexpr std::array<std::string_view, 2> replay_format_names{"table", "attempts"};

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

bool reads_histories(Command command) {
  return command == Command::summary || command == Command::advise || command == Command::replay;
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
  }
  if (command == Command::advise) {
    options.push_back({"label", required_argument, nullptr, 'l'});
    options.push_back({"input", required_argument, nullptr, 'i'});
    options.push_back({"input-size", required_argument, nullptr, 'I'});
    options.push_back({"attempt", required_argument, nullptr, 'a'});
    options.push_back({"most", required_argument, nullptr, 'm'});
    options.push_back({"verbose", no_argument, nullptr, 'v'});
  }
  if (command == Command::advise || command == Command::replay) {
    options.push_back({"default", required_argument, nullptr, 'd'});
    options.push_back({"policy", required_argument, nullptr, 'p'});
  }
  if (reads_histories(command)) options.push_back({"format", required_argument, nullptr, 'f'});
  options.emplace_back();
  return options;
}

// `argv` starts with the command's name. Paths and inputs may repeat, so they go straight into `options`.
Settings read_words(int argc, char* const* argv, Options& options) {
  constexpr int not_an_option = 1;
  const auto known = options_of(options.command);
  const char* letters = options.command == Command::plot     ? "-:ho:"
                        : options.command == Command::advise ? "-:hv"
                                                             : "-:h";
  Settings given;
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
    if (got == not_an_option) {
      options.paths.emplace_back(word);
      continue;
    }
    const std::string name = std::ranges::find(known, got, &option::val)->name;
    given[name] = {optarg != nullptr ? optarg : "", "--" + name};
    if (name == "input") options.advice.inputs.push_back(given[name].value);
  }
  options.paths.insert(options.paths.end(), argv + optind, argv + argc);
  return given;
}

Bytes parse_mebibyte_or_more(std::string_view text) {
  const Bytes size = parse_size(text);
  if (size < mebibytes(1)) throw Failure("{} is too small for a request. Give 1M or more.", in_quotes(text));
  return size;
}

Bytes parse_ceiling(std::string_view text) {
  return mebibytes(parse_mebibyte_or_more(text).count / mebibytes(1).count);
}

Bytes parse_request(std::string_view text) {
  const Bytes size = parse_mebibyte_or_more(text);
  if (size >= unlimited) throw Failure("a request has a size. Give one, as in 2G.");
  return size;
}

std::size_t parse_attempt(std::string_view text) {
  constexpr std::int64_t last = 1000;
  const auto number = to_integer(text).value_or(0);
  if (number < 1 || number > last) {
    throw Failure("{} is not a number from 1 to {}. The first attempt is 1.", in_quotes(text), last);
  }
  return static_cast<std::size_t>(number);
}

void read_advice_options(const Settings& given, AdviceOptions& advice) {
  if (given.contains("input") && given.contains("input-size")) {
    throw Failure("--input and --input-size both give the input's size. Give one of them.");
  }
  advice.label = parse_setting(given, "label", parse_label).value_or(std::nullopt);
  advice.input_size = parse_setting(given, "input-size", parse_input_size);
  advice.attempt = parse_setting(given, "attempt", parse_attempt).value_or(1);
  advice.usual_request = parse_setting(given, "default", parse_request);
  advice.most = parse_setting(given, "most", parse_ceiling).value_or(unlimited);
  if (given.contains("policy")) {
    advice.policy = choose<Policy>("a policy", given.at("policy").value, policy_names);
  }
  advice.says_why = given.contains("verbose");
}

void read_format(std::string_view word, Options& options) {
  if (options.command == Command::advise) {
    options.advice.format = choose<AdviceFormat>("a format", word, advice_format_names);
  } else if (options.command == Command::replay) {
    options.lists_attempts = choose<bool>("a format", word, replay_format_names);
  } else {
    options.format = choose<Options::Format>("a format", word, format_names);
  }
}

}  // namespace

Options parse_options(int argc, char* const* argv) {
  if (argc < 2) {
    throw Failure("no command given. Use show, plot, summary, why, advise or replay, or see --help.");
  }
  const std::string_view first = argv[1];
  if (first == "--help" || first == "-h") return {.command = Command::help};
  if (first == "--version") return {.command = Command::version};

  Options options{.command = choose<Command>("a command", first, command_names)};
  const auto given = read_words(argc - 1, argv + 1, options);
  if (given.contains("help")) return {.command = Command::help};
  if (given.contains("timeline")) options.timeline = given.at("timeline").value;
  if (given.contains("output")) options.output = given.at("output").value;
  if (given.contains("by")) {
    options.by = choose<GroupBy>("something to group by", given.at("by").value, group_by_names);
  }
  if (given.contains("since")) options.since = parse_since(given.at("since").value);
  options.wide = given.contains("wide");
  if (given.contains("format")) read_format(given.at("format").value, options);
  read_advice_options(given, options.advice);

  if (options.command == Command::why && options.paths.empty()) options.paths = {"-"};
  if (options.paths.empty()) {
    throw Failure("{0} needs a report{1}, as in \"cgleash-report {0} job.json\".", first,
                  reads_histories(options.command) ? ", a folder or a history" : "");
  }
  if (!reads_histories(options.command) && options.paths.size() > 1) {
    throw Failure("{} reads one file, and was given {}. Run it once for each.", first, options.paths.size());
  }
  return options;
}

std::string usage() {
  return R"(Usage: cgleash-report show REPORT [--timeline FILE]
       cgleash-report plot REPORT [--timeline FILE] [-o FILE.svg]
       cgleash-report summary PATH... [--by WHAT] [--since WHEN] [--wide] [--format FORMAT]
       cgleash-report why [FILE]
       cgleash-report advise PATH... [--label TEXT] [--input PATH] [--default SIZE] [OPTION]...
       cgleash-report replay PATH... [--policy POLICY] [--default SIZE] [--format FORMAT]

  show      What became of one job, from the report of "cgleash --report".
  plot      Its memory over time, as SVG. Needs "cgleash --timeline" too.
  summary   Needs, waste, kills and the request to use. A PATH is a report, a folder,
            the output of "condor_history -l" or "sacct -P", or a Nextflow trace.
  why       Explain a hold or kill for memory, from the message or the record of
            HTCondor, Slurm, LSF, PBS or Grid Engine, or from the kernel's log.
  advise    What a job should request, learnt from "cgleash --history" or any such PATH.
  replay    What that advice would have saved on a history, and the retries it would cost.

      --timeline FILE   Use this timeline, not the one that the report names
  -o, --output FILE     Write the plot here (default: standard output)
      --by WHAT         Group by command (default), user, host, label, folder or group
      --since WHEN      Only the jobs that ended since then, as in 7d or 2026-03-02
      --wide            Add run time, CPU efficiency, kills and the memory lost to them
      --label TEXT      The kind of job to advise on, as given to cgleash
      --input PATH      A file or folder that the job will read; may be repeated
      --input-size SIZE The size of its input, in place of --input
      --attempt N       Which attempt of the job this is (default: 1)
      --default SIZE    What you would have asked for; used until there is a history
      --most SIZE       Never advise more than this
      --policy POLICY   careful (default) rarely needs a retry; thrifty reserves less
  -v, --verbose         Say on standard error why that is the advice
      --format FORMAT   summary: table (default), csv, json, html or prometheus
                        advise: size (default), mib, submit, snakemake, nextflow or classad-map
                        replay: table (default) or attempts
  -h, --help            Print this help
      --version         Print the version

A file named - is standard input. See cgleash-report(1).
)";
}

}  // namespace cgleash::report
