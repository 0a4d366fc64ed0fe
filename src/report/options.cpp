#include "report/options.hpp"

#include <fmt/ranges.h>

#include <array>

#include "cgleash/settings.hpp"
#include "cgleash/text.hpp"
#include "report/text/layout.hpp"

namespace cgleash::report {
namespace {

using Command = Options::Command;

constexpr std::array<std::string_view, 8> command_names{"show",   "plot",   "summary", "why",
                                                        "advise", "replay", "top",     "list"};

struct CommandKey {
  std::string_view commands;  // Those that take it. Empty for all.
  Key key;
};

constexpr auto command_keys = std::to_array<CommandKey>({
    {"show plot", {"timeline", 0, "FILE", "Use this timeline, not the one that the report names"}},
    {"plot", {"output", 'o', "FILE", "Write the plot here, as SVG (default: standard output)"}},
    {"summary", {"by", 0, "WHAT", "Group by command (default), user, host, label, folder or group"}},
    {"summary list", {"since", 0, "WHEN", "Only the jobs that ended since then, as in 7d or 2026-03-02"}},
    {"summary", {"wide", 0, "", "Add run time, CPU efficiency, kills and the memory lost to them"}},
    {"list", {"verdict", 0, "NAME", "Only the jobs with this verdict; may be repeated", Scope::list}},
    {"top", {"once", 0, "", "Print the table once, even on a terminal"}},
    {"advise", {"label", 0, "TEXT", "The kind of job to advise on, as given to cgleash"}},
    {"advise", {"input", 0, "PATH", "A file or folder that the job will read; may be repeated", Scope::list}},
    {"advise", {"input-size", 0, "SIZE", "The size of its input, in place of --input"}},
    {"advise", {"attempt", 0, "N", "Which attempt of the job this is (default: 1)"}},
    {"advise replay", {"default", 0, "SIZE", "What you would have asked for; used until there is a history"}},
    {"advise", {"least", 0, "SIZE", "Never advise less than this"}},
    {"advise", {"most", 0, "SIZE", "Never advise more than this"}},
    {"advise replay",
     {"policy", 0, "POLICY", "careful (default) rarely needs a retry; thrifty reserves less"}},
    {"replay", {"chosen-at", 0, "WHEN", "Choose requests at submit (default, where recorded) or at start"}},
    {"advise", {"verbose", 'v', "", "Say on standard error why that is the advice"}},
    {"summary", {"format", 0, "FORMAT", "summary: table (default), csv, json, html or prometheus"}},
    {"advise",
     {"format", 0, "FORMAT",
      "advise: size (default), mib, sbatch, submit, snakemake, nextflow, classad-map, qedit or scontrol"}},
    {"replay", {"format", 0, "FORMAT", "replay: table (default) or attempts"}},
    {"top", {"format", 0, "FORMAT", "top: table (default), json, prometheus or classad"}},
    {"list", {"format", 0, "FORMAT", "list: table (default), csv or ids"}},
    {"", {"help", 'h', "", "Print this help"}},
    {"", {"version", 0, "", "Print the version"}},
});

// `argv` starts with the command's name.
CommandLine parse_command(std::string_view command, int argc, char* const* argv) {
  std::vector<Key> keys;
  for (const auto& [commands, key] : command_keys) {
    if (commands.empty() || has_word(commands, command)) keys.push_back(key);
  }
  return parse_command_line(keys, argc, argv, OtherWords::paths);
}

Moment parse_since(std::string_view text) {
  text = trim(text);
  if (const auto date = read_date(text)) return *date;
  const auto age = read_number(text) ? std::nullopt : read_duration(text, Seconds{});
  if (age) return Moment(std::chrono::system_clock::now().time_since_epoch()) - *age;
  throw Failure("{} is neither an age such as 7d or 12h, nor a date such as 2026-03-02 or 2026-03-02T08:00.",
                in_quotes(clip(text, page_width)));
}

bool reads_histories(Command command) {
  return command == Command::summary || command == Command::advise || command == Command::replay ||
         command == Command::list;
}

std::vector<Verdict> parse_verdicts(std::string_view text) {
  std::vector<Verdict> verdicts;
  for (const auto word : split(text, std::string(list_separator) + ", ")) {
    verdicts.push_back(parse_choice<Verdict>(word, verdict_names));
  }
  // An unset variable must not bring all the jobs, to be submitted again.
  if (verdicts.empty()) throw Failure("it is empty. Give a verdict, such as memory-limit.");
  return verdicts;
}

// No program would open SVG under the name of another kind of picture.
std::string parse_plot_path(std::string_view path) {
  const std::size_t dot = path.rfind('.');
  const std::string extension = dot == std::string_view::npos ? "" : lowercase(path.substr(dot + 1));
  if (!has_word("png jpg jpeg gif webp bmp tif tiff pdf ps eps svgz", extension)) return std::string(path);
  throw Failure("plot writes SVG, not {}. Give {}, and convert that if need be, as with rsvg-convert.",
                extension, in_quotes(fmt::format("{}.svg", path.substr(0, dot))));
}

Bytes parse_ceiling(std::string_view text) {
  const Bytes size = parse_size(text);
  if (size < mebibytes(1)) throw Failure("{} is too small for a request. Give 1M or more.", in_quotes(text));
  return mebibytes(size.count / mebibytes(1).count);
}

Bytes parse_request(std::string_view text) {
  if (parse_ceiling(text) >= unlimited) throw Failure("a request has a size. Give one, as in 2G.");
  return parse_size(text);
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
  const std::string inputs = path_setting(given, "input").value_or("");
  for (const auto path : split(inputs, list_separator)) advice.inputs.emplace_back(path);
  advice.input_size = parse_setting(given, "input-size", parse_input_size);
  advice.attempt = parse_setting(given, "attempt", parse_attempt).value_or(1);
  advice.usual_request = parse_setting(given, "default", parse_request);
  advice.most = parse_setting(given, "most", parse_ceiling).value_or(unlimited);
  if (const auto least = parse_setting(given, "least", parse_request)) {
    advice.least = mebibytes(whole_mebibytes(*least));
    if (advice.least > advice.most) throw Failure("--least is above --most. Change one of them.");
  }
  advice.policy = choice_setting<Policy>(given, "policy", policy_names);
  advice.says_why = given.contains("verbose");
}

void read_format(const Settings& given, Options& options) {
  if (options.command == Command::advise) {
    options.advice.format = choice_setting<AdviceFormat>(given, "format", advice_format_names);
  } else if (options.command == Command::replay) {
    options.lists_attempts = choice_setting<bool>(given, "format", {"table", "attempts"});
    if (given.contains("chosen-at")) {
      options.chosen_at = choice_setting<ChosenAt>(given, "chosen-at", {"submit", "start"});
    }
  } else if (options.command == Command::top) {
    options.top_format =
        choice_setting<Options::TopFormat>(given, "format", {"table", "json", "prometheus", "classad"});
  } else if (options.command == Command::list) {
    options.list_format = choice_setting<ListFormat>(given, "format", {"table", "csv", "ids"});
  } else {
    options.format =
        choice_setting<Options::Format>(given, "format", {"table", "csv", "json", "html", "prometheus"});
  }
}

}  // namespace

Options parse_options(int argc, char* const* argv) {
  if (argc < 2) {
    throw Failure("no command given. Use one of {}, or see --help.", fmt::join(command_names, ", "));
  }
  const std::string_view first = argv[1];
  if (first == "--help" || first == "-h") return {.command = Command::help};
  if (first == "--version") return {.command = Command::version};

  const std::string name = lowercase(first);
  const auto command = value_named<Command>(name, command_names);
  if (!command) {
    throw Failure("{} is not a command. Use one of: {}.", in_quotes(first), fmt::join(command_names, ", "));
  }
  auto [given, paths, fault] = parse_command(name, argc - 1, argv + 1);
  if (fault) throw Failure("{}: {}", name, *fault);
  if (given.contains("help")) return {.command = Command::help};
  if (given.contains("version")) return {.command = Command::version};

  Options options{.command = *command, .paths = std::move(paths)};
  options.timeline = path_setting(given, "timeline");
  options.output = parse_plot_path(path_setting(given, "output").value_or("-"));
  options.by = choice_setting<GroupBy>(given, "by", group_by_names);
  options.since = parse_setting(given, "since", parse_since);
  options.wide = given.contains("wide");
  options.once = given.contains("once");
  options.verdicts = parse_setting(given, "verdict", parse_verdicts).value_or(std::vector<Verdict>{});
  read_format(given, options);
  read_advice_options(given, options.advice);

  if (options.command == Command::top && options.paths.empty()) return options;
  if (options.command == Command::top) {
    throw Failure("top reads no file: it shows the jobs that run now. For {}, use list or show.",
                  in_quotes(options.paths.front()));
  }
  if (options.command == Command::why && options.paths.empty()) options.paths = {"-"};
  if (options.paths.empty()) {
    throw Failure("{0} needs a report{1}, as in \"cgleash-report {0} job.json\".", first,
                  reads_histories(options.command) ? ", a folder or a history" : "");
  }
  if (!reads_histories(options.command) && options.command != Command::show && options.paths.size() > 1) {
    throw Failure("{} reads one file, and was given {}. Run it once for each.", first, options.paths.size());
  }
  return options;
}

std::string usage() {
  std::vector<Key> keys;
  keys.reserve(command_keys.size());
  for (const CommandKey& row : command_keys) keys.push_back(row.key);
  return R"(Usage: cgleash-report show REPORT... [--timeline FILE]
       cgleash-report plot REPORT [--timeline FILE] [-o FILE.svg]
       cgleash-report summary PATH... [--by WHAT] [--since WHEN] [--wide] [--format FORMAT]
       cgleash-report why [FILE]
       cgleash-report advise PATH... [--label TEXT] [--input PATH] [--default SIZE] [OPTION]...
       cgleash-report replay PATH... [--policy POLICY] [--chosen-at WHEN] [OPTION]...
       cgleash-report top [--once] [--format FORMAT]
       cgleash-report list PATH... [--verdict NAME]... [--since WHEN] [--format FORMAT]

  show      What became of one job, from its reports of "cgleash --report".
  plot      Its memory over time, as SVG. Needs "cgleash --timeline" too.
  summary   Needs, waste, kills and the request to use. A PATH is a report, a folder,
            or a history of HTCondor, Slurm, PBS, Nextflow or Snakemake.
  why       Explain a hold or kill for memory, from the message or the record of
            HTCondor, Slurm, LSF, PBS or Grid Engine, or from the kernel's log.
  advise    What a job should request, learnt from "cgleash --history" or any such PATH.
  replay    What that advice would have saved on a history, and the retries it would cost.
  top       The jobs that run under cgleash on this machine, and their present steps.
  list      A line for each job, or the ids of those to submit again.

)" + options_help(keys) +
         "\nA file named - is standard input. See cgleash-report(1).\n";
}

}  // namespace cgleash::report
