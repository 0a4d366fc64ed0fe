// The logs that schedulers write as their jobs go: HTCondor's user log, and the accounting log of PBS.
#pragma once

#include "report/history/job_run.hpp"
#include "report/read/lines.hpp"

namespace cgleash::report {

// "005 (7040.000.000) 2026-03-02 09:00:05 Job terminated."
bool opens_condor_event(std::string_view line);
void read_condor_log(Lines& lines, const RunSink& sink);

// "03/02/2026 09:00:05;E;7041.head;user=ann jobname=fit ...", from OpenPBS, PBS Pro or Torque.
bool is_pbs_record(std::string_view line);
void read_pbs_log(Lines& lines, const RunSink& sink);

}  // namespace cgleash::report
