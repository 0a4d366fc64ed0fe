#include "report/history/sacct.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <csignal>

#include "cgleash/text.hpp"
#include "report/text/layout.hpp"
#include "report/text/letters.hpp"

namespace cgleash::report {
namespace {

constexpr Seconds slurm_sampling{30};  // The default of JobAcctGatherFrequency.

enum class State { completed, failed, out_of_memory, stopped, lost, running, waiting };

constexpr auto states = std::to_array<std::pair<std::string_view, State>>({
    {"completed", State::completed},
    {"failed", State::failed},
    {"out_of_memory", State::out_of_memory},
    {"cancelled", State::stopped},
    {"timeout", State::stopped},
    {"deadline", State::stopped},
    {"preempted", State::stopped},
    {"requeued", State::stopped},
    {"node_fail", State::lost},
    {"boot_fail", State::lost},
    {"running", State::running},
    {"suspended", State::running},
    {"resizing", State::running},
    {"completing", State::running},
    {"pending", State::waiting},
    {"revoked", State::waiting},
});

struct SacctColumns {
  explicit SacctColumns(const Table& table) : of(table) {}

  const Table& of;
  Column id = of.column({"JobID", "JobIDRaw"});
  Column name = of.column({"JobName"});
  Column user = of.column({"User", "UID"});
  Column account = of.column({"Account"});
  Column cluster = of.column({"Cluster"});
  Column folder = of.column({"WorkDir"});
  Column state = of.column({"State"});
  Column exit = of.column({"ExitCode"});
  Column start = of.column({"Start"});
  Column end = of.column({"End"});
  Column submit = of.column({"Submit"});
  Column elapsed = of.column({"ElapsedRaw", "Elapsed"});
  Column cpu = of.column({"TotalCPU"});
  Column hosts = of.column({"NodeList"});
  Column nodes = of.column({"NNodes", "AllocNodes"});
  Column cpus = of.column({"NCPUS", "AllocCPUS", "ReqCPUS"});
  Column tasks = of.column({"NTasks"});
  Column requested = of.column({"ReqMem"});
  Column allocated = of.column({"AllocTRES"});
  Column requested_tres = of.column({"ReqTRES"});
  Column highest = of.column({"MaxRSS"});
  Column average = of.column({"AveRSS"});
};

// A step that srun started. Several may run at once.
struct Step {
  Bytes bytes;
  std::optional<Moment> start;
  Seconds elapsed{};
};

// The most that the steps held at one time.
Bytes most_at_once(const std::vector<Step>& steps) {
  std::vector<std::pair<Moment, Bytes>> changes;
  for (const Step& step : steps) {
    // Times are in whole seconds, so one step may seem to end a second after the next has begun.
    if (!step.start || step.elapsed <= Seconds(1)) continue;
    changes.emplace_back(*step.start, step.bytes);
    changes.emplace_back(*step.start + step.elapsed - Seconds(1), Bytes{} - step.bytes);
  }
  std::sort(changes.begin(), changes.end());
  Bytes held;
  Bytes most;
  for (const auto& [at, change] : changes) {
    held = std::clamp(held + change, Bytes{}, unlimited);
    most = std::max(most, held);
  }
  return most;
}

Bytes times(Bytes size, double factor) {
  return {
      std::llround(std::min(static_cast<double>(size.count) * factor, static_cast<double>(unlimited.count)))};
}

class SacctReader {
 public:
  SacctReader(const Table& table, const RunSink& sink) : column_(table), fields_(table), sink_(sink) {}

  void read_row() {
    const std::string_view id = fields_.text(column_.id);
    const std::string_view job = id.substr(0, id.find('.'));
    // A spreadsheet turns the step 7.0 into 7. Only jobs have a user.
    const bool is_step = job != id || (job == run_.id && column_.user && fields_.text(column_.user).empty());
    if (!is_step) return start_job(id);
    if (job == damaged_) return;
    if (job != run_.id) {
      throw Failure("is a step of job {}, and does not follow that job. Keep the order of sacct",
                    clip(job, 40));
    }
    add_step(is_script_step(id));
  }

  // A job's figures would be wrong without one of its steps.
  void leave_out(std::string_view line) {
    line.remove_prefix(line.starts_with('"') ? 1 : 0);
    const std::string_view job = line.substr(0, line.find_first_of(".|\t,;\""));
    if (column_.id.place == 0 && job != run_.id) finish_job();
    damaged_ = column_.id.place == 0 ? std::string(job) : run_.id;
    is_open_ = false;
  }

