// Which job a report is about, in words.
#pragma once

#include <string>

#include "cgleash/report.hpp"

namespace cgleash::report {

// The command with its words quoted where a shell would need that. Not yet printable.
std::string command_line(const JobFacts& job);

// "job 12.0, user u, host n1, started ..., ran 12 s", as far as known. Not yet printable.
std::string circumstances(const JobFacts& job);

}  // namespace cgleash::report
