// The events of each run are gathered into the attributes of a job ad, which is then judged as any other.
#include <ctime>
#include <filesystem>

#include "cgleash/text.hpp"
#include "report/history/readers.hpp"
#include "report/why/holds.hpp"

namespace cgleash::report {
namespace {

enum class Logged { submit, execute, evict = 4, terminate, size, exception, abort = 9, hold = 12, node = 14 };

// The older form, 03/02, has no year. It is taken for the latest such day that has come.
Moment time_of_event(std::string_view day, std::string_view time) {
  const Moment tomorrow(std::time(nullptr) + 86400);
  auto moment = read_date(fmt::format("{} {}", day, time));
  for (auto year = 1971 + static_cast<int>(tomorrow / std::chrono::years(1)); !moment && year > 2000;
       --year) {
    moment = read_date(fmt::format("{}/{} {}", year, day, time));
    if (moment.value_or(tomorrow) > tomorrow) moment.reset();
  }
  if (!moment) throw Failure("has no date such as 2026-03-02 08:00:05");
  return *moment;
}

struct LoggedJob {
  Ad submitted;
  Ad run;  // The same, and what is known of its present run.

  void set(std::string_view name, auto value) { run.set(name, fmt::to_string(value)); }

  void note_usage(std::string_view megabytes) {
    set("MemoryUsage", std::max(to_integer(megabytes).value_or(0), run.count("MemoryUsage").value_or(0)));
  }

  // A line of any event but the submission.
  void read_figures(const std::vector<std::string_view>& words) {
    if (words.size() < 3) return;
    if (words[2] == "MemoryUsage") note_usage(words[0]);
    if (words[0] == "Memory" && words[1] == "=") set("MemoryProvisioned", words[2]);
    if (words.size() < 4) return;
    // A row of the table of resources ends in the usage, which may be blank, the request and the allocation.
    const std::string_view request = words[words.size() - 2];
    if (words[0] == "Cpus" && words[1] == ":") set("RequestCpus", request);
    if (words[0] == "Memory" && words[1] == "(MB)" && words[2] == ":") {
      set("RequestMemory", request);
      set("MemoryProvisioned", words.back());
      if (words.size() == 6) note_usage(words[3]);
    }
    // "(1) Normal termination (return value 0)" or "(0) Abnormal termination (signal 9)".
    if (words[2] == "termination") {
      const auto number = to_integer(words.back().substr(0, words.back().find(')')));
      set(words[1] == "Normal" ? "ExitCode" : "ExitSignal", number.value_or(1));
      set("ExitBySignal", words[1] != "Normal");
    }
    // "Usr 0 00:50:00, Sys 0 00:10:00  -  Run Remote Usage"
    if (words.size() != 10 || words[7] != "Run" || words[8] != "Remote") return;
    const auto user = read_clock_time(fmt::format("{}-{}", words[1], words[2].substr(0, 8)));
    const auto system = read_clock_time(fmt::format("{}-{}", words[4], words[5]));
    if (user && system) set("RemoteUserCpu", (*user + *system).count());
  }

  // "DAG Node: align1" or, in newer versions, [ DAGNodeName = "align1"; JobBatchName = "flow.dag+80" ].
  void read_notes(std::string_view line) {
    if (line.starts_with("DAG Node: ")) set("DAGNodeName", string_literal(line.substr(10)));
    for (const std::string name : {"DAGNodeName", "JobBatchName", "CgleashLabel"}) {
      const auto at = line.find(name + " = \"");
      if (at == std::string_view::npos) continue;
      const std::string_view rest = line.substr(at + name.size() + 3);
      set(name, rest.substr(0, closing_quote(rest) + 1));
    }
  }

  // A hold or a removal follows the eviction, and may do so days later.
  void stop(JobStatus status, Moment at, std::string_view reason_name, std::string_view reason) {
    const auto start = to_number(run.expression("JobCurrentStartDate").value_or(""));
    if (start && run.count("JobStatus") == running) set("RemoteWallClockTime", at.count() - *start);
    set("JobStatus", static_cast<int>(status));
    if (!reason.empty() && !run.expression(reason_name)) set(reason_name, string_literal(reason));
  }
};

class CondorLog {
 public:
  CondorLog(std::string name, const RunSink& sink) : name_(std::move(name)), sink_(sink) {}

