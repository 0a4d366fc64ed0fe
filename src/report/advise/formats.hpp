// Advice in the forms that schedulers and workflow engines read.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "report/advise/advice_options.hpp"

namespace cgleash::report {

struct Sizing {
  std::string label;
  std::vector<Bytes> requests;   // For this attempt and the next few, rising. There is at least one.
  std::string option = "--mem";  // For Slurm, as the newest run was asked for.
  int units = 1;
};

struct Sizings {
  std::vector<Sizing> labels;      // Exactly one for a size, and if the user named a label.
  std::optional<Bytes> otherwise;  // For every other label.
};

// Why a label cannot be written in this format, if it cannot.
std::optional<std::string_view> obstacle(const std::string& label, const AdviceOptions& options);

std::string render_advice(const Sizings& sizings, const AdviceOptions& options);

}  // namespace cgleash::report
