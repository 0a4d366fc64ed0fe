#include "report/show/show.hpp"

#include <fmt/ranges.h>

#include <algorithm>
#include <array>
#include <cmath>

#include "cgleash/text.hpp"
#include "report/read/need.hpp"
#include "report/read/steps.hpp"
#include "site/verdicts.hpp"

namespace cgleash::report {
namespace {

constexpr std::size_t bar_cells = 40;

Colour colour_of(const Report& report) {
  if (asked_too_little(report.verdict) || killed_from_outside(report.verdict) ||
      met_other_limit(report.verdict)) {
    return Colour::red;
  }
  return report.verdict == Verdict::exited && report.job.exit_code == 0 ? Colour::green : Colour::yellow;
}

double share(Bytes part, Bytes whole) { return whole.count == 0 ? 0 : ratio(part, whole); }

std::string bar(Bytes start, Bytes size, Bytes longest) {
  const auto first = static_cast<std::size_t>(share(start, longest) * bar_cells);
  const auto end = static_cast<std::size_t>(std::ceil(share(start + size, longest) * bar_cells));
  std::string cells;
  for (std::size_t i = 0; i < bar_cells; ++i) cells += size > Bytes{} && i >= first && i < end ? "█" : "·";
  return cells;
}

std::string bars(const Report& report) {
  struct Bar {
    std::string label;
    std::optional<Bytes> size;
    std::string text;
    Bytes start;
  };
  const Limits& limits = report.limits;
  const auto need = need_of(report);
  std::vector<Bar> all{{"need", std::nullopt, "not measured"}};
  if (need) all.front() = {"need", need->bytes, in_words(*need)};
  const auto add = [&](const char* label, std::optional<Bytes> size, std::string_view note = "") {
    if (size) all.push_back({label, size, size_text(*size).append(note)});
  };
  if (const auto all_of_it = allocation_need_of(report)) {
    all.front().text += ", of this command";
    all.push_back({"allocation", all_of_it->bytes, in_words(*all_of_it) + ", on this node"});
  }
  // Every program maps a few MiB of its own code.
  if (report.memory.mapped > mebibytes(16)) add("mapped", report.memory.mapped, " of files");
  add("peak", report.memory.peak, " with cache");
  add("request", limits.requested);
  add("soft limit", limits.soft);
  add("limit", limits.hard);
  if (!limits.hard) all.push_back({"limit", std::nullopt, "none"});
  if (limits.borrow > Bytes{}) {
    const auto borrowed = report.memory.borrowed;
    all.push_back({"borrowed", borrowed,
                   fmt::format("{} of up to {}", borrowed ? size_text(*borrowed) : "not measured,",
                               size_text(*limits.borrow)),
                   limits.hard.value_or(Bytes{})});
  }
  // An outer limit that played no part is often so large that it would flatten the other bars.
  if (report.verdict == Verdict::outer_limit && limits.outer) add("outer limit", limits.outer->bytes);

  Bytes longest;
  for (const Bar& one : all) longest = std::max(longest, one.start + one.size.value_or(Bytes{}));
  std::vector<Row> rows;
  rows.reserve(all.size());
  for (const Bar& one : all) {
    rows.push_back(one.size ? Row{one.label, bar(one.start, *one.size, longest), one.text}
                            : Row{one.label, one.text});
  }
  return table(rows, "<<<", "  ");
}

std::string other_figures(const Report& report) {
  const JobFacts& job = report.job;
  const Limits& limits = report.limits;
  std::vector<Row> rows;
  const auto add = [&](const char* label, const std::string& used, const std::string& limit = "") {
    if (used.empty() && limit.empty()) return;
    rows.push_back(
        {label, (used.empty() ? "not measured" : used) + (limit.empty() ? "" : "; the limit is " + limit)});
  };
  const auto time = [](std::optional<Seconds> seconds) { return seconds ? duration(*seconds) : ""; };
  const auto count = [](std::optional<int> number) { return number ? std::to_string(*number) : ""; };
  std::string cpu;
  if (job.user_cpu && job.system_cpu) {
    cpu = fmt::format("{} ({} user, {} system)", duration(*job.user_cpu + *job.system_cpu),
                      time(job.user_cpu), time(job.system_cpu));
  }
  std::string most = count(job.most_processes);
  if (job.most_processes) {
    most = (job.most_processes_exact == true ? "" : "at least ") + most + " at once, with threads";
  }
  add("time", time(job.wall), time(limits.wall));
  add("CPU time", cpu, time(limits.cpu));
  add("processes", most, count(limits.processes));
  add("read", job.read ? size_text(*job.read) + " from storage" : "");
  add("written", job.written ? size_text(*job.written) + " to storage" : "");
  return table(rows, "<<", "  ");
}

std::string history(const Timeline& timeline) {
  const auto highest = highest_of(timeline, need_in);
  if (!highest) return "";
  return fmt::format("  {}\n  0 to {}, up to {}\n", sparkline(timeline, 60), duration(timeline.back().at),
                     size_text(*highest));
}

// In the order in which they started.
std::string steps(const Report& report) {
  std::vector<Program> programs = report.memory.programs;
  std::ranges::stable_sort(programs, {}, &Program::start);
  const bool any_is_large = std::ranges::any_of(programs, [](auto& one) { return one.peak >= mebibytes(1); });
  std::vector<Row> rows;
  Row small;
  for (const Program& program : programs) {
    if (any_is_large && program.peak < mebibytes(1)) {
      small.push_back(clip_name(program.name, 48));
      continue;
    }
    const auto tenths = [](Seconds time) { return duration(Seconds(std::round(time.count() * 10) / 10)); };
    const std::string runs =
        program.runs > 1 ? fmt::format(", {} runs, {} in all", program.runs, tenths(running_time(program)))
                         : "";
    rows.push_back({size_text(program.peak), clip_name(program.name, 48),
                    fmt::format("{} to {}{}", tenths(program.start), tenths(program.end), runs)});
  }
  std::string text = table(rows, "><<", "  ");
  if (!small.empty()) text += paragraph(fmt::format("Seen below 1 MiB: {}.", fmt::join(small, ", ")), "  ");
  const std::string peak = describe_peak(report);
  return peak.empty() ? text : text + paragraph(peak, "  ");
}

std::string processes(const Report& report) {
  std::vector<Row> rows;
  for (const ProcessSize& process : report.memory.largest_processes) {
    rows.push_back({size_text(process.bytes), clip(process.name, 48), fmt::format("pid {}", process.pid)});
  }
  return table(rows, "><<", "  ");
}

std::string events(const Report& report) {
  std::string text;
  for (const Event& event : report.events) {
    text += paragraph(event.name + (event.detail.empty() ? "" : ": ") + event.detail,
                      fmt::format("  {:>11}  ", duration(event.at)));
  }
  return text;
}

}  // namespace

std::string command_line(const JobFacts& job) {
  std::string line;
  for (const std::string& word : job.command) line.append(line.empty() ? "" : " ").append(shell_word(word));
  return line;
}

std::string circumstances(const JobFacts& job) {
  std::vector<std::string> parts;
  if (job.id) parts.push_back("job " + *job.id);
  if (job.array_task) parts.push_back("array task " + *job.array_task);
  if (job.step) parts.push_back(fmt::format("step {}", *job.step));
  if (job.rank && job.tasks > 1) parts.push_back(fmt::format("rank {} of {}", *job.rank, *job.tasks));
  if (job.label) parts.push_back("label " + *job.label);
  if (job.user) parts.push_back("user " + *job.user);
  if (job.host) parts.push_back("host " + *job.host);
  if (job.started) parts.push_back("started " + *job.started);
  if (job.wall) parts.push_back("ran " + duration(*job.wall));
  return fmt::format("{}", fmt::join(parts, ", "));
}

std::string sparkline(const Timeline& timeline, std::size_t cells) {
  const auto highest = highest_of(timeline, need_in);
  if (!highest) return "";
  const Seconds end = timeline.back().at;
  const auto position = [&](Seconds at) {
    return end > Seconds{} ? at / end * static_cast<double>(cells) : 0;
  };
  const auto cell_at = [&](double place) { return std::min(static_cast<std::size_t>(place), cells - 1); };

  std::vector<double> heights(cells, -1);
  const auto raise = [&](std::size_t cell, double height) {
    heights[cell] = std::max(heights[cell], height);
  };
  for (std::size_t i = 0; i < timeline.size(); ++i) {
    const TimelineRow& row = timeline[i];
    if (!row.need) continue;
    const double x = position(row.at);
    const double y = share(*row.need, *highest);
    raise(cell_at(x), y);
    const TimelineRow& last = timeline[i == 0 ? 0 : i - 1];
    if (!last.need) continue;
    // The straight line from the last row counts on both sides of each border that it crosses.
    const double last_x = position(last.at);
    const double last_y = share(*last.need, *highest);
    for (std::size_t border = cell_at(last_x) + 1; border <= cell_at(x); ++border) {
      const double crossing = last_y + (y - last_y) * (static_cast<double>(border) - last_x) / (x - last_x);
      raise(border - 1, crossing);
      raise(border, crossing);
    }
  }

  constexpr std::array<std::string_view, 8> blocks{"▁", "▂", "▃", "▄", "▅", "▆", "▇", "█"};
  std::string line;
  for (const double height : heights) {
    line +=
        height < -0.5 ? " " : blocks.at(static_cast<std::size_t>(std::lround(height * (blocks.size() - 1))));
  }
  return line;
}

std::string show(const Report& report, const Timeline& timeline, Palette palette,
                 const std::string& whole_job, const std::string& liveness) {
  // On one line, so that it can be searched for and pasted.
  std::string text =
      palette.paint(colour_of(report), name(report.verdict)) + ": " + clip(report.summary, 2000) + "\n";
  const auto section = [&](std::string_view title, const std::string& body) {
    if (!body.empty()) text.append("\n").append(palette.paint(Colour::bold, title)).append("\n").append(body);
  };

  std::string job;
  for (const std::string& line : {clip(command_line(report.job), 600), circumstances(report.job)}) {
    if (!line.empty()) job += paragraph(line, "  ");
  }
  std::string warnings;
  for (const std::string& warning : report.warnings) warnings += paragraph(warning, "  - ");

  section("Now", liveness.empty() ? "" : paragraph(liveness, "  "));
  section("Whole job", whole_job);
  section("Job", job);
  section(fmt::format("Memory (enforcement: {})", name(report.limits.enforcement)), bars(report));
  section("Need over time", history(timeline));
  section("Steps", steps(report));
  section("Largest processes", processes(report));
  section("Beside memory", other_figures(report));
  section("Events", events(report));
  section("Warnings", warnings);
  section("Advice", report.advice ? paragraph(report.advice->text, "  ") : "");
  return text;
}

}  // namespace cgleash::report
