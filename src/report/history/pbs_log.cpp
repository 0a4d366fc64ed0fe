// The accounting log of OpenPBS, PBS Pro and Torque.
#include <csignal>
#include <set>

#include "cgleash/text.hpp"
#include "report/history/readers.hpp"
#include "report/history/rows.hpp"
#include "report/text/layout.hpp"

namespace cgleash::report {
namespace {

// Torque polls every 45 s. OpenPBS starts at 10 s, and slows down to 120 s.
constexpr Seconds pbs_sampling{45};

// The pairs "key=value" of a record. A value with a blank is in quotes.
class PbsRecord {
 public:
  explicit PbsRecord(std::string_view pairs) : pairs_(fmt::format(" {} ", pairs)) {}

  [[nodiscard]] std::string_view text(std::string_view key) const {
    const auto at = pairs_.find(fmt::format(" {}=", key));
    if (at == std::string::npos) return {};
    const std::string_view rest = std::string_view(pairs_).substr(at + key.size() + 2);
    return rest.starts_with('"') ? rest.substr(1, rest.find('"', 1) - 1)
                                 : rest.substr(0, rest.find_first_of(" ;"));
  }

  [[nodiscard]] bool is_torque() const {
    return !text("owner").empty() || !text("Resource_List.neednodes").empty();
  }

  // PBS writes every size in bytes or words, as in 16gb or 2mw. A word has 8 bytes, but 4 in Torque.
  [[nodiscard]] std::optional<Bytes> size(std::string_view key, double factor = 1) const {
    const std::string value = lowercase(text(key));
    if (value.empty()) return std::nullopt;
    const double unit = value.ends_with('w') ? (is_torque() ? 4 : 8) : value.ends_with('b') ? 1 : 0;
    const auto size = read_size(value.substr(0, value.size() - 1));
    if (!size || unit == 0) throw Failure("has \"{}\" for {}, which is not a size", clip(value, 40), key);
    return size == Bytes{} ? std::nullopt : std::optional(times(*size, unit * factor));
  }

 private:
  std::string pairs_;
};

// Sizes in the log are totals over all nodes.
void set_pbs_request(JobRun& run, const PbsRecord& record) {
  // "n1/0*4+n2/0*4". Older Torque lists each CPU. OpenPBS's nodect counts chunks, which may share a node.
  const auto slots = split(record.text("exec_host"), "+");
  std::set<std::string_view> hosts;
  for (const std::string_view slot : slots) hosts.insert(slot.substr(0, slot.find('/')));
  const double nodes = hosts.empty() ? read_number(record.text("Resource_List.nodect")).value_or(1)
                                     : static_cast<double>(hosts.size());
  run.nodes = static_cast<int>(std::clamp(nodes, 1.0, 1e9));
  if (hosts.size() == 1) run.host = *hosts.begin();
  if (run.nodes > 1) run.gap = fmt::format("the log has only the sum over {} nodes", run.nodes);
  run.cpus = read_number(record.text("total_execution_slots"));
  if (!run.cpus) run.cpus = read_number(record.text("Resource_List.ncpus"));
  if (!run.cpus && !slots.empty()) run.cpus = slots.size();
  // Chunks of several kinds give each node a size of its own.
  if (run.nodes > 1 && record.text("Resource_List.select").find('+') != std::string_view::npos) return;
  run.requested = record.size("Resource_List.mem", 1.0 / run.nodes);
  if (!run.requested && run.cpus) run.requested = record.size("Resource_List.pmem", *run.cpus / run.nodes);
}

JobRun run_in_record(std::string_view id, const PbsRecord& record) {
  JobRun run{.id = std::string(id),
             .identity = fmt::format("{} {}", id, record.text("start")),
             .command = std::string(record.text("jobname")),
             .label = std::string(record.text("jobname")),
             .user = std::string(record.text("user")),
             .group = std::string(record.text(record.text("account").empty() ? "group" : "account")),
             .by_scheduler = true,
             .may_count_cache = true,
             .submitted = read_moment(record.text("qtime"), Seconds(1)),
             .started = read_moment(record.text("start"), Seconds(1)),
             .wall = read_clock_time(record.text("resources_used.walltime")),
             .cpu = read_clock_time(record.text("resources_used.cput"))};
  set_pbs_request(run, record);
  const auto status = to_integer(record.text("Exit_status"));
  if (!status) throw Failure("has no Exit_status, so it may be cut short");
  // The job's shell adds 128 to a signal, and PBS 256. Its own causes are negative, and Torque's differ.
  run.failed = status != 0;
  run.unexplained_kill = *status > 128 && *status % 128 == SIGKILL;
  if (*status < 0 || *status > 128) run.verdict = run.wall ? Verdict::signaled : Verdict::not_started;
  const bool timed_out = has_word(record.is_torque() ? "-11 -12" : "-28 -29", std::to_string(*status));
  if (timed_out) run.verdict = Verdict::time_limit;
  const bool limits_virtual = record.size("Resource_List.vmem") || record.size("Resource_List.pvmem");
  const auto used = record.size("resources_used.mem", 1.0 / run.nodes);
  if (limits_virtual && !run.requested) run.gap = "it asked only for virtual memory, with vmem or pvmem";
  if (record.is_torque() ? status == -10 && limits_virtual : status == -26) {
    run.verdict = Verdict::inner_limit;
    run.gap = "it was killed at its limit on virtual memory, vmem or pvmem";
  } else if (status == (record.is_torque() ? -10 : -27)) {
    run.set_killed(run.requested, used);
    return run;
  }
  if (!used && run.wall.value_or(Seconds{}) >= pbs_sampling) run.gap = "resources_used.mem is missing";
  if (used && !run.wall) run.gap = "resources_used.walltime is missing";
  run.set_reading({.need = used, .interval = pbs_sampling});
  return run;
}

}  // namespace

bool is_pbs_record(std::string_view line) {
  return line.size() > 22 && line[2] == '/' && line[5] == '/' && line[19] == ';' && line[21] == ';';
}

void read_pbs_log(Lines& lines, const RunSink& sink) {
  while (const auto whole_line = lines.next()) {
    const std::string_view line = trim(*whole_line);
    try {
      if (!line.empty() && !is_pbs_record(line)) throw Failure("is not a record of PBS");
      if (line.empty() || line[20] != 'E') continue;
      const std::string_view id = line.substr(22, line.find(';', 22) - 22);
      // An array has a record of its own beside those of its jobs.
      if (id.find("[]") != std::string_view::npos) continue;
      JobRun run = run_in_record(id, PbsRecord(line.substr(std::min(23 + id.size(), line.size()))));
      sink.take(run);
    } catch (const Failure& failure) {
      sink.leave_out(fmt::format("line {} {}.", lines.number(), failure.what()));
    }
  }
}

}  // namespace cgleash::report
