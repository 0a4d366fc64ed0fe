// Slurm's accounting, as sacct prints it.
#include <algorithm>
#include <array>
#include <csignal>

#include "cgleash/text.hpp"
#include "report/history/readers.hpp"
#include "report/history/slurm_steps.hpp"
#include "report/text/layout.hpp"

namespace cgleash::report {
namespace {

enum class State { completed, failed, out_of_memory, stopped, timed_out, lost, running, waiting };

constexpr auto states = std::to_array<std::pair<std::string_view, State>>({
    {"completed", State::completed},
    {"failed", State::failed},
    {"out_of_memory", State::out_of_memory},
    {"cancelled", State::stopped},
    {"timeout", State::timed_out},
    {"deadline", State::timed_out},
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
  Column comment = of.column({"Comment"});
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

// Without -P, sacct puts a + in the last place of a value that is wider than its column.
bool is_cut(std::string_view value) { return value.ends_with('+'); }

bool stands_for(std::string_view value, std::string_view whole) {
  if (!is_cut(value) || value.size() == 1) return same_letters(value, whole);
  return same_letters(value.substr(0, value.size() - 1), whole.substr(0, value.size() - 1));
}

// "n[01-04,07],gpu1" has 6.
std::optional<double> hosts_in(std::string_view list) {
  if (list.empty() || is_cut(list) || std::ranges::count(list, '[') > 1) return std::nullopt;
  double hosts = 0;
  for (const std::string_view item : split(list, ",")) {
    const auto ends = split(item.substr(item.find('[') + 1), "-]");
    const auto first = ends.size() > 1 ? read_number(ends[0]) : std::nullopt;
    hosts += first ? std::clamp(read_number(ends[1]).value_or(0) - *first + 1, 1.0, 1e9) : 1;
  }
  return hosts;
}

// Snakemake's Slurm executor gives each job the comment rule_NAME or rule_NAME_wildcards_VALUES.
// Its generic executor names jobs snakejob.NAME.7.sh, and Nextflow names them nf-NAME_(TAG).
void set_label(JobRun& run, std::string_view name, std::string_view comment) {
  if (comment.starts_with("rule_") && comment != "rule_") {
    name = comment.substr(5, comment.find("_wildcards_", 5) - 5);
  } else if (name.starts_with("snakejob.")) {
    name = name.substr(9, name.find('.', 9) - 9);
  }
  const bool by_nextflow = name.starts_with("nf-");
  run.command = by_nextflow ? name.substr(0, name.find("_(")) : name;
  // No process has a dash in its name, but the job that runs a pipeline is often called nf-core-rnaseq.
  run.label.assign(run.command, by_nextflow && run.command.find('-', 3) == std::string::npos ? 3 : 0);
}

class SacctReader {
 public:
  SacctReader(const Table& table, const RunSink& sink) : column_(table), fields_(table), sink_(sink) {}

  void read_row() {
    const std::string_view id = fields_.text(column_.id);
    const std::string_view job = id.substr(0, id.find('.'));
    // A spreadsheet turns the step 7.0 into 7. Only jobs have a user.
    const bool is_step = job != id || (job == run_.id && column_.user && fields_.text(column_.user).empty());
    if (!is_step && !is_cut_step(id)) return start_job(id);
    if (job == damaged_) return;
    if (job != run_.id && is_step) {
      throw Failure("is a step of job {}, and does not follow that job. Keep the order of sacct",
                    clip(job, 40));
    }
    const std::string_view step = id.substr(std::min(job.size() + 1, id.size()));
    add_step(is_cut(id) && step.size() <= 1 ? fields_.text(column_.name) : step);
  }

  // A job's figures would be wrong without one of its steps.
  void leave_out(std::string_view line) {
    line.remove_prefix(std::min(line.find_first_not_of(" \""), line.size()));
    const std::string_view job = line.substr(0, line.find_first_of(".|\t,;\" "));
    if (column_.id.place == 0 && !stands_for(job, run_.id)) finish_job();
    damaged_ = column_.id.place == 0 ? std::string(job) : run_.id;
    is_open_ = false;
  }

  void finish_job() {
    if (!std::exchange(is_open_, false)) return;
    // A job with nothing but a script is taken to have one node. srun is how jobs reach others.
    const bool may_span_nodes =
        !nodes_ && (!steps_.by_srun.empty() || run_.host.find_first_of("[,") != std::string::npos);
    if (may_span_nodes && !is_for_each_node_) run_.requested.reset();
    const Reading reading = reading_of(steps_, run_.nodes);
    if (may_span_nodes) run_.gap = "the column NNodes is missing";
    if (state_ == State::out_of_memory ||
        (step_ran_out_ && (state_ == State::completed || state_ == State::failed))) {
      set_kill(reading);
    } else {
      if (run_.ran_its_course() && run_.gap.empty()) run_.gap = gap_in(steps_, run_, *reading.need);
      run_.set_reading(reading);
    }
    sink_.take(run_);
  }

 private:
  struct KilledStep {
    std::string id;
    Bytes limit;  // For each node. Unlimited if it has none of its own, or that is unknown.
  };

  void set_kill(const Reading& reading) {
    if (!run_.requested) {
      if (run_.gap.empty()) run_.gap = "the column ReqMem is missing, or gives no limit";
      return run_.set_killed({}, reading.need);
    }
    // If the steps together came near the job's limit, that one may have killed.
    const bool had_room = *reading.need < times(*run_.requested, 0.9);
    if (killed_step_ && killed_step_->limit < *run_.requested && had_room) {
      run_.verdict = Verdict::inner_limit;
      run_.failed = run_.unexplained_kill = false;
      run_.gap = fmt::format("step {} was killed at its own limit of {}", killed_step_->id,
                             human(killed_step_->limit));
      return run_.set_reading(reading);
    }
    Bytes highest = std::min(*reading.need, reading.largest_part);
    if (may_have_more_) {
      run_.gap = "the column AllocTRES is missing, so under --mem-per-cpu the limit may be twice ReqMem";
      highest = std::max(highest, times(*run_.requested, 2));
    } else if (killed_step_ && !column_.allocated) {
      run_.gap = "the column AllocTRES is missing, which gives a step's own limit";
    }
    run_.set_killed(run_.requested, highest);
  }

  // A long JobID is cut before its dot. Only steps have these names, or a MaxRSS.
  [[nodiscard]] bool is_cut_step(std::string_view id) const {
    if (!is_cut(id) || !stands_for(id, run_.id)) return false;
    return has_word("batch extern", fields_.text(column_.name)) || !fields_.text(column_.highest).empty();
  }

  [[nodiscard]] State state() const {
    // "CANCELLED by 1501".
    const std::string_view text = fields_.text(column_.state);
    const auto* found = std::ranges::find_if(
        states,
        [word = text.substr(0, text.find(' '))](const auto& one) { return stands_for(word, one.first); });
    if (found == states.end()) fields_.refuse(column_.state, "a state of a Slurm job");
    return found->second;
  }

  // "billing=4,cpu=4,mem=16G,node=1"
  [[nodiscard]] std::string_view resource(Column column, std::string_view key) const {
    for (std::string_view rest = fields_.text(column); !rest.empty();) {
      const std::string_view item = rest.substr(0, rest.find(','));
      if (same_letters(item.substr(0, key.size()), key) && !is_cut(item)) return item.substr(key.size());
      rest.remove_prefix(std::min(item.size() + 1, rest.size()));
    }
    return {};
  }

  // Before Slurm 21.08, ReqMem ends in c or n, for each CPU or each node. Since then it is the job's total.
  [[nodiscard]] std::optional<Bytes> request_for_each_node() {
    std::string_view text = resource(column_.allocated, "mem=");
    const bool is_allocated = !text.empty();
    if (text.empty()) text = fields_.text(column_.requested);
    if (text.empty()) text = resource(column_.requested_tres, "mem=");
    if (text.empty() || text.ends_with('?')) return std::nullopt;
    const bool per_cpu = text.ends_with('c') || text.ends_with('C');
    const bool per_node = text.ends_with('n') || text.ends_with('N');
    is_for_each_node_ = per_node;
    // A job that asks for one thread gets the whole core, and --mem-per-cpu for each of its threads.
    may_have_more_ = !is_allocated && !per_cpu && !per_node && std::fmod(run_.cpus.value_or(1), 2) == 0;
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
    run_.failed = state_ == State::failed || state_ == State::stopped || state_ == State::timed_out;
    run_.verdict = state_ == State::failed && signal != 0 ? Verdict::signaled : Verdict::exited;
    run_.unexplained_kill = state_ == State::failed && (signal == SIGKILL || code == 128 + SIGKILL);
    if (state_ == State::stopped) run_.verdict = never_ran ? Verdict::not_started : Verdict::signaled;
    if (state_ == State::timed_out) run_.verdict = never_ran ? Verdict::not_started : Verdict::time_limit;
    if (state_ == State::lost) run_.verdict = Verdict::lost;
    if (state_ == State::running) run_.verdict = Verdict::running;
    if (state_ == State::waiting) run_.verdict = Verdict::not_started;
  }

  void set_times() {
    run_.started = fields_.moment(column_.start, Seconds(1));
    run_.wall = fields_.clock_time(column_.elapsed);
    run_.submitted = fields_.moment(column_.submit, Seconds(1));
    run_.cpu = cpu();
    if (run_.started && run_.wall) return;
    const auto end = fields_.moment(column_.end, Seconds(1));
    if (end && run_.started && end >= run_.started) run_.wall = *end - *run_.started;
    if (end && !run_.started) run_.started = *end - run_.wall.value_or(Seconds{});
    if (!run_.started) run_.started = run_.submitted;
  }

  void start_job(std::string_view id) {
    finish_job();
    job_name_ = fields_.text(column_.name);
    const std::string_view hosts = fields_.text(column_.hosts);
    run_ = {.id = std::string(id),
            .user = std::string(fields_.text(column_.user)),
            .host = std::string(same_letters(hosts, "None assigned") ? "" : hosts),
            .folder = std::string(fields_.text(column_.folder)),
            .group = std::string(fields_.text(column_.account)),
            .by_scheduler = true,
            .may_count_cache = true};
    if (id.empty()) fields_.refuse(column_.id, "a job's number");
    set_label(run_, job_name_, fields_.text(column_.comment));
    state_ = state();
    run_.cpus = cpus();
    nodes_ = run_.cpus == 1 ? 1 : nodes();
    run_.nodes = static_cast<int>(nodes_.value_or(1));
    run_.requested = request_for_each_node();
    set_times();
    set_verdict();
    if (run_.verdict == Verdict::not_started) run_.wall.reset();
    // Steps add their times only as they end, and a site may gather none.
    if (run_.cpu == Seconds{} || run_.verdict == Verdict::running) run_.cpu.reset();
    if (run_.started && !is_cut(id)) {
      run_.identity = fmt::format("{} {} {} {}", id, fields_.text(column_.cluster),
                                  std::llround(run_.started->count()), static_cast<int>(state_));
    }
    steps_.by_srun.clear();
    steps_ = {.by_srun = std::move(steps_.by_srun),
              .merged = fields_.size(column_.highest).value_or(Bytes{})};
    step_ran_out_ = false;
    killed_step_.reset();
    damaged_.clear();
    is_open_ = true;
  }

  [[nodiscard]] std::optional<Seconds> cpu() const {
    return is_cut(fields_.text(column_.cpu)) ? std::nullopt : fields_.clock_time(column_.cpu);
  }

  [[nodiscard]] std::optional<double> cpus() const {
    const auto listed = fields_.count(column_.cpus);
    return listed ? listed : to_number(resource(column_.allocated, "cpu="));
  }

  [[nodiscard]] std::optional<double> nodes() const {
    if (const auto listed = fields_.count(column_.nodes)) return listed;
    const auto allocated = read_size(resource(column_.allocated, "node="));
    const auto found =
        allocated ? static_cast<double>(allocated->count) : hosts_in(fields_.text(column_.hosts));
    return found ? std::optional(std::clamp(*found, 1.0, 1e9)) : std::nullopt;
  }

  void add_step(std::string_view kind) {
    const bool ran_out = state() == State::out_of_memory;
    step_ran_out_ = step_ran_out_ || ran_out;
    const auto largest = fields_.size(column_.highest);
    if (run_.cpu && steps_.cpu < *run_.cpu) steps_.cpu += cpu().value_or(*run_.cpu);
    // The interactive step is salloc's shell.
    if (stands_for(kind, "batch") || stands_for(kind, "interactive")) {
      steps_.script = largest;
    } else if (stands_for(kind, "extern")) {
      steps_.adopted = largest.value_or(Bytes{});
    } else {
      add_srun_step(to_integer(kind.substr(0, kind.find('+'))).value_or(0), largest.value_or(Bytes{}));
      if (ran_out) note_killed_step();
    }
  }

  void add_srun_step(std::int64_t number, Bytes largest) {
    if (number == 0) steps_.is_named_as_job = column_.name && fields_.text(column_.name) == job_name_;
    SlurmStep step{.number = number,
                   .largest = largest,
                   .average = fields_.size(column_.average),
                   .tasks = fields_.count(column_.tasks),
                   .nodes = nodes().value_or(run_.nodes),
                   .start = fields_.moment(column_.start, Seconds(1)),
                   .elapsed = fields_.clock_time(column_.elapsed)};
    // A task has a CPU at least.
    if (!step.tasks && cpus().value_or(run_.cpus.value_or(0)) == step.nodes) step.tasks = step.nodes;
    if (!nodes_) step.nodes = step.tasks.value_or(1);  // Each task may have had a node of its own.
    const auto end = fields_.moment(column_.end, Seconds(1));
    if (end && step.start && !step.elapsed) step.elapsed = *end - *step.start;
    if (end && step.elapsed && !step.start) step.start = *end - *step.elapsed;
    steps_.by_srun.push_back(step);
  }

  void note_killed_step() {
    const Bytes total = read_size(resource(column_.allocated, "mem="), mebibytes(1)).value_or(Bytes{});
    const Bytes limit = total == Bytes{} ? unlimited : times(total, 1 / steps_.by_srun.back().nodes);
    if (killed_step_ && limit <= killed_step_->limit) return;
    killed_step_ = {clip(fields_.text(column_.id), 40), limit};
  }

  SacctColumns column_;
  Fields fields_;
  const RunSink& sink_;

  bool is_open_ = false;
  std::string damaged_;  // The job that was left out last, whose further steps are passed over.
  JobRun run_;
  State state_ = State::completed;
  std::string job_name_;
  std::optional<double> nodes_;
  bool is_for_each_node_ = false;  // The request is, whatever the number of nodes.
  bool may_have_more_ = false;     // Than the request.
  SlurmSteps steps_;
  bool step_ran_out_ = false;
  std::optional<KilledStep> killed_step_;  // Of srun's steps that ran out, the one with the largest limit.
};

}  // namespace

bool is_sacct(const Table& table) {
  return table.column({"JobID", "JobIDRaw"}) &&
         table.column({"State", "MaxRSS", "ReqMem", "Elapsed", "JobName"});
}

void read_sacct(Lines& lines, Table& table, const RunSink& sink) {
  for (const std::string_view name : {"State", "MaxRSS"}) {
    if (!table.column({name})) throw Failure("it lacks the column {}. Use \"{}\".", name, sacct_command);
  }
  const SacctColumns column(table);
  // With more columns of free text, nothing tells which of them holds the bar.
  if (!table.column({"Constraints", "AdminComment", "SystemComment", "SubmitLine", "Extra"})) {
    table.allow_bars_in(column.name, column.comment, column.state);
  }
  table.refuse_cut_end_in({column.highest, column.average, column.requested, column.allocated, column.tasks});
  SacctReader reader(table, sink);
  for_each_row(
      lines, table, sink, [&] { reader.read_row(); }, [&](std::string_view line) { reader.leave_out(line); });
  reader.finish_job();
}

}  // namespace cgleash::report
