#include "report/advise/formats.hpp"

#include <fmt/ranges.h>

#include <algorithm>
#include <cctype>

#include "cgleash/advice.hpp"
#include "cgleash/text.hpp"
#include "htcondor/ad.hpp"
#include "report/read/input.hpp"

namespace cgleash::report {
namespace {

std::int64_t first_mib(const Sizing& sizing) { return whole_mebibytes(sizing.requests.front()); }

bool is_ascii(char c) { return static_cast<unsigned char>(c) < 0x80; }
bool is_in_name(char c) {
  return std::isalnum(static_cast<unsigned char>(c)) != 0 || c == '_' || !is_ascii(c);
}

// condor_submit would expand a macro inside a string too.
std::string submit_string(std::string_view label) {
  std::string text;
  for (const char c : string_literal(label)) text += c == '$' ? "$(DOLLAR)" : std::string(1, c);
  return text;
}

// Before 25.6, HTCondor drops a list whose sizes have units. Since then, a site can demand them.
constexpr std::string_view retry_lines = R"(if version >= 25.6.0
  retry_request_memory = {}M
elif version >= 25.2.0
  retry_request_memory = {}
else
  warning : this HTCondor has no retry_request_memory. Include retry.sub, or use the policy careful
endif
)";

std::string submit_lines(const Sizing& sizing, Policy policy) {
  std::string text = fmt::format("request_memory = {}M\n", first_mib(sizing));
  std::vector<std::int64_t> retries;
  std::transform(sizing.requests.begin() + 1, sizing.requests.end(), std::back_inserter(retries),
                 whole_mebibytes);
  if (policy == Policy::thrifty && !retries.empty()) {
    text += fmt::format(retry_lines, fmt::join(retries, "M, "), fmt::join(retries, ", "));
  }
  return text + fmt::format("MY.CgleashLabel = {}\n", submit_string(sizing.label));
}

// A request that came out undefined would leave its job idle for ever.
std::string submit_expression(const Sizings& sizings) {
  // HTCondor refuses an expression that is nested some hundred deep, so there are several short chains.
  constexpr std::size_t longest_chain = 100;
  std::int64_t largest = 0;
  std::size_t count = 0;
  std::string text = fmt::format("MY.CgleashKind = {}\nrequest_memory = ( \\\n", label_expression);
  for (const Sizing& sizing : sizings.labels) {
    if (++count % longest_chain == 0) text += "  undefined) ?: ( \\\n";
    text += fmt::format("  CgleashKind =?= {} ? {} : \\\n", submit_string(sizing.label), first_mib(sizing));
    largest = std::max(largest, first_mib(sizing));
  }
  return text + fmt::format("  {})\n", sizings.otherwise ? whole_mebibytes(*sizings.otherwise) : largest);
}

// The first word of a line is what follows the dot in userMap("NAME.OWNER", ...), or * where there is no dot.
std::string user_map(const Sizings& sizings) {
  std::string text;
  const auto add = [&text](std::string_view owner, const std::string& label, Bytes request) {
    // A key that starts with a slash is a pattern, unless it is in quotes.
    const std::string key =
        std::ranges::all_of(label, is_in_name) ? label : '"' + with_backslashes(label, R"("\)") + '"';
    text += fmt::format("{} {} {}\n", owner, key, whole_mebibytes(request));
  };
  for (const Sizing& sizing : sizings.labels) add("*", sizing.label, sizing.requests.front());
  for (const auto& [owner, label, request] : sizings.owners) add(owner, label, request);
  return text;
}

// From 7.20 to 9.15, a rule's "mem" overrules a profile's "mem_mb", unless the profile sets that too. Later
// versions take the two for one resource, and refuse a profile that sets both.
bool snakemake_keeps_mem_apart() {
  const std::string version = output_of("snakemake --version 2>/dev/null").text;
  const auto numbers = split(version, ".");
  if (numbers.size() < 2) return false;
  const auto major = to_integer(numbers[0]).value_or(0);
  return major == 7 || major == 8 || (major == 9 && to_integer(numbers[1]).value_or(0) < 16);
}

std::string snakemake_profile(const Sizings& sizings) {
  const bool sets_both = snakemake_keeps_mem_apart();
  std::string text = sizings.labels.empty() ? "" : "set-resources:\n";
  for (const Sizing& sizing : sizings.labels) {
    text += fmt::format("  - {}:mem_mb={}\n", sizing.label, first_mib(sizing));
    if (sets_both) text += fmt::format("  - {}:mem={}MB\n", sizing.label, first_mib(sizing));
  }
  if (!sizings.otherwise) return text;
  return text + fmt::format("default-resources:\n  - mem_mb={}\n", whole_mebibytes(*sizings.otherwise));
}

// A selector is a regular expression, inside a Groovy string.
std::string nextflow_selector(std::string_view label, const Manner& manner) {
  std::string pattern;
  for (const char c : with_backslashes(label, R"(\^$.|?*+()[]{}!)")) {
    pattern += c == '_' && manner.is_nextflow_job ? "[_:]" : std::string(1, c);
  }
  return with_backslashes(pattern, R"('\)");
}

// It sets no errorStrategy, which would replace the pipeline's own.
std::string nextflow_config(const Sizings& sizings) {
  std::string text = "process {\n";
  if (sizings.otherwise) text += fmt::format("    memory = {}.MB\n", whole_mebibytes(*sizings.otherwise));
  for (const auto& [label, requests, manner] : sizings.labels) {
    text += fmt::format("    withName: '{}' {{\n        memory = {{ ", nextflow_selector(label, manner));
    for (std::size_t attempt = 1; attempt < requests.size(); ++attempt) {
      text += fmt::format("task.attempt == {} ? {}.MB : ", attempt, whole_mebibytes(requests[attempt - 1]));
    }
    text += fmt::format("{}.MB }}\n", whole_mebibytes(requests.back()));
    text += "    }\n";
  }
  return text + "}\n";
}

}  // namespace