  void finish_job() {
    if (!std::exchange(is_open_, false)) return;
    const bool step_killed = step_ran_out_ && (state_ == State::completed || state_ == State::failed);
    const auto sample = std::max(highest_, steps_.size() > 1 ? most_at_once(steps_) : Bytes{});
    if (state_ == State::out_of_memory || step_killed) {
      run_.set_killed(run_.requested, sample);
    } else {
      if (steps_overlap_at_unknown_times()) run_.gap = "steps ran at once, and the column Start is missing";
      run_.set_reading({.need = sample, .interval = slurm_sampling});
    }
    sink_.take(run_);
  }

 private:
  [[nodiscard]] State state() const {
    // "CANCELLED by 1501".
    const std::string_view text = fields_.text(column_.state);
    const auto* found =
        std::ranges::find_if(states, [word = text.substr(0, text.find_first_of(" +"))](const auto& one) {
          return same_letters(word, one.first);
        });
    if (found == states.end()) fields_.refuse(column_.state, "a state of a Slurm job");
    return found->second;
  }

  // "billing=4,cpu=4,mem=16G,node=1"
  [[nodiscard]] std::string_view resource(Column column, std::string_view key) const {
    for (const std::string_view item : split(fields_.text(column), ",")) {
      if (same_letters(item.substr(0, key.size()), key)) return item.substr(key.size());
    }
    return {};
  }

  // Before Slurm 21.08, ReqMem ends in c or n, for each CPU or each node. Since then it is the job's total.
  [[nodiscard]] std::optional<Bytes> request_for_each_node() const {
    std::string_view text = resource(column_.allocated, "mem=");
    if (text.empty()) text = fields_.text(column_.requested);
    if (text.empty()) text = resource(column_.requested_tres, "mem=");
    if (text.empty() || text.ends_with('?')) return std::nullopt;
    const bool per_cpu = text.ends_with('c') || text.ends_with('C');
    const bool per_node = text.ends_with('n') || text.ends_with('N');
    const auto size = read_size(text.substr(0, text.size() - (per_cpu || per_node ? 1 : 0)), mebibytes(1));
    if (!size) {
      fields_.refuse(column_.requested ? column_.requested : column_.allocated, "a size such as 16G");
    }
    // 0 asks for all of a node.
    if (*size == Bytes{} || (per_cpu && !run_.cpus)) return std::nullopt;
    return per_node ? size : times(*size, (per_cpu ? run_.cpus.value_or(1) : 1) / run_.nodes);
  }

  void set_verdict() {
    // "0:9" is the exit code and the signal.
    const std::string_view exit = fields_.text(column_.exit);
    const auto colon = std::min(exit.find(':'), exit.size());
    const auto code = to_integer(exit.substr(0, colon)).value_or(0);
    const auto signal = to_integer(exit.substr(std::min(colon + 1, exit.size()))).value_or(0);
    const bool never_ran = !fields_.moment(column_.start, Seconds(1)) &&
                           run_.wall.value_or(Seconds{}) == Seconds{} && (column_.start || column_.elapsed);
    run_.failed = state_ == State::failed || state_ == State::stopped;
    run_.verdict = state_ == State::failed && signal != 0 ? Verdict::signaled : Verdict::exited;
    run_.unexplained_kill = state_ == State::failed && (signal == SIGKILL || code == 128 + SIGKILL);
    if (state_ == State::stopped) run_.verdict = never_ran ? Verdict::not_started : Verdict::signaled;
    if (state_ == State::lost) run_.verdict = Verdict::lost;
    if (state_ == State::running) run_.verdict = Verdict::running;
    if (state_ == State::waiting) run_.verdict = Verdict::not_started;
  }

  void set_times() {
    run_.started = fields_.moment(column_.start, Seconds(1));
    run_.wall = fields_.clock_time(column_.elapsed);
    run_.cpu = fields_.clock_time(column_.cpu);
    if (run_.started && run_.wall) return;
    const auto end = fields_.moment(column_.end, Seconds(1));
    if (end && run_.started && end >= run_.started) run_.wall = *end - *run_.started;
    if (end && !run_.started) run_.started = *end - run_.wall.value_or(Seconds{});
    if (!run_.started) run_.started = fields_.moment(column_.submit, Seconds(1));
  }

