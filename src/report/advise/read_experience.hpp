// The lessons in the files and folders that the user named. Of a --history folder, it reads no more than the
// advice can use, so a long history costs little.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "report/advise/experience.hpp"

namespace cgleash::report {

// For advice on this label, or on all. It names what is damaged on standard error, and goes on.
Experience read_experience(const std::vector<std::string>& paths, const std::optional<std::string>& label);

// The label as a report has it, where bytes that are not UTF-8 are replaced.
std::string as_reported(const std::string& label);

}  // namespace cgleash::report
