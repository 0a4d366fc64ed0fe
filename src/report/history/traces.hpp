// A workflow's tasks, a row for each: Nextflow's trace, Snakemake's benchmarks, and a plain table of finished
// tasks.
#pragma once

#include "report/history/rows.hpp"

namespace cgleash::report {

bool is_nextflow_trace(const Table& table);

// Throws a Failure if a column that it cannot do without is missing.
void read_nextflow_trace(Lines& lines, Table& table, const RunSink& sink);

// A file holds one job, with a row for each time that it was repeated.
bool is_snakemake_benchmark(const Table& table);
void read_snakemake_benchmark(Lines& lines, Table& table, const RunSink& sink);

// label,input_bytes,need_bytes,requested_bytes,start_seconds,wall_seconds
bool is_plain_trace(const Table& table);
void read_plain_trace(Lines& lines, Table& table, const RunSink& sink);

}  // namespace cgleash::report
