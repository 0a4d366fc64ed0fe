// Advice in the forms that schedulers and workflow engines read.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "report/advise/advice_options.hpp"
#include "report/advise/read_experience.hpp"

namespace cgleash::report {

struct Sizing {
  std::string label;
  std::vector<Bytes> requests;  // For this attempt and the next few, rising. There is at least one.
  Manner manner;
};

struct Sizings {
  std::vector<Sizing> labels;      // Exactly one for a size, and if the user named a label.
  std::optional<Bytes> otherwise;  // For every other label.
};

// Why a label cannot be written in this format, if it cannot.
std::optional<std::string> obstacle(const std::string& label, const AdviceOptions& options);

std::string render_advice(const Sizings& sizings, const AdviceOptions& options);

}  // namespace cgleash::report
