// Slurm's accounting, as sacct prints it: a row for each job, and after it one for each of its steps.
#pragma once

#include "report/history/rows.hpp"

namespace cgleash::report {

constexpr std::string_view sacct_command =
    "sacct -P -o "
    "JobID,JobName,User,Account,State,ExitCode,Submit,Start,Elapsed,TotalCPU,NodeList,NNodes,NCPUS,NTasks,"
    "ReqMem,AllocTRES,MaxRSS,AveRSS,Comment";

// "812.batch" and "812.extern" are. "812.0" is one that srun started.
bool is_script_step(std::string_view id);

bool is_sacct(const Table& table);

// Throws a Failure if a column that it cannot do without is missing.
void read_sacct(Lines& lines, Table& table, const RunSink& sink);

}  // namespace cgleash::report
