// The jobs that run under cgleash on this machine, and how each is doing now.
#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "cgleash/report.hpp"
#include "report/text/layout.hpp"

namespace cgleash::report {

// A job can forge its figures. Its PID, its age and, unless root launched it, its user are the kernel's.
struct LiveJob : LiveFigures {
  int pid = 0;
  Seconds wall{};

  [[nodiscard]] std::optional<double> share_of_limit() const;
};
using LiveJobs = std::vector<LiveJob>;

// Root finds all, and any other user their own. The job nearest to its limit comes first.
LiveJobs find_live_jobs();

struct Window {
  std::size_t rows = SIZE_MAX;
  std::size_t columns = SIZE_MAX;
};

std::string top_table(const LiveJobs& jobs, Palette palette, Window window = {});
std::string top_json(const LiveJobs& jobs);
std::string top_prometheus(const LiveJobs& jobs);
std::string top_classad(const LiveJobs& jobs);  // As a cron job of HTCondor's startd prints its ads.

// Keeps the terminal on standard output filled with what `draw` gives, until q or a signal ends that.
void keep_showing(const std::function<std::string(Window)>& draw);

}  // namespace cgleash::report
