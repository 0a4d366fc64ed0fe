// How an explanation is put together and printed.
#include <fmt/ranges.h>

#include "report/why/why.hpp"

namespace cgleash::report {
namespace {

constexpr std::size_t most_explained = 20;
constexpr std::size_t most_jobs_named = 10;

std::string sections(const Explanation& explanation, Palette palette) {
  std::string text;
  const auto section = [&](std::string_view title, const Notes& items, bool numbered) {
    if (items.empty()) return;
    text += fmt::format("\n{}\n", palette.paint(Colour::bold, title));
    for (std::size_t i = 0; i < items.size(); ++i) {
      text += paragraph(items[i], numbered ? fmt::format("  {}. ", i + 1) : "  - ");
    }
  };
  section("What the text says", explanation.says, false);
  section("Causes that fit", explanation.causes, true);
  section("What the text cannot tell", explanation.unknown, false);
  section("What to check next", explanation.checks, true);
  return text;
}

}  // namespace

std::string Overrun::request(std::string_view suffix) const {
  return limit ? fmt::format("{}{}", whole_mebibytes(request_above_limit(*limit, sample)), suffix) : "SIZE";
}

Explanation explain_overrun(std::string_view scheduler, const std::string& job, const Overrun& overrun,
                            const std::string& how, const std::string& cure) {
  const auto& [limit, sample, is_virtual] = overrun;
  Explanation out{
      .job = job,
      .headline = fmt::format("{} was killed for {}memory under {}.", job_in_words(job),
                              is_virtual ? "virtual " : "", scheduler),
      .says = {how},
      .causes = {"The job needs more than that limit.",
                 "The sample overstates the need: it may count shared pages once for each process."},
      .unknown = {unknown_need},
      .checks = {cure, how_to_measure}};
  if (is_virtual) out.causes = {virtual_is_not_real};
  if (limit) out.says.add("It had a limit of {}.", size_text(*limit));
  if (sample) out.says.add("Its {} memory reached {}.", is_virtual ? "virtual" : "real", size_text(*sample));
  if (!limit) out.unknown.add("The limit. For SIZE, take half as much again as the job had.");
  return out;
}

Explanation explain_touched_limit(std::string_view scheduler, std::string_view option) {
  return {.headline = fmt::format("The job reached its memory limit under {}.", scheduler),
          .says = {"The limit was touched at least once. That alone shows no kill."},
          .causes = {"File cache filled the limit and was freed again, which harms no job.",
                     "The job needs more than it asked for. Files in /dev/shm count too."},
          .unknown = {"Whether anything was killed. A process that was has the status 137."},
          .checks = {fmt::format("If the job failed, raise {} by half or more.", option), how_to_measure}};
}

void Explanations::add(Explanation explanation) {
  const std::string likeness = fmt::format("{} {}", explanation.kind, fmt::join(explanation.checks, " "));
  const auto [place, is_new] = places_.try_emplace(likeness, places_.size());
  if (place->second >= most_explained) return;
  if (is_new) return kinds_.push_back({std::move(explanation)});
  auto& [first, others, jobs] = kinds_[place->second];
  ++others;
  if (!explanation.job.empty() && jobs.size() < most_jobs_named) jobs.push_back(clip(explanation.job, 40));
}

std::string Explanations::render(Palette palette) const {
  std::vector<std::string> parts;
  for (const auto& [explanation, others, jobs] : kinds_) {
    auto& text = parts.emplace_back(palette.paint(Colour::red, clip(explanation.headline, 300)) + "\n");
    if (!explanation.quote.empty()) text += paragraph(clip(explanation.quote, 600), "  | ");
    if (others != 0) {
      text +=
          paragraph(fmt::format("The same goes for {}{}{}{}", count_of(others, "more " + explanation.noun),
                                jobs.empty() ? "." : ": ", fmt::join(jobs, ", "),
                                !jobs.empty() && jobs.size() < others ? ", ..." : ""));
    }
    text += sections(explanation, palette);
  }
  if (places_.size() > kinds_.size()) {
    parts.push_back(paragraph(fmt::format("Left out: {} of memory {}. Give fewer jobs to see them.",
                                          count_of(places_.size() - kinds_.size(), "more kind"),
                                          kinds_.back().explanation.noun)));
  }
  return fmt::format("{}", fmt::join(parts, "\n"));
}

std::string job_in_words(std::string_view id) { return id.empty() ? "The job" : "Job " + clip(id, 40); }

}  // namespace cgleash::report