  void start_job(std::string_view id) {
    finish_job();
    // Nextflow gives each task a name of its own: nf-ALIGN_(sample1).
    const std::string_view name = fields_.text(column_.name);
    const std::string_view hosts = fields_.text(column_.hosts);
    run_ = {.id = std::string(id),
            .command = std::string(name.starts_with("nf-") ? name.substr(0, name.find("_(")) : name),
            .user = std::string(fields_.text(column_.user)),
            .host = std::string(same_letters(hosts, "None assigned") ? "" : hosts),
            .folder = std::string(fields_.text(column_.folder)),
            .group = std::string(fields_.text(column_.account)),
            .by_scheduler = true,
            .may_count_cache = true};
    if (id.empty()) fields_.refuse(column_.id, "a job's number");
    run_.label = run_.command;
    state_ = state();
    run_.nodes = static_cast<int>(nodes().value_or(1));
    run_.cpus = fields_.count(column_.cpus);
    if (!run_.cpus) run_.cpus = to_number(resource(column_.allocated, "cpu="));
    run_.requested = request_for_each_node();
    set_times();
    set_verdict();
    if (run_.verdict == Verdict::not_started) run_.wall.reset();
    // Steps add their times only as they end, and a site may gather none.
    if (run_.cpu == Seconds{} || run_.verdict == Verdict::running) run_.cpu.reset();
    if (run_.started) {
      run_.identity = fmt::format("{} {} {} {}", id, fields_.text(column_.cluster),
                                  std::llround(run_.started->count()), static_cast<int>(state_));
    }
    steps_.clear();
    step_ran_out_ = false;
    damaged_.clear();
    is_open_ = true;
    // Some exports merge the steps into the job's own row.
    highest_ = fields_.size(column_.highest).value_or(Bytes{});
  }

  [[nodiscard]] std::optional<double> nodes() const {
    const auto listed = fields_.count(column_.nodes);
    if (listed || !column_.allocated) return listed;
    const auto allocated = read_size(resource(column_.allocated, "node=")).value_or(Bytes{}).count;
    return static_cast<double>(std::clamp<std::int64_t>(allocated, 1, 1 << 30));
  }

  // MaxRSS is that of the largest task, and a node may hold several.
  void add_step(bool is_script) {
    step_ran_out_ = step_ran_out_ || state() == State::out_of_memory;
    const auto largest = fields_.size(column_.highest);
    if (!largest) return;
    Bytes on_node = *largest;
    if (const double tasks = fields_.count(column_.tasks).value_or(1); tasks > 1) {
      const Bytes total = times(fields_.size(column_.average).value_or(*largest), tasks);
      const double others_here = std::ceil(tasks / nodes().value_or(run_.nodes)) - 1;
      on_node += times(std::max(total - *largest, Bytes{}), others_here / (tasks - 1));
    }
    on_node = std::min(on_node, unlimited);
    highest_ = std::max(highest_, on_node);
    if (is_script) return;
    // Steps that each have a part of the job's nodes are taken to be spread evenly.
    const Bytes share = times(on_node, std::min(nodes().value_or(run_.nodes) / run_.nodes, 1.0));
    steps_.push_back({share, fields_.moment(column_.start, Seconds(1)),
                      fields_.clock_time(column_.elapsed).value_or(Seconds{})});
  }

  [[nodiscard]] bool steps_overlap_at_unknown_times() const {
    Seconds in_a_row{};
    for (const Step& step : steps_) in_a_row += step.start ? Seconds{} : step.elapsed - Seconds(1);
    return steps_.size() > 1 && in_a_row > run_.wall.value_or(in_a_row);
  }

  SacctColumns column_;
  Fields fields_;
  const RunSink& sink_;

  bool is_open_ = false;
  std::string damaged_;  // The job that was left out last, whose further steps are passed over.
  JobRun run_;
  State state_ = State::completed;
  Bytes highest_;
  std::vector<Step> steps_;
  bool step_ran_out_ = false;
};

}  // namespace

bool is_script_step(std::string_view id) {
  const std::string_view step = id.substr(id.rfind('.') + 1);
  return same_letters(step, "batch") || same_letters(step, "extern");
}

bool is_sacct(const Table& table) {
  return table.column({"JobID", "JobIDRaw"}) &&
         table.column({"State", "MaxRSS", "ReqMem", "Elapsed", "JobName"});
}

void read_sacct(Lines& lines, Table& table, const RunSink& sink) {
  for (const std::string_view name : {"State", "MaxRSS"}) {
    if (!table.column({name})) throw Failure("it lacks the column {}. Use \"{}\".", name, sacct_command);
  }
  // With two columns of free text, nothing tells which of them holds the bar.
  if (!table.column({"Constraints", "Comment", "AdminComment", "SystemComment", "SubmitLine", "Extra"})) {
    table.allow_bars_in(table.column({"JobName"}));
  }
  SacctReader reader(table, sink);
  for_each_row(
      lines, table, sink, [&] { reader.read_row(); }, [&](std::string_view line) { reader.leave_out(line); });
  reader.finish_job();
}

}  // namespace cgleash::report
