#include "report/advise/formats.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cctype>

#include "cgleash/advice.hpp"
#include "cgleash/text.hpp"
#include "htcondor/ad.hpp"

namespace cgleash::report {
namespace {

std::int64_t first_mib(const Sizing& sizing) { return whole_mebibytes(sizing.requests.front()); }

bool is_ascii(char c) { return static_cast<unsigned char>(c) < 0x80; }
bool is_in_name(char c) {
  return std::isalnum(static_cast<unsigned char>(c)) != 0 || c == '_' || !is_ascii(c);
}

std::string sbatch_option(const Sizing& sizing) {
  const Manner& manner = sizing.manner;
  return as_option(sizing.requests.front(), manner.option.empty() ? "--mem" : manner.option, manner.units) +
         "\n";
}

// condor_submit would expand a macro inside a string too.
std::string submit_string(std::string_view label) {
  std::string text;
  for (const char c : string_literal(label)) text += c == '$' ? "$(DOLLAR)" : std::string(1, c);
  return text;
}

std::string submit_lines(const Sizing& sizing, Policy policy) {
  std::string text = fmt::format("request_memory = {}M\n", first_mib(sizing));
  for (std::size_t at = 1; policy == Policy::thrifty && at < sizing.requests.size(); ++at) {
    text += fmt::format("{}{}M{}", at == 1 ? "retry_request_memory = " : ", ",
                        whole_mebibytes(sizing.requests[at]), at + 1 == sizing.requests.size() ? "\n" : "");
  }
  return text + fmt::format("MY.CgleashLabel = {}\n", submit_string(sizing.label));
}

// A request that came out undefined would leave its job idle for ever.
std::string submit_expression(const Sizings& sizings) {
  std::int64_t largest = 0;
  std::string text = "request_memory = \\\n";
  for (const Sizing& sizing : sizings.labels) {
    text += fmt::format("  (CgleashLabel ?: JobBatchName) =?= {} ? {} : \\\n", submit_string(sizing.label),
                        first_mib(sizing));
    largest = std::max(largest, first_mib(sizing));
  }
  return text + fmt::format("  {}\n", sizings.otherwise ? whole_mebibytes(*sizings.otherwise) : largest);
}

std::string user_map(const Sizings& sizings) {
  std::string text;
  for (const Sizing& sizing : sizings.labels) {
    // A key that starts with a slash is a pattern, unless it is in quotes.
    const std::string key = std::ranges::all_of(sizing.label, is_in_name)
                                ? sizing.label
                                : '"' + with_backslashes(sizing.label, R"("\)") + '"';
    text += fmt::format("* {} {}\n", key, first_mib(sizing));
  }
  return text;
}

std::string snakemake_profile(const Sizings& sizings) {
  std::string text = sizings.labels.empty() ? "" : "set-resources:\n";
  for (const Sizing& sizing : sizings.labels) {
    text += fmt::format("  - {}:mem_mb={}\n", sizing.label, first_mib(sizing));
  }
  if (!sizings.otherwise) return text;
  return text + fmt::format("default-resources:\n  - mem_mb={}\n", whole_mebibytes(*sizings.otherwise));
}

// A selector is a regular expression, inside a Groovy string.
std::string nextflow_selector(std::string_view label) {
  return with_backslashes(with_backslashes(label, R"(\^$.|?*+()[]{}!)"), R"('\)");
}

std::string nextflow_config(const Sizings& sizings, Policy policy) {
  std::string text = "process {\n";
  if (sizings.otherwise) text += fmt::format("    memory = {}.MB\n", whole_mebibytes(*sizings.otherwise));
  for (const auto& [label, requests, manner] : sizings.labels) {
    text += fmt::format("    withName: '{}' {{\n        memory = {{ ", nextflow_selector(label));
    for (std::size_t attempt = 1; attempt < requests.size(); ++attempt) {
      text += fmt::format("task.attempt == {} ? {}.MB : ", attempt, whole_mebibytes(requests[attempt - 1]));
    }
    text += fmt::format("{}.MB }}\n", whole_mebibytes(requests.back()));
    if (policy == Policy::thrifty) {
      text += "        errorStrategy = { task.exitStatus in 137..140 ? 'retry' : 'terminate' }\n";
      text += fmt::format("        maxRetries = {}\n", requests.size() - 1);
    }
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
  // The starter expands "$$(" once more, and nothing escapes it.
  const bool upsets_submit = label.find('\\') != std::string::npos || label.find("$$") != std::string::npos;
  if (options.format == AdviceFormat::submit && upsets_submit) {
    return "a submit file cannot hold \\ or $$ as text";
  }
  return std::nullopt;
}

std::string render_advice(const Sizings& sizings, const AdviceOptions& options) {
  switch (options.format) {
    case AdviceFormat::size: return fmt::format("{}M\n", first_mib(sizings.labels.at(0)));
    case AdviceFormat::mib: return fmt::format("{}\n", first_mib(sizings.labels.at(0)));
    case AdviceFormat::sbatch: return sbatch_option(sizings.labels.at(0));
    case AdviceFormat::submit:
      return options.label ? submit_lines(sizings.labels.at(0), options.policy) : submit_expression(sizings);
    case AdviceFormat::snakemake: return snakemake_profile(sizings);
    case AdviceFormat::nextflow: return nextflow_config(sizings, options.policy);
    case AdviceFormat::qedit:
    case AdviceFormat::scontrol:
    case AdviceFormat::classad_map: break;
  }
  return user_map(sizings);
}

}  // namespace cgleash::report
