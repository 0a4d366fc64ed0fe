// Advice in the forms that schedulers and workflow engines read.
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "report/advise/advise.hpp"
#include "report/advise/experience.hpp"

namespace cgleash::report {

struct Sizing {
  std::string label;
  std::vector<Bytes> requests;  // For this attempt and the next few, rising. There is at least one.
  Manner manner;
};

// For one user's jobs of a label, from that user's runs alone.
struct OwnersSizing {
  std::string owner;
  std::string label;
  Bytes request;
};

struct Sizings {
  std::vector<Sizing> labels;        // Exactly one for a size, and if the user named a label.
  std::optional<Bytes> otherwise;    // For every other label.
  std::vector<OwnersSizing> owners;  // Only for a map.
};

// Why a label cannot be written in this format, if it cannot.
std::optional<std::string> obstacle(const std::string& label, const AdviceOptions& options);

std::string render_advice(const Sizings& sizings, const AdviceOptions& options);

// A job's label as a ClassAd expression. It follows the rule by which a history is read.
constexpr std::string_view label_expression =
    R"x(CgleashLabel ?: (isString(DAGNodeName) ? regexps("^(?:.*[+])?(.+?)[0-9]*)x"
    R"x((?:[-_:.][A-Za-z]*[0-9][A-Za-z0-9]*)*[-_:.]*$", DAGNodeName, "\1") : JobBatchName))x";

std::string qedit_script(const Sizings& sizings);
std::string scontrol_script(const Sizings& sizings);

}  // namespace cgleash::report
