#include "report/read/steps.hpp"

#include <fmt/ranges.h>

#include "report/text/layout.hpp"

namespace cgleash::report {
namespace {

constexpr std::size_t longest_name = 60;

// Two readings of one amount differ by up to this much, and so much of a need is the kernel's.
Bytes less_noise(Bytes size) { return std::min(share_of(size, 0.9), size - mebibytes(3)); }

bool is_mostly_shared(const MemoryFacts& memory) {
  return memory.shared.value_or(Bytes{}) * 2 > memory.need.value_or(unlimited);
}

// The largest first, each with what it held then as its `at_jobs_peak`.
std::vector<Program> programs_at_peak(std::vector<Program> programs) {
  if (std::ranges::max(programs, {}, &Program::at_jobs_peak).at_jobs_peak == Bytes{}) {
    Program& largest = *std::ranges::max_element(programs, {}, &Program::peak);
    largest.at_jobs_peak = largest.peak;
  }
  std::ranges::stable_sort(programs, std::greater(), &Program::at_jobs_peak);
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
    seen = std::min(seen + program.at_jobs_peak, unlimited);
    wall = std::max(wall, program.end);
    const bool is_close = program.at_jobs_peak * 2 >= programs.front().at_jobs_peak;
    if (is_close && steps.names.size() < most_names) steps.names.push_back(program.name);
  }
  if (wall > Seconds{}) steps.share_of_run = std::min(running_time(programs.front()) / wall, 1.0);
  const Bytes in_files = memory.shared.value_or(Bytes{});
  steps.is_sure = seen * 2 >= *memory.need && seen + in_files >= less_noise(*memory.need);
  return steps;
}

std::string describe_peak(const Report& report) {
  const auto steps = peak_steps(report);
  if (!steps || report.memory.need < mebibytes(4)) return "";
  if (!steps->is_sure && is_mostly_shared(report.memory)) {
    return "Files in tmpfs or shared memory set the peak, and no program was seen to hold them.";
  }
  if (!steps->is_sure) {
    return fmt::format(
        "The peak fell between two looks, or was the kernel's memory for the job. Of what was seen, {} held "
        "most.",
        steps->in_words());
  }
  if (report.memory.programs.size() == 1) return "";
  if (steps->names.size() > 1) return steps->in_words() + " set the peak together.";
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
