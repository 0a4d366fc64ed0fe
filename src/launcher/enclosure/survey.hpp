// cgleash --check: finds out what would be enforced here, by doing it.
#pragma once

#include "cgleash/plan.hpp"
#include "cgleash/report.hpp"

namespace cgleash {

// Call it with signals blocked, or one could leave the trial cgroup behind.
Survey take_survey(Plan plan);

// Fills in the limits around a job.
void describe_ancestors(Survey& survey, const Ancestors& ancestors);

// Given whether a job's cgroup can limit swap, in `swap_off`, fills in what that means on this machine.
void describe_swap(Survey& survey);

// The reason, if no job would borrow however much room there is.
std::optional<std::string> why_no_loan(const Plan& plan, Enforcement enforcement);

}  // namespace cgleash
