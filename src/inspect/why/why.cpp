#include "inspect/why/why.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

#include "base/failure.hpp"
#include "inspect/why/diagnosis.hpp"
#include "inspect/why/hold_groups.hpp"

namespace cgleash::inspect {
namespace {

using Items = std::vector<std::string>;

std::string headline(const MemoryHold& hold) {
  const bool evicted = hold.message.wording == HoldMessage::Wording::worker_node;
  return fmt::format("{} {} for memory{}.", hold.job.empty() ? "The job" : "Job " + hold.job,
                     evicted     ? "was evicted"
                     : hold.past ? "was stopped"
                                 : "was held",
                     hold.message.slot.empty() ? "" : " on " + clip(hold.message.slot, 100));
}

// The first hold stands for all.
std::string render(const HoldGroup& alike, Palette palette) {
  const MemoryHold& hold = *alike.front();
  std::string text = palette.paint(Colour::red, headline(hold)) + "\n";
  if (!hold.reason.empty()) text += paragraph(clip(hold.reason, 600), "  | ");
  if (alike.size() > 1) {
    constexpr std::size_t most_named = 10;
    Items jobs;
    for (std::size_t i = 1; i < alike.size() && jobs.size() < most_named; ++i) {
      if (!alike[i]->job.empty()) jobs.push_back(alike[i]->job);
    }
    if (!jobs.empty() && jobs.size() < alike.size() - 1) jobs.emplace_back("...");
    text += paragraph(fmt::format("The same goes for {}{}{}", count_of(alike.size() - 1, "more hold"),
                                  jobs.empty() ? "." : ": ", fmt::join(jobs, ", ")));
  }

  const auto section = [&](std::string_view title, const Items& items, bool numbered) {
    if (items.empty()) return;
    text += fmt::format("\n{}\n", palette.paint(Colour::bold, title));
    for (std::size_t i = 0; i < items.size(); ++i) {
      text += paragraph(items[i], numbered ? fmt::format("  {}. ", i + 1) : "  - ");
    }
  };
  const Diagnosis diagnosis = diagnose(hold);
  section("What the text says", diagnosis.says, false);
  section("Causes that fit", diagnosis.causes, true);
  section("What the text cannot tell", diagnosis.unknown, false);
  section("What to check next", diagnosis.checks, true);
  return text;
}

}  // namespace

std::string explain(const Holds& holds, Palette palette) {
  const auto& others = holds.other_reasons;
  if (holds.memory.empty() && !others.empty()) {
    throw Failure("this hold is not about memory: {}", clip(others.front(), 400));
  }
  if (holds.memory.empty()) {
    throw Failure(
        "found no memory hold in the text. "
        "Give the output of \"condor_q -l JOB\" or \"condor_history -l JOB\" for a held job, "
        "or the whole hold message.");
  }

  const std::vector<HoldGroup> kinds = group_alike(holds.memory);
  constexpr std::size_t most_explained = 20;
  Items parts;
  for (std::size_t i = 0; i < std::min(kinds.size(), most_explained); ++i) {
    parts.push_back(render(kinds[i], palette));
  }
  if (kinds.size() > most_explained) {
    parts.push_back(paragraph(fmt::format("Left out: {} of memory hold. Give fewer jobs to see them.",
                                          count_of(kinds.size() - most_explained, "more kind"))));
  }
  if (!others.empty()) {
    parts.push_back(paragraph(fmt::format("Not about memory: {}, such as: {}",
                                          count_of(others.size(), "other hold"), clip(others.front(), 300))));
  }
  return fmt::format("{}", fmt::join(parts, "\n"));
}

}  // namespace cgleash::inspect