std::optional<std::string> obstacle(const std::string& label, const AdviceOptions& options) {
  if (is_one_request(options.format)) return std::nullopt;
  if (label.empty() || printable(label) != label) {
    return "it is empty, or has characters that cannot be shown";
  }
  if (options.format == AdviceFormat::snakemake && !std::ranges::all_of(label, is_in_name)) {
    return "it cannot be the name of a Snakemake rule";
  }
  if (options.format == AdviceFormat::scontrol && !options.label &&
      has_word("wrap sbatch bash sh interactive", label)) {
    return "Slurm gives that name to jobs of any kind";
  }
  // The starter expands "$$(" once more, and nothing escapes it.
  const bool upsets_submit = label.find('\\') != std::string::npos || label.find("$$") != std::string::npos;
  if (options.format == AdviceFormat::submit && upsets_submit) {
    return "a submit file cannot hold \\ or $$ as text";
  }
  if (options.format == AdviceFormat::qedit && label.ends_with('\\')) return "it ends in a backslash";
  return std::nullopt;
}

std::string render_advice(const Sizings& sizings, const AdviceOptions& options) {
  switch (options.format) {
    case AdviceFormat::size: return fmt::format("{}M\n", first_mib(sizings.labels.at(0)));
    case AdviceFormat::mib: return fmt::format("{}\n", first_mib(sizings.labels.at(0)));
    case AdviceFormat::sbatch: {
      const auto& [label, requests, manner] = sizings.labels.at(0);
      return as_option(requests.front(), manner.option.empty() ? "--mem" : manner.option, manner.units) +
             "\n";
    }
    case AdviceFormat::submit:
      return options.label ? submit_lines(sizings.labels.at(0), options.policy) : submit_expression(sizings);
    case AdviceFormat::snakemake: return snakemake_profile(sizings);
    case AdviceFormat::nextflow: return nextflow_config(sizings);
    case AdviceFormat::qedit: return qedit_script(sizings);
    case AdviceFormat::scontrol: return scontrol_script(sizings);
    case AdviceFormat::classad_map: break;
  }
  return user_map(sizings);
}

}  // namespace cgleash::report
