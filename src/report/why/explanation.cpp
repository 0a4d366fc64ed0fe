#include "report/why/explanation.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

namespace cgleash::report {
namespace {

constexpr std::size_t most_explained = 20;
constexpr std::size_t most_jobs_named = 10;

std::string sections(const Diagnosis& diagnosis, Palette palette) {
  std::string text;
  const auto section = [&](std::string_view title, const std::vector<std::string>& items, bool numbered) {
    if (items.empty()) return;
    text += fmt::format("\n{}\n", palette.paint(Colour::bold, title));
    for (std::size_t i = 0; i < items.size(); ++i) {
      text += paragraph(items[i], numbered ? fmt::format("  {}. ", i + 1) : "  - ");
    }
  };
  section("What the text says", diagnosis.says, false);
  section("Causes that fit", diagnosis.causes, true);
  section("What the text cannot tell", diagnosis.unknown, false);
  section("What to check next", diagnosis.checks, true);
  return text;
}

}  // namespace

void Explanations::add(const std::string& likeness, std::string_view noun, std::string_view job,
                       Explanation explanation) {
  const auto [place, is_new] = places_.try_emplace(likeness, places_.size());
  if (place->second >= most_explained) return;
  if (is_new) return kinds_.push_back({std::move(explanation), std::string(noun)});
  Kind& kind = kinds_[place->second];
  ++kind.others;
  if (!job.empty() && kind.other_jobs.size() < most_jobs_named) kind.other_jobs.push_back(clip(job, 40));
}

std::string Explanations::render(Palette palette) const {
  std::vector<std::string> parts;
  for (const auto& [explanation, noun, others, jobs] : kinds_) {
    std::string& text =
        parts.emplace_back(palette.paint(Colour::red, clip(explanation.headline, 300)) + "\n");
    if (!explanation.quote.empty()) text += paragraph(clip(explanation.quote, 600), "  | ");
    if (others != 0) {
      text += paragraph(fmt::format("The same goes for {}{}{}{}", count_of(others, "more " + noun),
                                    jobs.empty() ? "." : ": ", fmt::join(jobs, ", "),
                                    !jobs.empty() && jobs.size() < others ? ", ..." : ""));
    }
    text += sections(explanation.diagnosis, palette);
  }
  if (places_.size() > kinds_.size()) {
    parts.push_back(
        paragraph(fmt::format("Left out: {} of memory {}. Give fewer jobs to see them.",
                              count_of(places_.size() - kinds_.size(), "more kind"), kinds_.back().noun)));
  }
  return fmt::format("{}", fmt::join(parts, "\n"));
}

std::string job_in_words(std::string_view id) { return id.empty() ? "The job" : "Job " + clip(id, 40); }

}  // namespace cgleash::report
