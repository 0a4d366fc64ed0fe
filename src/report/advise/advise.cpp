#include "report/advise/advise.hpp"

#include <fmt/ranges.h>

#include <algorithm>

#include "cgleash/files.hpp"
#include "cgleash/history.hpp"
#include "cgleash/text.hpp"
#include "htcondor/ad.hpp"
#include "report/advise/choice.hpp"
#include "report/advise/experience.hpp"
#include "report/advise/formats.hpp"
#include "report/text/console.hpp"
#include "report/text/layout.hpp"

namespace cgleash::report {
namespace {

std::string label_text(std::string_view label) { return in_quotes(clip(label, page_width)); }

// The first job of all makes the history's folder, and needs its request before that.
std::vector<std::string> existing(std::vector<std::string> paths, const AdviceOptions& options) {
  std::erase_if(paths, [&](const std::string& path) {
    if (path == "-" || exists(AT_FDCWD, path)) return false;
    if (errno != ENOENT || !options.usual_request) {
      throw Failure("cannot read the history {}: {}.{}", in_quotes(path), reason(),
                    errno == ENOENT ? " Give --default SIZE, to be used until there is one." : "");
    }
    complain(fmt::format("there is no history {} yet.", in_quotes(path)));
    return true;
  });
  return paths;
}

// Up to a few of them.
std::string list_labels(const Experience& experience) {
  constexpr std::size_t most_named = 5;
  std::vector<std::string> named;
  for (const auto& [label, record] : experience.records()) {
    if (named.size() < most_named) named.push_back(label_text(label));
  }
  const std::size_t more = experience.records().size() - named.size();
  return fmt::format("{}{}", fmt::join(named, ", "), more == 0 ? "" : fmt::format(" and {} more", more));
}

[[noreturn]] void fail_for_lack_of_runs(const Experience& experience, const AdviceOptions& options) {
  const bool has_no_others =
      experience.records().size() == experience.records().count(options.label.value_or(""));
  throw Failure(
      "the history has no run{} to learn from: none that was measured to its end.{} Give "
      "--default SIZE, to be used until there is one.",
      options.label ? " of " + label_text(*options.label) : "",
      has_no_others ? "" : fmt::format(" It has {}.", list_labels(experience)));
}

void warn_of_other_letter_case(const Experience& experience, const std::string& wanted) {
  if (experience.records().contains(wanted)) return;
  for (const auto& [label, record] : experience.records()) {
    if (!same_letters(label, wanted)) continue;
    complain(fmt::format("the history has {}, not {}. Letter case counts in a label.", label_text(label),
                         label_text(wanted)));
  }
}

std::vector<std::string> labels_to_cover(const Experience& experience, const AdviceOptions& options) {
  if (options.label) return {as_reported(*options.label)};
  std::vector<std::string> labels;
  for (const auto& [label, record] : experience.records()) labels.push_back(label);
  if (labels.empty() && !options.usual_request) fail_for_lack_of_runs(experience, options);
  if (!is_one_request(options.format)) return labels;
  if (labels.size() <= 1) return {labels.empty() ? "" : labels.front()};
  throw Failure("the history has several kinds of job: {}. Choose one with --label.",
                list_labels(experience));
}

// The jobs that wait have most likely asked for what the measured ones did.
std::optional<Bytes> usual_request(const Record& record, const AdviceOptions& options) {
  if (options.usual_request || !resizes_jobs(options.format)) return options.usual_request;
  std::optional<Bytes> most;
  for (const Lesson& run : record.lessons()) most = run.is_measured() ? std::max(most, run.requested) : most;
  return most;
}

std::string list_gaps(const Manner& manner) { return fmt::format("{}", fmt::join(manner.gaps, "; ")); }

// Why the label gets no advice in this format, if it gets none.
std::optional<std::string> refusal(const Choice& choice, const Manner& manner, const AdviceOptions& options) {
  if (choice.is_blind) {
    return list_gaps(manner) + ", and no request is known that could stand. Give that with --default";
  }
  if (!choice.has_advice()) return "no run of it was measured to its end";
  // A job that waits may have asked for more than those runs, as a retry does.
  if (choice.has_gap() && resizes_jobs(options.format)) return list_gaps(manner);
  if (resizes_jobs(options.format) && choice.request(1) > options.most) return "it needs more than --most";
  if (manner.option == "--mem-per-gpu" && options.format == AdviceFormat::scontrol) {
    return "scontrol cannot change --mem-per-gpu";
  }
  if (manner.is_one_step && is_for_slurm(options.format)) {
    return "it was measured only in a step with a --mem of its own, which says nothing of the job's. Make "
           "cgleash the script's #! line, or leave --format out and give the size to srun";
  }
  return std::nullopt;
}

std::vector<Bytes> requests_of(const Choice& choice, const AdviceOptions& options) {
  constexpr std::size_t fewest_attempts = 4;
  const std::size_t last = std::max(options.attempt + fewest_attempts - 1, choice.ladder.size());
  std::vector<Bytes> requests;
  for (std::size_t attempt = options.attempt; attempt <= last; ++attempt) {
    requests.push_back(std::min(choice.request(attempt), options.most));
    if (requests.back() == options.most) break;
  }
  return requests;
}

void remark_on(const Sizing& sizing, const Choice& choice, const Question& question,
               const AdviceOptions& options) {
  const std::string whom = sizing.label.empty() ? "" : " for " + label_text(sizing.label);
  const Bytes advised = choice.request(options.attempt);
  if (options.says_why) {
    complain(fmt::format("ask for {}{}, because {}.", request_text(advised), whom,
                         reason_for(choice, question, options.attempt)));
  }
  if (choice.has_gap()) {
    complain(fmt::format("the request{} is not lowered: {}.", whom, list_gaps(sizing.manner)));
  }
  if (advised > options.most) {
    complain(fmt::format("--most cuts the advice{} from {} to {}, which may be too little.", whom,
                         request_text(advised), size_text(options.most)));
  }
  if (sizing.manner.is_part_of_script && (options.says_why || is_for_slurm(options.format))) {
    complain(
        "the advice" + whom +
        " covers only the time in which cgleash ran. If the script does more, make cgleash its #! line.");
  }
}

// sizes.conf replaces a request unasked, so it goes only by the owner's own runs, and only after several.
std::vector<OwnersSizing> sizings_by_owner(const History& history, const Question& question,
                                           const AdviceOptions& options) {
  constexpr std::ptrdiff_t least_runs = 5;
  const auto is_in_user_name = [](char c) {
    return is_attribute_name({&c, 1}) || c == '.' || c == '-' || c == '@';
  };
  std::vector<OwnersSizing> found;
  for (const auto& [owner, experience] : history.owners) {
    if (owner.empty() || !std::ranges::all_of(owner, is_in_user_name)) continue;
    for (const auto& [label, record] : experience.records()) {
      const bool is_wanted =
          (!options.label || label == as_reported(*options.label)) && !obstacle(label, options);
      if (!is_wanted || std::ranges::count_if(record.lessons(), &Lesson::is_measured) < least_runs) continue;
      const Choice choice = choose_requests(record, question, options.policy, experience);
      if (choice.has_advice()) found.push_back({owner, label, requests_of(choice, options).front()});
    }
  }
  if (found.empty() && options.says_why) {
    complain(fmt::format("no user has {} measured runs of one label, so sizes.conf sizes no job yet.",
                         least_runs));
  }
  return found;
}

}  // namespace

std::string advise_requests(const std::vector<std::string>& paths, const AdviceOptions& options) {
  // Many pipelines give Java "-Xmx${task.memory.toGiga()}g", which must not come out as 0.
  const bool is_nextflow = options.format == AdviceFormat::nextflow;
  const Bytes least = options.least.value_or(mebibytes(is_nextflow ? 1024 : 0));
  Question question{.input = options.input_size, .least = least, .has_one_retry = is_nextflow};
  if (!options.inputs.empty()) question.input = input_size({options.inputs.begin(), options.inputs.end()});
  const bool is_map = options.format == AdviceFormat::classad_map;
  History history = read_history(existing(paths, options), options.label, is_map);
  const Experience& experience = history.experience;
  auto& manners = history.manners;
  if (options.label) warn_of_other_letter_case(experience, *options.label);

  Sizings sizings;
  if (!options.label && options.usual_request && !resizes_jobs(options.format)) {
    sizings.otherwise = std::min(std::max(*options.usual_request, question.least), options.most);
  }
  const bool is_for_one = options.label || is_one_request(options.format);
  for (const std::string& label : labels_to_cover(experience, options)) {
    const Record& record = experience.record(label);
    question.usual_request = usual_request(record, options);
    const Choice choice = choose_requests(record, question, options.policy, experience);
    if (is_for_one && !choice.has_advice() && !choice.is_blind) fail_for_lack_of_runs(experience, options);
    auto why = obstacle(label, options);
    if (!why) why = refusal(choice, manners[label], options);
    if (why && is_for_one) throw Failure("cannot advise on {}: {}.", label_text(label), *why);
    if (why) {
      complain(fmt::format("left out the label {}: {}.", label_text(label), *why));
      continue;
    }
    sizings.labels.push_back({label, requests_of(choice, options), manners[label]});
    remark_on(sizings.labels.back(), choice, question, options);
  }
  if (sizings.labels.empty() && !sizings.otherwise) throw Failure("no label is left to advise on.");
  if (is_map) sizings.owners = sizings_by_owner(history, question, options);
  const bool has_one_size =
      options.format == AdviceFormat::snakemake || options.format == AdviceFormat::scontrol;
  if (options.policy == Policy::thrifty && has_one_size) {
    complain("this format gives every attempt the same request, so no retry gets more. Use careful.");
  } else if (options.policy == Policy::thrifty && options.format == AdviceFormat::nextflow) {
    complain("thrifty needs retries. If the pipeline has none, set process.errorStrategy = 'retry'.");
  }
  return render_advice(sizings, options);
}

}  // namespace cgleash::report
