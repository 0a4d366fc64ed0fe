// From the files that the user named to runs. A reader that cannot go on throws a Failure with the cause.
#pragma once

#include <functional>
#include <string>
#include <vector>

#include "htcondor/ad.hpp"
#include "report/history/job_run.hpp"
#include "report/history/rows.hpp"

namespace cgleash::report {

constexpr std::size_t most_runs = 50'000'000;      // Each takes some 100 bytes in a summary,
constexpr std::size_t most_replayed = 10'000'000;  // and 270 in a replay.

// Names on standard error what it passes over, and returns false if any of that was damaged.
// Throws a Failure if there is no file to read.
using TakeRun = std::function<void(const JobRun&)>;
bool read_runs(const std::vector<std::string>& paths, const TakeRun& take, std::size_t most = most_runs);

// Reads these files in turn, until the caller has enough. It names what is damaged, and may find no job.
// Jobs that can have several reports are taken last, and `has_enough` is told how many of those there are.
void read_files(const std::vector<std::string>& files, const TakeRun& take,
                const std::function<bool(std::size_t)>& has_enough = {});

enum class Content { jobs, timeline, unknown };

// Tells what a file holds by its first lines, and hands it to the reader for that.
Content read_records(Lines& lines, const RunSink& sink);

// Reports and job ads in JSON: one, several in a row, or an array of them.
bool opens_json(std::string_view line);
void read_json_records(Lines& lines, const RunSink& sink);

enum JobStatus { idle = 1, running = 2, removed = 3, completed = 4, held = 5 };
constexpr std::int64_t parallel_universe = 11;

// What an HTCondor job ad tells of the job's last run.
JobRun run_of(const Ad& ad);

// "005 (7040.000.000) 2026-03-02 09:00:05 Job terminated."
bool opens_condor_event(std::string_view line);
void read_condor_log(Lines& lines, const RunSink& sink);

// "03/02/2026 09:00:05;E;7041.head;user=ann jobname=fit ...", from OpenPBS, PBS Pro or Torque.
bool is_pbs_record(std::string_view line);
void read_pbs_log(Lines& lines, const RunSink& sink);

constexpr std::string_view sacct_command =
    "sacct -P -o JobID,JobName,User,Account,State,ExitCode,Submit,Start,Elapsed,TotalCPU,NodeList,NNodes,"
    "NCPUS,NTasks,ReqMem,AllocTRES,MaxRSS,AveRSS,Comment";

// A row for each job, and after it one for each of its steps.
bool is_sacct(const Table& table);
void read_sacct(Lines& lines, Table& table, const RunSink& sink);

bool is_nextflow_trace(const Table& table);
void read_nextflow_trace(Lines& lines, Table& table, const RunSink& sink);

// A file holds one job, with a row for each time that it was repeated.
bool is_snakemake_benchmark(const Table& table);
void read_snakemake_benchmark(Lines& lines, Table& table, const RunSink& sink);

// label,input_bytes,need_bytes,requested_bytes,start_seconds,wall_seconds
bool is_plain_trace(const Table& table);
void read_plain_trace(Lines& lines, Table& table, const RunSink& sink);

}  // namespace cgleash::report
