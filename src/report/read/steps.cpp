#include "report/read/steps.hpp"

#include <fmt/ranges.h>

#include "report/text/layout.hpp"

namespace cgleash::report {
namespace {

constexpr std::size_t longest_name = 60;

// So much of the need makes a program one of those that set the peak.
bool had_a_part(Bytes held, Bytes need) { return held * 5 >= need; }

Bytes held_at_peak(const Program& program) { return program.at_jobs_peak.value_or(Bytes{}); }

// The largest at the job's peak first. Where that was not seen, the largest of all stands for them.
std::vector<Program> programs_at_peak(std::vector<Program> programs) {
  if (!programs.front().at_jobs_peak) {
    Program& largest = *std::ranges::max_element(programs, {}, &Program::peak);
    largest.at_jobs_peak = largest.peak;
  }
  std::ranges::stable_sort(programs, std::greater(), held_at_peak);
  return programs;
}

}  // namespace

std::string PeakSteps::in_words() const {
  std::string text;
  for (std::size_t i = 0; i < names.size(); ++i) {
    text += (i == 0 ? "" : i + 1 < names.size() ? ", " : " and ") + clip_name(names[i], longest_name);
  }
  return text;
}

Seconds running_time(const Program& program) {
  return program.running > Seconds{} ? program.running : std::max(program.end - program.start, Seconds{});
}

std::optional<PeakSteps> peak_steps(const Report& report) {
  constexpr std::size_t most_names = 3;
  const MemoryFacts& memory = report.memory;
  if (memory.programs.empty() || !memory.need) return std::nullopt;
  const std::vector<Program> programs = programs_at_peak(memory.programs);
  PeakSteps steps;
  Bytes seen;
  Seconds wall = report.job.wall.value_or(Seconds{});
  for (const Program& program : programs) {
    seen = std::min(seen + held_at_peak(program), unlimited);
    wall = std::max(wall, program.end);
    const bool is_named = steps.names.empty() || had_a_part(held_at_peak(program), *memory.need);
    if (is_named && steps.names.size() < most_names) steps.names.push_back(program.name);
  }
  if (wall > Seconds{}) steps.share_of_run = std::min(running_time(programs.front()) / wall, 1.0);
  steps.largest = held_at_peak(programs.front());
  const bool saw_peak = memory.programs.front().at_jobs_peak || seen >= share_of(*memory.need, 0.95);
  steps.is_sure = saw_peak && seen * 2 >= *memory.need;
  return steps;
}

std::string describe_peak(const Report& report) {
  const auto steps = peak_steps(report);
  const Bytes need = report.memory.need.value_or(Bytes{});
  const Bytes in_files = report.memory.shared.value_or(Bytes{});
  if (!steps || need < mebibytes(4)) return "";
  if (!steps->is_sure && in_files * 2 >= need) return "Files in tmpfs or shared memory set the peak.";
  if (!steps->is_sure) {
    return fmt::format(
        "The peak came between two looks, or was the kernel's memory for the job. "
        "Of what was seen, {} held most.",
        steps->in_words());
  }
  if (steps->names.size() > 1) return steps->in_words() + " set the peak together.";
  if (had_a_part(need - steps->largest - mebibytes(3), need)) {
    return fmt::format("{} held {} of the peak, beside {}.", steps->in_words(),
                       percent_text(ratio(steps->largest, need)),
                       had_a_part(in_files, need) ? "files in tmpfs or shared memory" : "smaller parts");
  }
  if (report.memory.programs.size() == 1) return "";
  std::string text = fmt::format("{} set the peak, for {} of the run.", steps->in_words(),
                                 percent_text(steps->share_of_run));
  Bytes others;
  for (const Program& program : report.memory.programs) {
    if (program.name != steps->names.front()) others = std::max(others, program.peak);
  }
  const bool stands_out = others >= mebibytes(1) && others * 2 <= report.memory.need;
  return stands_out ? fmt::format("{} No other step was seen above {}.", text, size_text(others)) : text;
}

}  // namespace cgleash::report
