#include <filesystem>

#include "cgleash/text.hpp"
#include "report/history/traces.hpp"

namespace cgleash::report {
namespace {

constexpr Seconds snakemake_sampling{1};  // It samples twice a second for 15 s, and then every 30 s.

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
    run.set_reading({.need = times(mebibytes(1), mib), .interval = snakemake_sampling});
    if (run.bounds) run.bounds->has_order = false;
    sink.take(run);
  });
}

}  // namespace cgleash::report
