// What the schema says of each field of a report.
#pragma once

#include <array>
#include <string_view>

namespace cgleash {

struct Meaning {
  std::string_view path;
  std::string_view text;
  bool may_be_missing = false;
};

constexpr bool added_later = true;  // Than the format's first release, whose reports lack the field.

constexpr auto meanings = std::to_array<Meaning>({
    {"verdict", "Why the job ended."},
    {"summary", "The verdict in words."},
    {"hold", "What to tell a scheduler when the request was too small."},
    {"advice", "What to ask for next time."},
    {"events", "In order of time."},
    {"timeline", "The absolute path of the timeline."},
    {"job.command", "The program and its arguments."},
    {"job.id", "The scheduler's name for the job."},
    {"job.user", "Whom it ran as."},
    {"job.host", "Where it ran."},
    {"job.started", "In UTC."},
    {"job.wall_seconds", "Elapsed time."},
    {"job.user_seconds", "Processor time in user mode."},
    {"job.system_seconds", "Processor time in the kernel."},
    {"job.exit_code", "Of the main process, if it exited."},
    {"job.signal", "The signal that ended the main process."},
    {"job.leftover_processes", "Processes that outlived the main one."},
    {"job.killed_processes", "Those that were then killed.", added_later},
    {"job.lost_processes", "Processes that were killed for memory while the job went on.", added_later},
    {"job.label", "What kind of job it is.", added_later},
    {"job.input_bytes", "The size of its input.", added_later},
    {"job.account", "The scheduler's accounting group or project.", added_later},
    {"job.requested_cpus", "What it asked the scheduler for.", added_later},
    {"job.read_bytes", "Read from storage, and not from the page cache.", added_later},
    {"job.written_bytes", "Written to files on storage.", added_later},
    {"job.most_processes", "The most processes and threads at once.", added_later},
    {"job.most_processes_exact", "Otherwise that is a lower bound, from samples.", added_later},
    {"limits.cgroup", "The job's own cgroup."},
    {"limits.source", "Where the request came from."},
    {"limits.requested_bytes", "What the job asked for."},
    {"limits.hard_bytes", "The limit at which it is killed, unless it borrows."},
    {"limits.borrow_bytes", "What it might take above that while memory is spare.", added_later},
    {"limits.soft_bytes", "The soft limit."},
    {"limits.swap_bytes", "Swap allowed."},
    {"limits.protect_bytes", "What the kernel should not reclaim for other jobs."},
    {"limits.allowed_wall_seconds", "The limit on elapsed time.", added_later},
    {"limits.allowed_cpu_seconds", "The limit on processor time.", added_later},
    {"limits.allowed_processes", "The limit on processes and threads at once.", added_later},
    {"limits.outer", "The enclosing limit that killed the job, else the tightest one."},
    {"limits.changed_by_job", "Whether a limit was found changed, by the job or anyone else."},
    {"memory.need_bytes", "The most memory seen that the kernel could not have reclaimed."},
    {"memory.need_is", "Whether that is the whole need, or a lower bound.", added_later},
    {"memory.mapped_bytes", "The most file pages that were mapped and resident.", added_later},
    {"memory.borrowed_bytes", "The most that it took above its hard limit.", added_later},
    {"memory.peak_bytes", "The kernel's high-water mark, cache included."},
    {"memory.shared_bytes", "Shared memory and tmpfs files."},
    {"memory.oom_killed", "Whether any process of the job was killed for memory."},
    {"memory.stalled_seconds", "Time spent thrashing."},
    {"memory.largest_processes", "The largest first."},
    {"memory.programs", "The programs that held most, the largest first. Workers count with their program.",
     added_later},
    {"memory.programs.name", "The program, and its script or subcommand."},
    {"memory.programs.peak_bytes", "The most that its processes were seen to need together."},
    {"memory.programs.start_seconds", "When it was first seen, since the job started."},
    {"memory.programs.end_seconds", "When it was last found to have ended, or else was last seen."},
    {"memory.programs.runs", "How many starts of it were seen."},
    {"memory.programs.running_seconds", "The time from start to end, without the gaps between its runs."},
    {"memory.programs.at_job_peak_bytes", "What it held at the job's peak, if that was seen."},
    {"events.seconds", "Since the job started."},
    {"events.event",
     "soft-limit, stall, oom-kill, limit-kill, limit-changed, borrow, recall, time-limit or process-limit; "
     "more may be added."},
    {"job.updated", "When this report was written, in UTC.", added_later},
    {"job.pid", "The process of cgleash that stands for the job.", added_later},
    {"job.name", "The name that the job has in its scheduler.", added_later},
    {"job.array_task", "As the scheduler's commands take it, such as 14_2.", added_later},
    {"job.allocated", "When the scheduler started the job, in UTC.", added_later},
    {"job.step", "The number of the Slurm step. A batch script has none.", added_later},
    {"job.rank", "Which of the tasks this is, from 0.", added_later},
    {"job.tasks", "How many tasks were started together, or else asked for.", added_later},
    {"job.nodes", "How many nodes the job has.", added_later},
    {"job.node", "Slurm's name for this node.", added_later},
    {"advice.option", "The request as the user would type it.", added_later},
    {"allocation", "All that ran in the scheduler's allocation on this node during the run.", added_later},
    {"allocation.need_bytes", "The most memory seen that the kernel could not have reclaimed."},
    {"allocation.need_is", "Whether that is the whole need on this node, or a lower bound."},
    {"allocation.fitting_bytes", "The request that this node calls for, whatever the others need."},
    {"allocation.cpu_seconds", "Processor time."},
    {"allocation.option", "The scheduler's option that gave the request, such as --mem-per-cpu."},
    {"allocation.units", "How many CPUs or GPUs that option's figure is multiplied by."},
    {"allocation.whole_script", "Whether the run was the whole batch script."},
});

}  // namespace cgleash
