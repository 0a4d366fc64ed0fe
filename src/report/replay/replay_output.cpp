// What replay prints.
#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <map>
#include <span>

#include "report/advise/choice.hpp"
#include "report/replay/replay.hpp"
#include "report/summary/summary_output.hpp"

namespace cgleash::report {
namespace {

// Over the jobs whose need, request and time are known. Memory is in GiB-hours.
struct Score {
  std::size_t jobs = 0;
  double needed = 0;
  double requested = 0;
  double advised = 0;
  std::size_t above_request = 0;
  std::size_t retried = 0;
  std::size_t retries = 0;
};

struct Scores {
  Score all;
  std::map<std::string_view, Score> by_label;
  std::size_t kills = 0;  // Real runs that asked too little.
  std::size_t kills_foreseen = 0;
  std::size_t left_out = 0;
};

void add_job(Score& score, const ReplayedJob& job, Bytes need, Bytes requested, Seconds wall) {
  const auto held = [&](Bytes size) { return gib_hours_of(size, wall) * job.nodes; };
  ++score.jobs;
  score.needed += held(need);
  score.requested += held(requested);
  for (const Bytes& request : job.attempts) {
    score.advised += held(request) * (&request == &job.attempts.back() ? 1 : time_to_fail);
  }
  if (need > requested) ++score.above_request;
  if (job.attempts.size() > 1) ++score.retried;
  score.retries += job.attempts.size() - 1;
}

Scores scores_of(const Replay& replay) {
  Scores scores;
  for (const ReplayedJob& job : replay.jobs()) {
    if (job.need && job.need->is == NeedIs::more_than) {
      ++scores.kills;
      if (job.attempts.size() == 1 && job.attempts.front() > job.requested) ++scores.kills_foreseen;
    } else if (job.need && !is_lower_bound(job.need->is) && job.requested && job.wall) {
      for (Score* score : {&scores.all, &scores.by_label[*job.label]}) {
        add_job(*score, job, job.need->bytes, *job.requested, *job.wall);
      }
    } else {
      ++scores.left_out;
    }
  }
  return scores;
}

std::string share_text(double part, double whole) {
  return whole > 0 ? fmt::format("{:.1f}%", 100 * part / whole) : "-";
}

std::string count_text(std::size_t part, std::size_t whole) {
  return fmt::format("{} ({})", with_commas(part),
                     share_text(static_cast<double>(part), static_cast<double>(whole)));
}

std::string headline(const Score& all, Policy policy) {
  const double saved = all.requested - all.advised;
  return fmt::format("On {}, {} would have {} {} ({}){}, with {} {}.", count_of(all.jobs, "job"),
                     name(policy), saved < 0 ? "reserved" : "saved", usage_text(std::abs(saved)),
                     share_text(std::abs(saved), all.requested), saved < 0 ? " more" : "",
                     with_commas(all.retries), all.retries == 1 ? "retry" : "retries");
}

std::string totals_table(const Score& all, Policy policy, UsageUnit unit) {
  return table({{"", fmt::format("RESERVED {}", unit.name), "USED", "TOO SMALL AT FIRST"},
                {"requested", unit.number(all.requested), share_text(all.needed, all.requested),
                 count_text(all.above_request, all.jobs)},
                {std::string(name(policy)), unit.number(all.advised), share_text(all.needed, all.advised),
                 count_text(all.retried, all.jobs)}},
               "<>>>");
}

std::string labels_table(const Scores& scores, UsageUnit unit) {
  constexpr std::size_t most_labels = 20;
  constexpr std::size_t label_width = 30;
  std::vector<std::pair<std::string_view, Score>> labels(scores.by_label.begin(), scores.by_label.end());
  std::ranges::stable_sort(labels, std::greater(), [](const auto& one) { return one.second.requested; });
  std::vector<Row> rows{{"LABEL", "JOBS", "NEEDED", "REQUESTED", "ADVISED", "RETRIES"}};
  for (const auto& [label, score] : std::span(labels).first(std::min(labels.size(), most_labels))) {
    rows.push_back({group_text(label, label_width), with_commas(score.jobs), unit.number(score.needed),
                    unit.number(score.requested), unit.number(score.advised), with_commas(score.retries)});
  }
  return fmt::format("By label, in {}{}:\n{}", unit.name,
                     labels.size() > most_labels
                         ? fmt::format(" (the largest {} of {})", most_labels, with_commas(labels.size()))
                         : "",
                     table(rows, "<>>>>>"));
}

std::string notes(const Replay& replay, const Scores& scores, Policy policy) {
  std::string text =
      paragraph(replay.chosen_at_start() < replay.jobs().size()
                    ? "Each request was chosen when its job was submitted. Compare \"--chosen-at start\"."
                    : "Each request was chosen when its job started. At submission, fewer runs are known.");
  if (scores.kills != 0) {
    text += paragraph(fmt::format(
        "{} really had too little memory. The need of such a run is unknown, so it is not in the figures; {} "
        "would have started {} of them with more.",
        count_of(scores.kills, "run"), name(policy), with_commas(scores.kills_foreseen)));
  }
  if (scores.left_out != 0) {
    text += paragraph(fmt::format(
        "The figures leave out {} that failed, did not end, or had no record of need, request or run time.",
        count_of(scores.left_out, "run")));
  }
  if (scores.all.retries != 0) {
    text +=
        paragraph("An attempt that is too small is taken to hold its request for half of the job's time.");
  }
  return "\n" + text;
}

}  // namespace

std::string replay_table(const Replay& replay, Policy policy, const Palette& palette) {
  const Scores scores = scores_of(replay);
  if (scores.all.jobs == 0) return "No job can be compared.\n" + notes(replay, scores, policy);
  const UsageUnit unit = UsageUnit::for_figure(scores.all.requested);
  return fmt::format("{}\n{}\n{}{}", palette.paint(Colour::bold, paragraph(headline(scores.all, policy))),
                     totals_table(scores.all, policy, unit), labels_table(scores, unit),
                     notes(replay, scores, policy));
}

std::string replay_attempts(const Replay& replay) {
  std::string text;
  for (const ReplayedJob& job : replay.jobs()) {
    for (const Bytes& request : job.attempts) {
      text += fmt::format("{}{}", &request == &job.attempts.front() ? "" : " ", request.count);
    }
    text += '\n';
  }
  return text;
}

}  // namespace cgleash::report
