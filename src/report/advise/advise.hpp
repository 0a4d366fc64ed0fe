// What a user asks of advise, and the text that answers it.
#pragma once

#include <array>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "cgleash/units.hpp"

namespace cgleash::report {

enum class Policy {
  careful,  // The first request fits every run that is remembered.
  thrifty,  // It fits most, and the next attempts fit the rest.
};

constexpr std::array<std::string_view, 2> policy_names{"careful", "thrifty"};
constexpr std::string_view name(Policy policy) { return policy_names[static_cast<std::size_t>(policy)]; }

enum class AdviceFormat { size, mib, submit, snakemake, nextflow, classad_map, sbatch, qedit, scontrol };

// These are for one kind of job, and do not name it.
constexpr bool is_one_request(AdviceFormat format) {
  return format == AdviceFormat::size || format == AdviceFormat::mib || format == AdviceFormat::sbatch;
}

constexpr bool resizes_jobs(AdviceFormat format) {
  return format == AdviceFormat::qedit || format == AdviceFormat::scontrol;
}

constexpr bool is_for_slurm(AdviceFormat format) {
  return format == AdviceFormat::sbatch || format == AdviceFormat::scontrol;
}

constexpr std::array<std::string_view, 9> advice_format_names{
    "size", "mib", "submit", "snakemake", "nextflow", "classad-map", "sbatch", "qedit", "scontrol"};

struct AdviceOptions {
  std::optional<std::string> label;
  std::vector<std::string> inputs;
  std::optional<Bytes> input_size;
  std::size_t attempt = 1;
  std::optional<Bytes> usual_request;  // From --default.
  std::optional<Bytes> least;          // Whole MiB, and so is the next.
  Bytes most = unlimited;
  Policy policy = Policy::careful;
  AdviceFormat format = AdviceFormat::size;
  bool says_why = false;
};

// Remarks go to standard error. Throws a Failure if there is no advice to give.
std::string advise_requests(const std::vector<std::string>& paths, const AdviceOptions& options);

}  // namespace cgleash::report
