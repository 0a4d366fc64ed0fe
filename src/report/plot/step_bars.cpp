// Where the names of the job's steps stand below the time axis.
#include "report/plot/plot.hpp"
#include "report/read/steps.hpp"
#include "report/text/layout.hpp"

namespace cgleash::report {

std::vector<StepBar> step_bars(const Report& report, const Frame& frame, double right_edge) {
  constexpr std::size_t most_steps = 10;
  constexpr std::int64_t least_part = 50;  // The shells and other small programs would only be clutter.
  constexpr double letter_width = 7.2;
  constexpr double gap = 8;
  constexpr double most_gaps = 0.2;  // Of the time from its first start to its last end.

  std::vector<Program> programs = report.memory.programs;
  std::ranges::stable_sort(programs, std::greater(), &Program::peak);
  const Bytes least = programs.empty() ? Bytes{} : programs.front().peak / least_part;
  std::erase_if(programs, [least](const Program& program) { return program.peak < least; });
  programs.resize(std::min(programs.size(), most_steps));
  std::ranges::stable_sort(programs, {}, &Program::start);

  const auto peak = peak_steps(report);
  std::vector<StepBar> bars;
  std::vector<double> lane_ends;
  for (const Program& program : programs) {
    const std::string runs = program.runs > 1 ? fmt::format(", {} runs", program.runs) : "";
    StepBar bar{.text = fmt::format("{}: {}{}", clip_name(program.name, 40), size_text(program.peak), runs),
                .left = std::min(frame.x_of(program.start.count()), frame.right),
                .set_peak = peak && peak->is_sure && std::ranges::count(peak->names, program.name) > 0,
                .has_gaps = running_time(program) < (program.end - program.start) * (1 - most_gaps)};
    bar.right = std::max(std::min(frame.x_of(program.end.count()), frame.right), bar.left + 2);
    const double text_width = letter_width * static_cast<double>(width_of(bar.text));
    bar.text_left = std::min(bar.left, right_edge - text_width);
    // One step may start at the very moment when another ends.
    const auto lane = std::ranges::find_if(lane_ends, [&](double end) { return end <= bar.text_left + 1; });
    bar.lane = static_cast<std::size_t>(lane - lane_ends.begin());
    if (lane == lane_ends.end()) lane_ends.emplace_back();
    lane_ends[bar.lane] = std::max(bar.right, bar.text_left + text_width + gap);
    bars.push_back(bar);
  }
  return bars;
}

}  // namespace cgleash::report
