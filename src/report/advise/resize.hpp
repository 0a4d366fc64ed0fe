// Shell scripts that give the jobs that still wait their label's request. They pick the jobs when they are
// run.
#pragma once

#include <string>
#include <string_view>

#include "report/advise/formats.hpp"

namespace cgleash::report {

// A job's label as a ClassAd expression. It follows the rule by which a history is read.
constexpr std::string_view label_expression =
    R"x(CgleashLabel ?: (isString(DAGNodeName) ? regexps("^(?:.*[+])?(.+?)[0-9]*)x"
    R"x((?:[-_:.][A-Za-z]*[0-9][A-Za-z0-9]*)*[-_:.]*$", DAGNodeName, "\1") : JobBatchName))x";

std::string qedit_script(const Sizings& sizings);
std::string scontrol_script(const Sizings& sizings);

}  // namespace cgleash::report
