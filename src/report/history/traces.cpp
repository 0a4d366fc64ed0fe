// A workflow's tasks, a row for each: Nextflow's trace, a plain table of them, and Snakemake's benchmarks.
#include <csignal>
#include <filesystem>
#include <map>

#include "cgleash/text.hpp"
#include "report/history/readers.hpp"

namespace cgleash::report {
namespace {

// Nextflow's manual trusts its figures for tasks that run longer than a few seconds.
constexpr Seconds nextflow_sampling{5};
constexpr Seconds millisecond{0.001};  // What a trace counts in under "trace.raw".

struct NextflowColumns {
  explicit NextflowColumns(const Table& table) : of(table) {}

  const Table& of;
  Column id = of.column({"task_id"});
  Column hash = of.column({"hash"});
  Column name = of.column({"name"});
  Column process = of.column({"process", "name"});
  Column status = of.column({"status"});
  Column exit = of.column({"exit"});
  Column host = of.column({"hostname"});
  Column start = of.column({"start"});
  Column submit = of.column({"submit"});
  Column whole_time = of.column({"duration"});
  Column run_time = of.column({"realtime"});
  Column cpu_percent = of.column({"%cpu"});
  Column cpus = of.column({"cpus"});
  Column requested = of.column({"memory"});
  Column highest = of.column({"peak_rss"});
  Column bytes_read = of.column({"rchar"});
};

std::optional<Bytes> unless_zero(std::optional<Bytes> size) { return size == Bytes{} ? std::nullopt : size; }

void set_task_verdict(JobRun& run, const Fields& fields, const NextflowColumns& column) {
  const std::string status = lowercase(fields.text(column.status));
  const auto exit = fields.number(column.exit);
  if (status == "new" || status == "submitted") {
    run.verdict = Verdict::not_started;
  } else if (status == "running") {
    run.verdict = Verdict::running;
  } else if (status == "completed" || status == "cached" || (status.empty() && exit == 0)) {
    run.verdict = Verdict::exited;
  } else if (status == "failed" || status == "aborted" || !column.status) {
    run.failed = true;
    // The task's shell gives 128 plus the signal.
    const bool by_signal = status == "aborted" || (exit > 128 && exit <= 128 + SIGRTMAX);
    run.verdict = by_signal ? Verdict::signaled : exit ? Verdict::exited : Verdict::lost;
    run.unexplained_kill = status != "aborted" && exit == 128 + SIGKILL;
  } else {
    fields.refuse(column.status, "a status of a Nextflow task");
  }
}

JobRun read_task(const Fields& fields, const NextflowColumns& column) {
  // "RNA:ALIGN (sample 1)"
  std::string_view name = fields.text(column.process);
  for (const std::string_view tag : {" (", "\u00A0("}) name = name.substr(0, name.find(tag));
  JobRun run{.id = std::string(fields.text(column.id)),
             .command = std::string(name),
             .host = std::string(fields.text(column.host)),
             .by_scheduler = true,
             .requested = unless_zero(fields.size(column.requested)),
             .input = unless_zero(fields.size(column.bytes_read)),
             .wall = fields.duration(column.run_time, millisecond),
             .cpus = fields.number(column.cpus)};
  run.label = run.command;
  // A raw trace has 0 for a task that has not started.
  if (fields.text(column.start) != "0") run.started = fields.moment(column.start, millisecond);
  set_task_verdict(run, fields, column);

  // The duration includes the wait in the queue.
  run.submitted = fields.moment(column.submit, millisecond);
  // It is negative where the clocks of two machines differ.
  const bool is_negative = fields.text(column.whole_time).starts_with('-');
  const auto whole_time = is_negative ? std::nullopt : fields.duration(column.whole_time, millisecond);
  if (!run.started && run.submitted) {
    run.started = *run.submitted + (whole_time && run.wall ? *whole_time - *run.wall : Seconds{});
  }
  if (const auto percent = fields.number(column.cpu_percent); percent && run.wall) {
    run.cpu = *run.wall * *percent / 100;
  }
  // A resumed run lists its cached tasks again, with their first times.
  if (column.hash && run.started) {
    run.identity = fmt::format("{} {} {:.0f}", fields.text(column.hash), fields.text(column.name),
                               run.submitted.value_or(*run.started).count());
  }
  const auto highest = unless_zero(fields.size(column.highest));
  const bool failed_itself =
      run.failed && run.requested && lowercase(fields.text(column.status)) != "aborted";
  if (failed_itself && !highest && !run.unexplained_kill) run.gap = "a failed task has no peak_rss";
  run.set_reading({.need = highest, .largest_part = {}, .interval = nextflow_sampling});
  return run;
}

// In a cluster's job, up to two processes of Snakemake run beside the rule. Each takes some 70 MiB.
constexpr Bytes snakemake_itself = mebibytes(144);

// benchmarks/RULE/sample.tsv, or else sample.RULE.benchmark.txt, RULE.sample.tsv or RULE_7.tsv.
std::string rule_in_path(const std::string& path) {
  std::error_code unknown;
  const auto file = std::filesystem::absolute(path, unknown).lexically_normal();
  for (auto folder = file.parent_path(); folder.has_filename(); folder = folder.parent_path()) {
    if (!has_word("benchmarks benchmark bench", lowercase(folder.filename().native()))) continue;
    if (folder != file.parent_path()) return file.parent_path().lexically_relative(folder);
    break;
  }
  const std::string stem = file.stem();
  const auto parts = split(stem, ".");
  if (parts.empty()) return "";
  const std::string_view name = parts.size() > 1 && parts.back() == "benchmark" ? parts.end()[-2] : parts[0];
  const auto dash = name.find_last_of("_-");
  return std::string(to_integer(name.substr(dash + 1)) ? name.substr(0, dash) : name);
}

// Adds up the sizes in a Python dict whose keys end like this: {'mem_mb': 1000, 'mem_mib': 954}.
std::optional<Bytes> sum_in_dict(std::string_view dict, std::string_view key, Bytes unit) {
  Bytes sum;
  for (auto at = dict.find(key); at != std::string_view::npos; at = dict.find(key)) {
    dict.remove_prefix(at + key.size());
    sum = std::min(sum + read_size(dict.substr(0, dict.find_first_of(",}")), unit).value_or(Bytes{}),
                   unlimited);
  }
  return sum == Bytes{} ? std::nullopt : std::optional(sum);
}

}  // namespace

bool is_nextflow_trace(const Table& table) {
  return table.column({"name", "process"}) && table.column({"peak_rss", "task_id", "realtime"});
}

void read_nextflow_trace(Lines& lines, Table& table, const RunSink& sink) {
  const NextflowColumns column(table);
  if (!column.highest || (!column.status && !column.exit)) {
    throw Failure("it lacks the column {}. Add that to trace.fields in nextflow.config.",
                  column.highest ? "status" : "peak_rss");
  }
  table.refuse_cut_end_in({column.highest, column.requested});
  const Fields fields(table);
  // A trace does not say who killed a task. A later attempt that outgrew the request shows that memory did.
  std::multimap<std::string, JobRun, std::less<>> killed;
  for_each_row(lines, table, sink, [&] {
    JobRun run = read_task(fields, column);
    const std::string_view name = fields.text(column.name);
    if (!run.gap.empty() && run.requested && !name.empty()) {
      killed.emplace(name, std::move(run));
      return;
    }
    for (auto [earlier, end] = killed.equal_range(name); earlier != end; earlier = killed.erase(earlier)) {
      JobRun& attempt = earlier->second;
      if (run.need && !attempt.unexplained_kill) attempt.bounds.reset();
      const bool outgrew = run.need && run.need->bytes > attempt.requested;
      if (outgrew && attempt.unexplained_kill) attempt.set_killed(attempt.requested, {});
      sink.take(attempt);
    }
    sink.take(run);
  });
  for (auto& [name, run] : killed) sink.take(run);
}

bool is_plain_trace(const Table& table) { return table.column({"label"}) && table.column({"need_bytes"}); }

void read_plain_trace(Lines& lines, Table& table, const RunSink& sink) {
  const Fields fields(table);
  const Column label = table.column({"label"});
  const Column input = table.column({"input_bytes"});
  const Column need = table.column({"need_bytes"});
  const Column requested = table.column({"requested_bytes"});
  const Column start = table.column({"start_seconds"});
  const Column wall = table.column({"wall_seconds"});
  const Column queued = table.column({"queued_seconds"});
  table.refuse_cut_end_in({need, requested});
  for_each_row(lines, table, sink, [&] {
    JobRun run{.command = std::string(fields.text(label)),
               .label = std::string(fields.text(label)),
               .by_scheduler = true,
               .requested = unless_zero(fields.size(requested)),
               .input = unless_zero(fields.size(input)),
               .started = fields.duration(start, Seconds(1)),
               .wall = fields.duration(wall, Seconds(1))};
    if (const auto wait = fields.duration(queued, Seconds(1)); wait && run.started) {
      run.submitted = *run.started - *wait;
    }
    run.set_reading({.need = fields.size(need)});
    sink.take(run);
  });
}

bool is_snakemake_benchmark(const Table& table) { return table.column({"s"}) && table.column({"max_rss"}); }

void read_snakemake_benchmark(Lines& lines, Table& table, const RunSink& sink) {
  const Fields fields(table);
  const std::string by_path = rule_in_path(lines.path());
  const Column rule = table.column({"rule_name"});
  const Column resident = table.column({"max_rss"});
  const Column proportional = table.column({"max_pss"});
  table.refuse_cut_end_in({resident, proportional});
  for_each_row(lines, table, sink, [&] {
    const std::string_view resources = fields.text(table.column({"resources"}));
    JobRun run{.command = fields.text(rule).empty() ? by_path : std::string(fields.text(rule)),
               .by_scheduler = true,
               .requested = sum_in_dict(resources, "'mem_mb': ", Bytes{1'000'000}),
               .input = sum_in_dict(fields.text(table.column({"input_size_mb"})), "': ", mebibytes(1)),
               .wall = fields.duration(table.column({"s"}), Seconds(1)),
               .cpu = fields.duration(table.column({"cpu_time"}), Seconds(1)),
               .cpus = fields.number(table.column({"threads"}))};
    run.label = run.command;
    // max_rss counts a shared page once for each process, and max_uss not at all. Only Linux has a max_pss.
    const double shared_once = fields.number(proportional).value_or(0);
    const double mib = shared_once > 0 ? shared_once : fields.number(resident).value_or(0);
    const Bytes need = times(mebibytes(1), mib);
    // Snakemake samples twice a second for 15 s, and next at 45 s.
    const Seconds interval(run.wall.value_or(Seconds{}) < Seconds(20) ? 1 : 45);
    run.set_reading({.need = need, .at_most = need + snakemake_itself, .interval = interval});
    if (run.bounds) run.bounds->has_order = false;
    sink.take(run);
  });
}

}  // namespace cgleash::report
