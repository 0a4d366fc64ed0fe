// From the settings and the scheduler's figures to a plan. What is wrong is thrown as a Failure.
#pragma once

#include "cgleash/settings.hpp"
#include "launcher/request/scheduler.hpp"

namespace cgleash {

Plan make_plan(const Settings& settings, const SchedulerJob& job, std::vector<std::string> command);

// Only the part that says where the report goes, for reporting that the rest is wrong.
Plan reporting_plan(const Settings& settings, std::vector<std::string> command);

}  // namespace cgleash
