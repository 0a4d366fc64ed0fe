// Kills for memory outside HTCondor. Each function adds those that it finds in the text.
#pragma once

#include "report/why/explanation.hpp"
#include "report/why/passage.hpp"

namespace cgleash::report {

// A job's output, or that of seff. The rows of "sacct -P" have their line ends only in `lines`.
void find_slurm_kills(const Passage& text, std::string_view lines, Explanations& found);

// A job's report, or "bjobs -l".
void find_lsf_kills(const Passage& text, Explanations& found);

// A job's standard error, from OpenPBS, PBS Professional or TORQUE.
void find_pbs_kills(const Passage& text, Explanations& found);

// "qacct -j", the mail about an aborted job, or the messages of a node's sge_execd.
void find_grid_engine_kills(const Passage& text, Explanations& found);

// From dmesg or the journal, which also has the kills of systemd-oomd.
void find_kernel_kills(const Passage& text, Explanations& found);

}  // namespace cgleash::report
