// Why memory ended the jobs in what someone pasted, for a terminal.
#pragma once

#include <string>

#include "report/text/layout.hpp"
#include "report/why/explanation.hpp"
#include "report/why/passage.hpp"

namespace cgleash::report {

constexpr Bytes paste_size_limit = mebibytes(64);

// Throws a Failure if the text cannot be read, or tells of nothing that is about memory.
std::string explain(std::string_view pasted, Palette palette);

// Each of the rest adds the kills that it finds. This one reads cgleash's reports in JSON, and throws a
// Failure if one is damaged.
void find_own_reports(std::string_view lines, Explanations& found);

// Its reports as a ClassAd or as text, and the line that it prints.
void find_own_words(const Passage& text, Explanations& found);

// A job's output, slurmd's log, or that of seff. The rows of sacct are read from `lines`.
void find_slurm_kills(const Passage& text, std::string_view lines, Explanations& found);

// A job's report, or "bjobs -l".
void find_lsf_kills(const Passage& text, Explanations& found);

// A job's standard error, its mail or "qstat -f", from OpenPBS, PBS Professional, TORQUE or Moab.
void find_pbs_kills(const Passage& text, Explanations& found);

// "qacct -j", the mail about an aborted job, or the messages of a node's sge_execd.
void find_grid_engine_kills(const Passage& text, Explanations& found);

// From dmesg or the journal, which also has the kills of systemd-oomd.
void find_kernel_kills(const Passage& text, Explanations& found);

}  // namespace cgleash::report