  void read_event(std::string_view text) {
    const std::vector<std::string_view> lines = split(text, "\n");
    const auto head = split(lines[0], " ()");
    if (head.size() < 5) throw Failure("is cut short");
    const auto event = static_cast<Logged>(to_integer(head[0]).value_or(-1));
    const auto id = split(head[1], ".");
    const Moment at = time_of_event(head[2], head[3]);
    const auto key = std::pair(to_integer(id.front()).value_or(0), to_integer(id[id.size() / 2]).value_or(0));
    LoggedJob& job = jobs_[key];
    if (event == Logged::submit || event == Logged::execute) hand_over(key, job);
    if (event == Logged::submit) job = {};
    for (const std::string_view line : lines) {
      event == Logged::submit ? job.read_notes(line) : job.read_figures(split(line));
      if (line.starts_with("SlotName: ")) job.set("RemoteHost", string_literal(line.substr(10)));
    }
    const std::string_view reason = lines.size() > 1 ? lines[1] : "";
    switch (event) {
      case Logged::submit:
        job.set("QDate", at.count());
        job.set("JobStatus", static_cast<int>(idle));
        job.submitted = job.run;
        break;
      case Logged::execute:
        job.set("JobCurrentStartDate", at.count());
        job.set("JobStatus", static_cast<int>(running));
        job.set("NumJobStarts", 1);
        break;
      case Logged::size: job.set("ImageSize", head.back()); break;
      case Logged::node: job.set("JobUniverse", parallel_universe); break;
      case Logged::hold: job.stop(held, at, "HoldReason", reason); break;
      case Logged::evict:
      case Logged::exception:
        job.stop(idle, at, "VacateReason", find_hold_messages(text).empty() ? "" : text);
        break;
      case Logged::abort:
      case Logged::terminate:
        job.stop(event == Logged::abort ? removed : completed, at, "RemoveReason",
                 event == Logged::abort ? reason : "");
        hand_over(key, job, true);
        jobs_.erase(key);
    }
  }

  void finish() {
    for (auto& [key, job] : jobs_) hand_over(key, job, true);
  }

 private:
  using JobId = std::pair<std::int64_t, std::int64_t>;

  // Only a job's last record may be of a run that never started.
  void hand_over(JobId id, LoggedJob& job, bool is_last = false) {
    if (job.run.expression(is_last ? "JobStatus" : "NumJobStarts")) {
      job.set("ClusterId", id.first);
      job.set("ProcId", id.second);
      JobRun run = run_of(job.run);
      if (run.label.empty()) run.label = run.command = name_;
      run.identity =
          fmt::format("{} {} {}", run.id, run.started.value_or(Moment{}).count(), name(run.verdict));
      sink_.take(run);
    }
    job.run = job.submitted;
  }

  std::string name_;
  const RunSink& sink_;
  std::map<JobId, LoggedJob> jobs_;
};

}  // namespace

bool opens_condor_event(std::string_view line) {
  line = trim(line);
  return line.size() > 16 && to_integer(line.substr(0, 3)) && line.substr(3, 2) == " (" &&
         to_integer(line.substr(5, 1));
}

void read_condor_log(Lines& lines, const RunSink& sink) {
  // A log does not name the command, so its own name stands for that.
  CondorLog log(kind_of_node(std::filesystem::path(lines.path()).stem().native()), sink);
  std::string event;
  const auto leave_out = [&](std::string_view cause) {
    sink.leave_out(fmt::format("the event that ends at line {} {}.", lines.number(), cause));
  };
  while (const auto line = lines.next()) {
    const bool opens = opens_condor_event(*line);
    if (opens && !event.empty()) leave_out("is cut short");
    if (opens) event.clear();
    if (trim(*line) != "...") {
      if (opens || !event.empty()) event.append(trim(*line)).push_back('\n');
      continue;
    }
    try {
      if (!event.empty()) log.read_event(std::exchange(event, ""));
    } catch (const Failure& failure) {
      leave_out(failure.what());
    }
  }
  if (!event.empty()) leave_out("is cut short: it lacks its line of three dots");
  log.finish();
}

}  // namespace cgleash::report
