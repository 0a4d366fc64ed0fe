// What the site keeps of a run after the scratch folder is gone.
#pragma once

#include <optional>
#include <string>

#include "cgleash/plan.hpp"
#include "cgleash/report.hpp"
#include "htcondor/ad.hpp"

namespace cgleash::htcondor {

// One for each run of each job of each access point.
std::string report_name(const Ad& job);
std::string report_extension(Format format);

// In whole MiB, or else the word for a figure that is not known.
std::string megabytes_or(std::string_view unknown, std::optional<Bytes> size);

std::string syslog_line(const std::optional<std::string>& owner, const Report& report);

// The C library's syslog() would wait for a stuck daemon.
void send_to_syslog(const std::string& line, const std::string& socket_path = "/dev/log");

}  // namespace cgleash::htcondor
