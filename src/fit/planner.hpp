// From the options and the history to the launcher's plan for each attempt.
#pragma once

#include "cgleash/launch.hpp"
#include "fit/history.hpp"
#include "fit/ledger.hpp"
#include "fit/request.hpp"

namespace cgleash::fit {

// What is wrong, or can never fit, is thrown as a Failure.
class Planner {
  Settings settings_;
  std::string mark_;
  std::optional<Bytes> budget_ = if_limited(parse_setting(settings_, "budget", parse_limit));
  Plan scheduled_ = scheduler_from_environment(true, own_ancestors);
  Room room_{budget_, scheduled_};

 public:
  Ledger ledger{room_};
  // A nested job may pass its parent's room, so that the parent is the one that is killed and asks for more.
  const Bytes most = room_.is_nested ? budget_.value_or(unlimited) : ledger.page->whole;
  Terms terms{.budget = std::min(ledger.page->whole * 2, most),
              .overbooks = switch_setting(settings_, "overbook"),
              .retries = parse_setting(settings_, "retries", parse_retries).value_or(0)};
  Plan plan;
  Use use;
  std::optional<std::string> own_history = settings_.contains("history") ? std::nullopt : default_history();

  Planner(Settings settings, const std::vector<std::string>& command)
      : settings_(std::move(settings)), mark_(mark_of_job(command)) {
    const auto memory = parse_setting(settings_, "memory", parse_limit);
    const auto usual = parse_setting(settings_, "default", parse_limit);
    if (memory && settings_.at("memory").typed) terms.given = memory;
    if (terms.given > most) refuse("--memory is", "");
    const auto given_label = parse_setting(settings_, "label", parse_label).value_or(std::nullopt);
    if (!given_label) settings_["label"] = {default_label(command)};
    if (own_history) settings_["history"] = {*own_history};
    plan_for(terms.given.value_or(terms.budget), command);
    if (terms.overbooks && plan.enforce == Enforce::off) throw Failure("--overbook needs enforcement.");
    if ((terms.overbooks || terms.retries > 0) && is_snakemake_job(command.back())) {
      throw Failure("a rerun would take its partial output for finished. Give Snakemake --retries instead.");
    }
    const Bytes least = std::max(plan.soft_is_share ? Bytes{} : plan.soft, plan.protect).value_or(Bytes{});
    terms.question = {plan.job.input, if_limited(usual ? usual : memory), mebibytes(whole_mebibytes(least))};
    if (plan.job.input) settings_.erase("input");  // It is measured only once.
  }

  [[nodiscard]] std::string label() const { return plan.job.label.value_or(""); }
  [[nodiscard]] std::string folder() const { return plan.history.value_or("") + "/" + label_folder(label()); }

  // Makes the plan from the history as it is now. Returns the most that the job can then hold.
  Bytes choose() {
    const auto known = report::read_history({own_history ? folder() : plan.history.value_or("")}, label());
    const auto runs = known.experience.record(report::as_reported(label())).lessons();
    if (ledger.own == nullptr && !terms.given && job_needs_more(most, folder(), mark_)) {
      refuse("this job's last run needed", ", or -m to try anyway");
    }
    plan_for(std::min(choose_request(runs, terms, use), most), plan.command);
    return plan.hard.value_or(most) + plan.borrow.size;
  }

 private:
  static bool is_snakemake_job(const std::string& path) {
    if (std::error_code gone; !std::filesystem::is_regular_file(path, gone)) return false;
    return read_record(AT_FDCWD, path).value_or("").find("\n# properties = {") != std::string::npos;
  }

  static int parse_retries(std::string_view text) {
    const auto count = to_integer(text).value_or(-1);
    if (count < 0 || count > 100) throw Failure("{} is not a whole number from 0 to 100.", in_quotes(text));
    return static_cast<int>(count);
  }

  [[noreturn]] void refuse(std::string_view what, std::string_view other_way) const {
    throw Failure("{} more than the whole budget of {}{}. Give a larger --budget{}.", what, human(most),
                  budget_ ? "" : ", which is what is spare here", other_way);
  }

  void plan_for(Bytes size, const std::vector<std::string>& command) {
    settings_["memory"] = {fmt::format("{}B", size.count), size == terms.given ? "--memory" : "cgleash-fit",
                           true};
    plan = make_plan(settings_, scheduled_, command);
    if (terms.question.input) plan.job.input = terms.question.input;
    // A margin and a loan take room too.
    plan.hard = std::min(plan.hard.value_or(most), most);
    plan.borrow = {.size = std::min(plan.borrow.of(*plan.hard), most - *plan.hard)};
    const std::string name = new_history_name(plan.job.label);
    plan.name_in_history = name.substr(0, name.rfind('.')) + mark_;
    if (!plan.history) plan.warnings.push_back({"Nothing is learnt without a writable $HOME or --history."});
  }
};

}  // namespace cgleash::fit
