#include "cgleash/launch.hpp"

#include <sys/auxv.h>
#include <sys/resource.h>

#include "cgleash/advice.hpp"
#include "cgleash/history.hpp"
#include "launcher/run/processes.hpp"

namespace cgleash {
namespace {

bool is_typed(const Settings& settings, std::string_view key) {
  const auto found = settings.find(key);
  return found != settings.end() && found->second.typed;
}

// The size is only recorded, so a job still runs without it.
void plan_input(const Settings& settings, Plan& plan) {
  const auto paths = path_setting(settings, "input");
  plan.job.input = parse_setting(settings, "input-size", parse_input_size);
  if (paths && plan.job.input && is_typed(settings, "input") == is_typed(settings, "input-size")) {
    throw Failure("{} and {} both give the input's size. Give one of them.", settings.at("input").origin,
                  settings.at("input-size").origin);
  }
  if (!paths || is_typed(settings, "input-size")) return;
  plan.job.input.reset();
  try {
    plan.job.input = input_size(split(*paths, list_separator));
  } catch (const Failure& failure) {
    plan.warnings.push_back({failure.what()});
  }
}

void plan_hard_limit(const Settings& settings, Plan& plan) {
  const auto margin = parse_setting(settings, "margin", parse_amount);
  const auto given = parse_setting(settings, "memory", parse_limit);
  // PBS and SGE name no figure, so a limit of theirs that equals the given one is taken for the same request.
  if (given && plan.job.id && !plan.allocation) plan.allocation = {.bytes = *given, .is_measured = true};
  if (given && (!plan.allocation || plan.allocation->bytes != given || given == unlimited)) {
    // A task that is given less than the scheduler's request has a request of its own.
    if (given < plan.requested.value_or(unlimited)) plan.shared_with.reset();
    if (plan.allocation && given > plan.requested) plan.slurms_cgroup = plan.allocation->cgroup;
    plan.allocation.reset();
  }
  if (given) plan.requested = if_limited(given);
  if (given) plan.source = settings.at("memory").origin;
  const auto requested = plan.requested;
  if (!requested) return;
  plan.derivation = fmt::format("{} {}", plan.source, human(*requested));
  if (given && (!is_typed(settings, "memory") || !margin)) plan.derivation = plan.source;
  const Allocation asked = plan.allocation.value_or(Allocation{});
  if (!given && !asked.option.empty()) plan.derivation = as_option(*requested, asked.option, asked.units);

  const Bytes extra = margin ? margin->of(*requested) : Bytes{};
  if (*requested + extra < unlimited) plan.hard = *requested + extra;
  if (margin && extra > Bytes{}) {
    plan.derivation +=
        fmt::format(" + {} margin", margin->percent ? fmt::format("{:g}%", *margin->percent) : human(extra));
  }
}

Amount parse_part(std::string_view text) {
  const Amount amount = parse_amount(text);
  if (amount.percent > 100) throw Failure("{} is more than there is. Give 100% at most.", in_quotes(text));
  return amount;
}

// A site's default may not suit every job, and is then left out. An option that cannot apply is an error.
std::optional<Bytes> part_of_hard_limit(const Settings& settings, std::string_view key, const Plan& plan) {
  const bool typed = is_typed(settings, key);
  const auto parse = [&](std::string_view text) {
    const Amount amount = parse_part(text);
    const Bytes size = amount.of(plan.hard.value_or(Bytes{}));
    if (typed && amount.percent && !plan.hard) {
      throw Failure("{} is a share of the hard limit, and there is none. Add --memory, or give a size.",
                    in_quotes(text));
    }
    if (size >= unlimited || !plan.hard || size <= *plan.hard) return size;
    if (!typed) return Bytes{};
    throw Failure("{} is more than the hard limit of {}. Lower it, or raise --memory.", in_quotes(text),
                  human(*plan.hard));
  };
  const Bytes size = parse_setting(settings, key, parse).value_or(Bytes{});
  return size > Bytes{} ? std::optional(size) : std::nullopt;
}

// An empty list overrides a site's.
TimelineWith parse_timeline_with(std::string_view text) {
  TimelineWith with;
  const std::array columns{&with.cpu, &with.io, &with.processes};
  for (const auto word : split(text, ", \t")) {
    *columns.at(parse_choice(word, {"cpu", "io", "processes"})) = true;
  }
  return with;
}

void warn_of_idle_options(const Settings& settings, Plan& plan) {
  const auto check = [&](std::string_view key, bool has_effect, std::string_view needed) {
    if (is_typed(settings, key) && !has_effect) {
      plan.warnings.push_back({fmt::format("--{} does nothing without {}.", key, needed)});
    }
  };
  check("on-soft", plan.soft.has_value(), "--soft");
  check("warn-signal", plan.soft || plan.borrows() || plan.time || plan.cpu_time,
        "--soft, --borrow, --time or --cpu-time");
  check("timeline-with", settings.contains("timeline"), "--timeline");
  check("margin", plan.requested.has_value(), "--memory");
  check("borrow", plan.hard || !plan.borrows(), "--memory");
  check("reserve", plan.borrows(), "--borrow");
}

std::optional<Identity> find_user(std::string_view text) {
  const auto colon = text.find(':');
  if (colon == std::string_view::npos) return look_up_user(std::string(text));
  const auto uid = to_integer(text.substr(0, colon)).value_or(-1);
  const auto gid = to_integer(text.substr(colon + 1)).value_or(-1);
  // To the kernel, the largest id means "leave it as it is".
  if (std::min(uid, gid) < 0 || std::max(uid, gid) >= std::numeric_limits<uid_t>::max()) return std::nullopt;
  return Identity{static_cast<uid_t>(uid), static_cast<gid_t>(gid), {static_cast<gid_t>(gid)}};
}

Identity parse_user(std::string_view text) {
  const auto identity = find_user(text);
  if (!identity) throw Failure("there is no user {}. Give a name, or numbers as UID:GID.", in_quotes(text));
  if (own_uid() != 0) throw Failure("only root can run a job as another user. Leave it out, or use sudo.");
  return *identity;
}

Verbosity verbosity(const Settings& settings) {
  const bool verbose = switch_setting(settings, "verbose");
  const bool quiet = switch_setting(settings, "quiet");
  if (verbose && quiet && is_typed(settings, "verbose") == is_typed(settings, "quiet")) {
    throw Failure("{} and {} contradict each other. Give one of them.", settings.at("verbose").origin,
                  settings.at("quiet").origin);
  }
  if (quiet && !is_typed(settings, "verbose")) return Verbosity::quiet;
  return verbose ? Verbosity::verbose : Verbosity::normal;
}

void warn_of_surprises(Plan& plan) {
  if (plan.report == "-" || plan.timeline == "-") {
    plan.warnings.push_back(
        {"\"-\" is taken as a file's name, because standard output is the job's. Give /dev/stdout to write "
         "there all the same."});
  }
  if (rlimit cpu{}; getrlimit(RLIMIT_CPU, &cpu) == 0 && cpu.rlim_max != RLIM_INFINITY) {
    constexpr rlim_t used_in_a_day = 864;  // Watching takes 1% of a core at most.
    plan.warnings.push_back(
        {fmt::format(
             "The hard limit of {} s on processor time applies to cgleash too, which may reach it if the "
             "job runs 100 times as long. A soft limit, as from \"ulimit -S -t\", applies only to the job.",
             cpu.rlim_max),
         cpu.rlim_max < used_in_a_day});
  }
  if (getauxval(AT_SECURE) != 0) {
    plan.warnings.push_back(
        {"cgleash has file capabilities, so the job gets no LD_LIBRARY_PATH or TMPDIR, and a stack limit of "
         "8 MiB at most.",
         false});
  }
}

}  // namespace

Plan reporting_plan(const Settings& settings, std::vector<std::string> command, Plan plan) {
  plan.command = std::move(command);
  if (const auto path = path_setting(settings, "report")) plan.report = path_for_rank(*path);
  plan.report_format = choice_setting<Format>(settings, "report-format", {"json", "classad", "text"});
  plan.job.label = parse_setting(settings, "label", parse_label).value_or(std::nullopt);
  plan.history = path_setting(settings, "history");
  return plan;
}

Plan make_plan(const Settings& settings, const Plan& scheduled, std::vector<std::string> command) {
  Plan plan = reporting_plan(settings, std::move(command), scheduled);
  plan_input(settings, plan);
  plan_hard_limit(settings, plan);
  // Slurm gives these two names to every script that is not a file.
  const bool is_named = !has_word("wrap sbatch", plan.job.name.value_or("wrap"));
  if (!plan.job.label && (plan.allocation || !plan.requested) && is_named) plan.job.label = plan.job.name;

  plan.soft = part_of_hard_limit(settings, "soft", plan);
  if (plan.soft >= unlimited) plan.soft.reset();
  plan.soft_is_share = parse_setting(settings, "soft", parse_amount).value_or(Amount{}).percent.has_value();
  plan.protect = part_of_hard_limit(settings, "protect", plan);
  plan.swap = parse_setting(settings, "swap", parse_size);
  if (!plan.swap && (plan.hard || plan.soft)) plan.swap = Bytes{};
  plan.borrow = parse_setting(settings, "borrow", parse_amount).value_or(Amount{});
  plan.reserve = parse_setting(settings, "reserve", parse_part);
  if (plan.hard || plan.borrows()) plan.machine_memory = machine_memory();
  if (plan.hard > plan.machine_memory) {
    plan.warnings.push_back({fmt::format("The limit of {} is above this machine's memory, which is {}.",
                                         human(*plan.hard), human(plan.machine_memory)),
                             is_typed(settings, "memory")});
  }

  plan.time = parse_setting(settings, "time", parse_time_limit).value_or(std::nullopt);
  plan.cpu_time = parse_setting(settings, "cpu-time", parse_time_limit).value_or(std::nullopt);
  plan.processes = parse_setting(settings, "processes", parse_process_limit).value_or(std::nullopt);

  plan.on_soft = choice_setting<OnSoft>(settings, "on-soft", {"lift", "stop"});
  plan.warn_signal = parse_setting(settings, "warn-signal", parse_signal);
  plan.on_oom = choice_setting<OnOom>(settings, "on-oom", {"job", "process"});
  if (!plan.limits_memory() && !is_typed(settings, "on-oom")) plan.on_oom = OnOom::process;
  plan.stall_timeout = parse_setting(settings, "stall-timeout", parse_duration);
  plan.linger = parse_setting(settings, "linger", parse_duration_or_zero);
  warn_of_idle_options(settings, plan);

  plan.enforce = choice_setting<Enforce>(settings, "enforce", {"auto", "kernel", "poll", "off"});
  plan.cgroup = path_setting(settings, "cgroup");
  plan.user = parse_setting(settings, "user", parse_user);
  plan.no_new_privs = switch_setting(settings, "no-new-privs");
  if (const auto path = path_setting(settings, "timeline")) plan.timeline = path_for_rank(*path);
  plan.timeline_with = parse_setting(settings, "timeline-with", parse_timeline_with).value_or(TimelineWith{});
  plan.verbosity = verbosity(settings);
  warn_of_surprises(plan);
  return plan;
}

}  // namespace cgleash
