// The one list of a report's fields. Every format, the schema and the reader follow from it.
#pragma once

#include <tuple>

#include "cgleash/report.hpp"

namespace cgleash {

template <typename Record, typename Value>
struct Field {
  const char* name;
  Value Record::*member;
  const char* meaning = "";
  bool may_be_missing = false;
};

constexpr bool added_later = true;  // Than the format's first release, whose reports lack the field.

template <typename Record, typename Value, typename... Rest>
Field(const char*, Value Record::*, Rest...) -> Field<Record, Value>;

template <typename Record>
inline constexpr std::tuple<> fields;

template <>
inline constexpr std::tuple fields<Report>{
    Field{"format", &Report::format},
    Field{"verdict", &Report::verdict, "Why the job ended."},
    Field{"summary", &Report::summary, "The verdict in words."},
    Field{"hold", &Report::hold, "What to tell a scheduler when the request was too small."},
    Field{"advice", &Report::advice, "What to ask for next time."},
    Field{"job", &Report::job},
    Field{"limits", &Report::limits},
    Field{"memory", &Report::memory},
    Field{"events", &Report::events, "In order of time."},
    Field{"warnings", &Report::warnings},
    Field{"timeline", &Report::timeline, "The absolute path of the timeline."}};

template <>
inline constexpr std::tuple fields<Hold>{Field{"code", &Hold::code}, Field{"subcode", &Hold::subcode},
                                         Field{"reason", &Hold::reason}};

template <>
inline constexpr std::tuple fields<Advice>{Field{"request_bytes", &Advice::request},
                                           Field{"text", &Advice::text}};

template <>
inline constexpr std::tuple fields<JobFacts>{
    Field{"command", &JobFacts::command, "The program and its arguments."},
    Field{"id", &JobFacts::id, "The scheduler's name for the job."},
    Field{"user", &JobFacts::user, "Whom it ran as."},
    Field{"host", &JobFacts::host, "Where it ran."},
    Field{"started", &JobFacts::started, "In UTC."},
    Field{"wall_seconds", &JobFacts::wall, "Elapsed time."},
    Field{"user_seconds", &JobFacts::user_cpu, "Processor time in user mode."},
    Field{"system_seconds", &JobFacts::system_cpu, "Processor time in the kernel."},
    Field{"exit_code", &JobFacts::exit_code, "Of the main process, if it exited."},
    Field{"signal", &JobFacts::signal, "The signal that ended the main process."},
    Field{"leftover_processes", &JobFacts::leftover_processes, "Processes that outlived the main one."},
    Field{"killed_processes", &JobFacts::killed_processes, "Those that were then killed.", added_later},
    Field{"lost_processes", &JobFacts::lost_processes,
          "Processes that were killed for memory while the job went on.", added_later},
    Field{"label", &JobFacts::label, "What kind of job it is.", added_later},
    Field{"input_bytes", &JobFacts::input, "The size of its input.", added_later},
    Field{"account", &JobFacts::account, "The scheduler's accounting group or project.", added_later},
    Field{"requested_cpus", &JobFacts::requested_cpus, "What it asked the scheduler for.", added_later},
    Field{"read_bytes", &JobFacts::read, "Read from storage, and not from the page cache.", added_later},
    Field{"written_bytes", &JobFacts::written, "Written to files on storage.", added_later},
    Field{"most_processes", &JobFacts::most_processes, "The most processes and threads at once.",
          added_later},
    Field{"most_processes_exact", &JobFacts::most_processes_exact,
          "Otherwise that is a lower bound, from samples.", added_later}};

template <>
inline constexpr std::tuple fields<Limits>{
    Field{"enforcement", &Limits::enforcement},
    Field{"cgroup", &Limits::cgroup, "The job's own cgroup."},
    Field{"source", &Limits::source, "Where the request came from."},
    Field{"requested_bytes", &Limits::requested, "What the job asked for."},
    Field{"hard_bytes", &Limits::hard, "The limit at which it is killed, unless it borrows."},
    Field{"borrow_bytes", &Limits::borrow, "What it might take above that while memory is spare.",
          added_later},
    Field{"soft_bytes", &Limits::soft, "The soft limit."},
    Field{"swap_bytes", &Limits::swap, "Swap allowed."},
    Field{"protect_bytes", &Limits::protect, "What the kernel should not reclaim for other jobs."},
    Field{"allowed_wall_seconds", &Limits::wall, "The limit on elapsed time.", added_later},
    Field{"allowed_cpu_seconds", &Limits::cpu, "The limit on processor time.", added_later},
    Field{"allowed_processes", &Limits::processes, "The limit on processes and threads at once.",
          added_later},
    Field{"outer", &Limits::outer, "The enclosing limit that killed the job, else the tightest one."},
    Field{"changed_by_job", &Limits::changed_by_job,
          "Whether a limit was found changed, by the job or anyone else."}};

template <>
inline constexpr std::tuple fields<OuterLimit>{Field{"cgroup", &OuterLimit::cgroup},
                                               Field{"bytes", &OuterLimit::bytes}};

template <>
inline constexpr std::tuple fields<MemoryFacts>{
    Field{"need_bytes", &MemoryFacts::need, "The most memory seen that the kernel could not have reclaimed."},
    Field{"need_is", &MemoryFacts::need_is, "Whether that is the whole need, or a lower bound.", added_later},
    Field{"mapped_bytes", &MemoryFacts::mapped, "The most file pages that were mapped and resident.",
          added_later},
    Field{"borrowed_bytes", &MemoryFacts::borrowed, "The most that it took above its hard limit.",
          added_later},
    Field{"peak_bytes", &MemoryFacts::peak, "The kernel's high-water mark, cache included."},
    Field{"shared_bytes", &MemoryFacts::shared, "Shared memory and tmpfs files."},
    Field{"oom_killed", &MemoryFacts::oom_killed, "Whether any process of the job was killed for memory."},
    Field{"stalled_seconds", &MemoryFacts::stalled, "Time spent thrashing."},
    Field{"largest_processes", &MemoryFacts::largest_processes, "The largest first."}};

template <>
inline constexpr std::tuple fields<ProcessSize>{
    Field{"pid", &ProcessSize::pid}, Field{"name", &ProcessSize::name}, Field{"bytes", &ProcessSize::bytes}};

template <>
inline constexpr std::tuple fields<Event>{
    Field{"seconds", &Event::at, "Since the job started."},
    Field{"event", &Event::name,
          "soft-limit, stall, oom-kill, limit-kill, limit-changed, borrow, recall, time-limit or "
          "process-limit; more may be added."},
    Field{"detail", &Event::detail}};

template <>
inline constexpr std::tuple fields<Survey>{Field{"summary", &Survey::summary},
                                           Field{"enforcement", &Survey::enforcement},
                                           Field{"kernel_enforces", &Survey::kernel_enforces},
                                           Field{"parent", &Survey::parent},
                                           Field{"swap_off", &Survey::swap_off},
                                           Field{"swap", &Survey::swap},
                                           Field{"enclosing_limits", &Survey::enclosing},
                                           Field{"limits_hidden", &Survey::limits_hidden},
                                           Field{"can_borrow", &Survey::can_borrow},
                                           Field{"borrowing", &Survey::borrowing},
                                           Field{"warnings", &Survey::warnings},
                                           Field{"fix", &Survey::fix}};

template <typename Record>
concept HasFields = (std::tuple_size_v<decltype(fields<Record>)> != 0);

template <HasFields Record, typename Visit>
void for_each_field(Visit visit) {
  std::apply([&](const auto&... field) { (visit(field), ...); }, fields<Record>);
}

}  // namespace cgleash
